---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: rebootremediationtemplates.reboot.cluster.x-k8s.io
spec:
  group: reboot.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RebootRemediationTemplate
    listKind: RebootRemediationTemplateList
    plural: rebootremediationtemplates
    singular: rebootremediationtemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RebootRemediationTemplate has a MachineHealthCheck try a reboot before it replaces a Machine. Name it in the
          health check's spec.remediation.templateRef.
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
            default: {}
            description: spec holds the template.
            properties:
              template:
                default: {}
                description: template is the RebootRemediation.
                properties:
                  spec:
                    default: {}
                    description: spec is the RebootRemediation's spec.
                    properties:
                      forgetAfterSeconds:
                        description: |-
                          forgetAfterSeconds is how long reboots count toward maxReboots once the Machine has recovered, so that
                          one which keeps falling sick is replaced. The default is 3600.
                        format: int32
                        minimum: 1
                        type: integer
                      maxReboots:
                        description: maxReboots is the most reboots that are tried.
                          The default is 1.
                        format: int32
                        maximum: 10
                        minimum: 1
                        type: integer
                      method:
                        description: method takes the place of the policies' method.
                          Metal3 can reboot a node that is hung.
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
                type: object
            type: object
        type: object
    served: true
    storage: true
