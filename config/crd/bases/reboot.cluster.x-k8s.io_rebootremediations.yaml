---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: rebootremediations.reboot.cluster.x-k8s.io
spec:
  group: reboot.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RebootRemediation
    listKind: RebootRemediationList
    plural: rebootremediations
    singular: rebootremediation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.reboots
      name: Reboots
      type: integer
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
        description: RebootRemediation is created by a MachineHealthCheck for the
          unhealthy Machine of the same name.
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
            description: spec is copied from the template.
            properties:
              forgetAfterSeconds:
                description: |-
                  forgetAfterSeconds is how long reboots count toward maxReboots once the Machine has recovered, so that
                  one which keeps falling sick is replaced. The default is 3600.
                format: int32
                minimum: 1
                type: integer
              maxReboots:
                description: maxReboots is the most reboots that are tried. The default
                  is 1.
                format: int32
                maximum: 10
                minimum: 1
                type: integer
              method:
                description: method takes the place of the policies' method. Metal3
                  can reboot a node that is hung.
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
              timeoutSeconds:
                description: |-
                  timeoutSeconds is how long the Machine has to become healthy after a reboot, and how long a Machine that
                  cannot be rebooted is waited for. The default is 300.
                format: int32
                minimum: 1
                type: integer
            type: object
          status:
            description: status says how far the remediation has come.
            properties:
              conditions:
                description: conditions holds Ready, which says what is being done
                  or waited on.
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
              reboots:
                description: reboots is how many count toward maxReboots, those of
                  earlier requests included.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
