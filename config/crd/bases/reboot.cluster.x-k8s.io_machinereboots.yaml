---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: machinereboots.reboot.cluster.x-k8s.io
spec:
  group: reboot.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineReboot
    listKind: MachineRebootList
    plural: machinereboots
    singular: machinereboot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .spec.machineName
      name: Machine
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.waitingUntil
      name: Until
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.trigger
      name: Trigger
      priority: 1
      type: string
    - jsonPath: .status.method
      name: Method
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'MachineReboot is one reboot of one Machine: request, state and
          record.'
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is the request.
            properties:
              bootID:
                description: |-
                  bootID is the boot to end. If the Node reports another, there is nothing left to do. Absent, it is
                  filled in with the current one at creation. It cannot be changed.
                maxLength: 128
                minLength: 1
                type: string
              cancel:
                description: |-
                  cancel gives the request up and undoes what it did. Past the point of no return the reboot is seen
                  through, and is not tried again if it did not happen. It cannot be taken back.
                type: boolean
              machineName:
                description: machineName names the Machine, in the same namespace.
                  It cannot be changed.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot be changed; create another MachineReboot
                  rule: self == oldSelf
              method:
                description: method takes the place of the policies' method, as for
                  a firmware update through Metal3. It cannot be changed.
                properties:
                  type:
                    description: |-
                      type is the method. Command runs the command of a policy. Simulate is taken only for a node of kind or
                      of the Docker provider, or where the policies simulate too.
                    enum:
                    - Signal
                    - Kexec
                    - Logind
                    - Command
                    - External
                    - Metal3
                    - Simulate
                    type: string
                required:
                - type
                type: object
              overriddenBy:
                description: overriddenBy is the user who last added to override.
                  It is filled in; a value given here is replaced.
                maxLength: 1024
                type: string
              override:
                description: |-
                  override sets restrictions aside. It needs the RBAC verb "override" on machinereboots. Nothing sets
                  aside a pause, a hold or the safety of the control plane.
                items:
                  description: Override names a restriction that a request sets aside.
                  enum:
                  - Window
                  - Freeze
                  - Budget
                  - Gates
                  type: string
                maxItems: 4
                type: array
                x-kubernetes-list-type: set
              reason:
                description: reason is free text, shown in the Machine's conditions.
                maxLength: 512
                type: string
              requestedBy:
                description: |-
                  requestedBy is the user who created the request, or its RollingReboot. It is filled in; a value given
                  here is replaced.
                maxLength: 1024
                type: string
              start:
                default: WhenAllowed
                description: |-
                  start says what happens if the reboot cannot start at once. WhenAllowed, the default, waits.
                  Immediately is refused, or Cancelled if it then loses a race or is undone. It cannot be changed.
                enum:
                - WhenAllowed
                - Immediately
                type: string
                x-kubernetes-validations:
                - message: cannot be changed; create another MachineReboot
                  rule: self == oldSelf
            required:
            - machineName
            type: object
            x-kubernetes-validations:
            - fieldPath: .bootID
              message: cannot be changed or removed; create another MachineReboot
              rule: '!has(oldSelf.bootID) || (has(self.bootID) && self.bootID == oldSelf.bootID)'
            - fieldPath: .cancel
              message: cannot be taken back; create another MachineReboot
              rule: '!(has(oldSelf.cancel) && oldSelf.cancel) || (has(self.cancel)
                && self.cancel)'
            - fieldPath: .method
              message: cannot be changed; create another MachineReboot
              rule: has(self.method) == has(oldSelf.method) && (!has(self.method)
                || self.method == oldSelf.method)
          status:
            description: status says how far the reboot has come.
            properties:
              action:
                description: action is Restart or Drain if the present attempt applies
                  a HostProfile, and ends no boot.
                enum:
                - None
                - Restart
                - Drain
                - Reboot
                type: string
              bootedAt:
                description: bootedAt is when the new boot was first seen.
                format: date-time
                type: string
              conditions:
                description: |-
                  conditions holds Ready, which says what the reboot is doing or waits on and is True once it has
                  succeeded, and RebootAllowed while it is Pending.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadline:
                description: deadline is the time after which the present attempt
                  can no longer signal the node.
                format: date-time
                type: string
              drainingAt:
                description: drainingAt is when its drain began.
                format: date-time
                type: string
              durationSeconds:
                description: |-
                  durationSeconds is how long a reboot that went well took, from the start of its drain. Recent ones
                  decide whether the next fits in what is left of a window.
                format: int32
                type: integer
              finishedAt:
                description: finishedAt is when the request succeeded or was cancelled.
                format: date-time
                type: string
              issuedAt:
                description: issuedAt is when the present attempt passed the point
                  of no return.
                format: date-time
                type: string
              kernelAfter:
                description: kernelAfter is that of the boot that followed.
                type: string
              kernelBefore:
                description: kernelBefore is the kernel release of the boot that was
                  to end.
                type: string
              method:
                description: method is how the present attempt told the node to reboot,
                  or Replace if it deleted the Machine.
                type: string
              newBootID:
                description: newBootID is the boot that followed.
                type: string
              nodeName:
                description: nodeName is the Node that the reboot has acted on.
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: phase is the step that the reboot has reached.
                enum:
                - Pending
                - Preparing
                - Draining
                - Rebooting
                - Verifying
                - Succeeded
                - Failed
                - Cancelled
                type: string
              simulated:
                description: simulated means that the method was Simulate, so that
                  the node did not really reboot.
                type: boolean
              startedAt:
                description: startedAt is when the present attempt was admitted.
                format: date-time
                type: string
              trigger:
                description: |-
                  trigger is what asked: request for a person's own record, or else requested-at, detection,
                  rolling-reboot, remediation or host-profile.
                type: string
              verifiedAt:
                description: verifiedAt is when the Node passed its checks, and could
                  be uncordoned.
                format: date-time
                type: string
              waitingUntil:
                description: waitingUntil is when the present wait of a Pending request
                  ends, if that is known.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.machineName
    served: true
    storage: true
    subresources:
      status: {}
