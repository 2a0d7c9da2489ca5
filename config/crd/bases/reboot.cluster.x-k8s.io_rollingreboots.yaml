---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: rollingreboots.reboot.cluster.x-k8s.io
spec:
  group: reboot.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RollingReboot
    listKind: RollingRebootList
    plural: rollingreboots
    singular: rollingreboot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.machines.done
      name: Done
      type: integer
    - jsonPath: .status.machines.failed
      name: Failed
      type: integer
    - jsonPath: .status.machines.total
      name: Total
      type: integer
    - jsonPath: .status.percent
      name: Percent
      type: integer
    - jsonPath: .status.estimatedFinish
      name: Finish
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RollingReboot is one pass over a MachineDeployment, a MachinePool,
          a control plane or a whole Cluster.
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
              action:
                default: Reboot
                description: |-
                  action is Reboot, the default, or Replace. Replace takes only Machines of MachineDeployments, deletes each
                  once it is drained, and waits for its replacement. It needs the right to delete Machines. It cannot be changed.
                enum:
                - Reboot
                - Replace
                type: string
                x-kubernetes-validations:
                - message: cannot be changed; create another RollingReboot
                  rule: self == oldSelf
              bootedBefore:
                description: |-
                  bootedBefore leaves out each Machine whose Node has joined or been rebooted since. The pass does not
                  begin before this time. Absent, it is filled in at creation. It cannot be changed.
                format: date-time
                type: string
              canary:
                description: canary tries a few Machines before the rest.
                properties:
                  count:
                    description: count is how many go first. They are workers, if
                      the pass has any.
                    format: int32
                    minimum: 1
                    type: integer
                  soakSeconds:
                    description: soakSeconds is how long they must then stay healthy
                      before the rest may go. The default is 0.
                    format: int32
                    minimum: 0
                    type: integer
                required:
                - count
                type: object
              cancel:
                description: cancel does the same for good, as deleting the RollingReboot
                  does. It cannot be taken back.
                type: boolean
              earlyTaint:
                description: |-
                  earlyTaint puts a PreferNoSchedule taint on the Nodes still to go, so that evicted pods move to those
                  that are done. The default is true.
                type: boolean
              maxFailures:
                description: maxFailures is how many Machines may fail before the
                  pass stops as Failed. The default is 1.
                format: int32
                maximum: 50
                minimum: 1
                type: integer
              method:
                description: method takes the place of the policies' method. It cannot
                  be changed.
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
              order:
                description: |-
                  order says which Machines go first: by the name of their FailureDomain, or the Oldest or Newest Node.
                  One that cannot go is passed over. Absent, those that drain most freely go first.
                enum:
                - FailureDomain
                - Oldest
                - Newest
                type: string
              overriddenBy:
                description: overriddenBy is the user who last added to override.
                  It is filled in; a value given here is replaced.
                maxLength: 1024
                type: string
              override:
                description: |-
                  override sets restrictions aside for each Machine of the pass. It needs the RBAC verb "override" on
                  machinereboots. Nothing sets aside a pause, a hold or the safety of the control plane.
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
              paused:
                description: paused stops starts, undoes reboots that are not past
                  the point of no return, and lifts the taints.
                type: boolean
              reason:
                description: reason is free text, shown in the Machines' conditions.
                maxLength: 256
                type: string
              requestedBy:
                description: requestedBy is the user who created the pass. It is filled
                  in; a value given here is replaced.
                maxLength: 1024
                type: string
              selector:
                description: selector narrows the target's Machines by their labels.
                  It cannot be changed.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              target:
                description: target holds the Machines. It cannot be changed.
                properties:
                  kind:
                    description: |-
                      kind is MachineDeployment, MachinePool, Cluster, or ControlPlane or a provider's kind of it, such as
                      KubeadmControlPlane.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: name is the object's name. A control plane can also
                      be given by that of its Cluster.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: cannot be changed; create another RollingReboot
                  rule: self == oldSelf
              untilKernel:
                description: |-
                  untilKernel is a kernel release, or its start, such as 6.1.0-28. The pass then takes exactly the Machines
                  that run an older one, whenever they joined. One that still does after its turn is a failure. It cannot
                  be changed.
                maxLength: 128
                minLength: 1
                type: string
            required:
            - target
            type: object
            x-kubernetes-validations:
            - fieldPath: .bootedBefore
              message: cannot be changed; create another RollingReboot
              rule: '!has(oldSelf.bootedBefore) || (has(self.bootedBefore) && self.bootedBefore
                == oldSelf.bootedBefore)'
            - fieldPath: .selector
              message: cannot be changed; create another RollingReboot
              rule: has(self.selector) == has(oldSelf.selector) && (!has(self.selector)
                || self.selector == oldSelf.selector)
            - fieldPath: .untilKernel
              message: cannot be changed; create another RollingReboot
              rule: has(self.untilKernel) == has(oldSelf.untilKernel) && (!has(self.untilKernel)
                || self.untilKernel == oldSelf.untilKernel)
            - fieldPath: .method
              message: cannot be changed; create another RollingReboot
              rule: has(self.method) == has(oldSelf.method) && (!has(self.method)
                || self.method == oldSelf.method)
            - fieldPath: .cancel
              message: cannot be taken back; create another RollingReboot
              rule: '!(has(oldSelf.cancel) && oldSelf.cancel) || (has(self.cancel)
                && self.cancel)'
          status:
            default:
              observedGeneration: -1
            description: status says how far the pass has come. Its default keeps
              GitOps tools from taking a new one for finished.
            properties:
              conditions:
                description: |-
                  conditions holds Ready, which says what the pass is doing or waits on and is True once it has
                  succeeded, Reconciling and Stalled.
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
              estimatedFinish:
                description: |-
                  estimatedFinish goes by the windows, the budgets and how long recent reboots took. It is absent until
                  one has been timed, and while a Machine waits for something that has no known end.
                format: date-time
                type: string
              finishedAt:
                description: finishedAt is when it ended.
                format: date-time
                type: string
              machines:
                description: machines counts the Machines of the pass. It is absent
                  until the target is found.
                properties:
                  done:
                    description: done have been rebooted or replaced, or run the kernel
                      that is asked for.
                    format: int32
                    type: integer
                  failed:
                    description: failed have a reboot that is Failed or not tried
                      again, or came back on too old a kernel.
                    format: int32
                    type: integer
                  skipped:
                    description: skipped had their own request cancelled by a person.
                    format: int32
                    type: integer
                  total:
                    description: total is the sum of the others.
                    format: int32
                    type: integer
                  underWay:
                    description: underWay hold a slot.
                    format: int32
                    type: integer
                  waiting:
                    description: waiting have yet to go.
                    format: int32
                    type: integer
                required:
                - done
                - failed
                - skipped
                - total
                - underWay
                - waiting
                type: object
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              percent:
                description: percent is the share of them that are done or skipped,
                  rounded down.
                format: int32
                type: integer
              phase:
                description: phase is how far the pass has come.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Cancelled
                type: string
              startedAt:
                description: startedAt is when the pass began to run.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
