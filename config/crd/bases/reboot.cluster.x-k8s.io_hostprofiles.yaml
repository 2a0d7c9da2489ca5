---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: hostprofiles.reboot.cluster.x-k8s.io
spec:
  group: reboot.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HostProfile
    listKind: HostProfileList
    plural: hostprofiles
    singular: hostprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.machines
      name: Machines
      type: integer
    - jsonPath: .status.upToDateMachines
      name: Up-to-date
      type: integer
    - jsonPath: .status.revision
      name: Revision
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
        description: |-
          HostProfile holds kubelet settings, files and systemd units that are applied in place. Whoever may write one
          is root on every node of its namespace.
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
            description: spec holds what the Machines are to have.
            properties:
              checkSeconds:
                description: |-
                  checkSeconds is how long the restarted units and the kubelet get to be healthy before the host rolls back.
                  The default is 120. Of several profiles, the longest holds.
                format: int32
                maximum: 1800
                minimum: 10
                type: integer
              clusterSelector:
                description: clusterSelector selects Clusters in the profile's namespace
                  by their labels. Absent, it selects all.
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
              driftCheckSeconds:
                description: |-
                  driftCheckSeconds is how often a probe compares each host with what was applied. The default is 3600. Of
                  several profiles, the shortest holds.
                format: int32
                maximum: 604800
                minimum: 10
                type: integer
              files:
                description: files are written to the host.
                items:
                  description: HostFile is one regular file.
                  properties:
                    action:
                      description: |-
                        action raises what a change of the file, or its removal, needs. That is None, or Restart if a unit lists it
                        in restartOn or it is under /etc/kubernetes/manifests.
                      enum:
                      - None
                      - Restart
                      - Drain
                      - Reboot
                      type: string
                    content:
                      description: content is written as it stands. Give either this
                        or contentFrom.
                      maxLength: 262144
                      type: string
                    contentFrom:
                      description: contentFrom says where else the content comes from.
                      properties:
                        configMap:
                          description: configMap is a key of a ConfigMap there.
                          properties:
                            key:
                              description: key is the value's.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the object's.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        image:
                          description: image is a file in an OCI image.
                          properties:
                            path:
                              description: path is the file's place in the image,
                                absolute and clean.
                              maxLength: 256
                              minLength: 1
                              type: string
                            reference:
                              description: reference is pinned by digest, as in registry.example/tools@sha256:HEX.
                              maxLength: 512
                              minLength: 1
                              type: string
                          required:
                          - path
                          - reference
                          type: object
                        secret:
                          description: secret is a key of a Secret in the profile's
                            namespace.
                          properties:
                            key:
                              description: key is the value's.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the object's.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                    mode:
                      description: mode is in octal and in quotes, such as "0755".
                        The default is "0644", and "0600" for content from a Secret.
                      maxLength: 16
                      type: string
                    owner:
                      description: owner is USER or USER:GROUP, by the host's names
                        or by number. The default for each is root.
                      maxLength: 128
                      type: string
                    path:
                      description: path is absolute and clean. Missing directories
                        are created.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - path
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              jitterSeconds:
                description: jitterSeconds is the time over which those others are
                  spread. The default is 30.
                format: int32
                maximum: 86400
                minimum: 0
                type: integer
              kubelet:
                description: kubelet changes the kubelet's settings, and the Node's
                  labels and taints.
                properties:
                  action:
                    description: |-
                      action raises what a change of config or extraArgs needs. That is Restart, or Drain for a setting under
                      which running pods cannot go on, such as the container runtime.
                    enum:
                    - None
                    - Restart
                    - Drain
                    - Reboot
                    type: string
                  config:
                    description: |-
                      config is a part of a KubeletConfiguration, merged over the node's own: maps key by key, and lists whole.
                      A field that the upstream type lacks is refused.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  extraArgs:
                    additionalProperties:
                      type: string
                    description: |-
                      extraArgs are flags by name, such as container-runtime-endpoint or resolv-conf. They follow the node's own,
                      and so override them.
                    maxProperties: 64
                    type: object
                  nodeLabels:
                    additionalProperties:
                      type: string
                    description: nodeLabels are set on the Node through the API.
                    maxProperties: 64
                    type: object
                  taints:
                    description: |-
                      taints are set likewise. Each is "key[=value]:Effect", or an object with key, value and effect. Adding one
                      with the effect NoExecute needs Drain.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              machineSelector:
                description: machineSelector selects Machines of those Clusters by
                  their labels. Absent, it selects all.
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
              minimumAction:
                description: minimumAction raises the action of every change that
                  the profile makes, or takes back.
                enum:
                - None
                - Restart
                - Drain
                - Reboot
                type: string
              paused:
                description: paused keeps the profile's changes, and its removal,
                  from reaching any further Machine.
                type: boolean
              serial:
                description: |-
                  serial gives a change whose action is None to one Machine at a time. Otherwise it goes to one Machine first,
                  and then to the others in parallel.
                type: boolean
              units:
                description: units are systemd's.
                items:
                  description: HostUnit is a systemd unit, which the host may have
                    already.
                  properties:
                    action:
                      description: action raises what a restart, start or stop of
                        the unit needs, which is Restart.
                      enum:
                      - None
                      - Restart
                      - Drain
                      - Reboot
                      type: string
                    content:
                      description: content is the unit's file in /etc/systemd/system.
                        Absent, the host's own stays.
                      maxLength: 65536
                      type: string
                    dropIns:
                      description: dropIns are written to the unit's directory there.
                      items:
                        description: DropIn changes a part of a unit.
                        properties:
                          content:
                            description: content is written as it stands.
                            maxLength: 65536
                            type: string
                          name:
                            description: name ends in .conf.
                            maxLength: 128
                            minLength: 1
                            type: string
                        required:
                        - content
                        - name
                        type: object
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                    enabled:
                      description: |-
                        enabled enables and starts the unit or, if false, disables and stops it. Absent, it stays as it is, and is
                        restarted only if it runs.
                      type: boolean
                    name:
                      description: name ends in the unit's type, as in chrony.service.
                      maxLength: 200
                      minLength: 1
                      type: string
                    restartOn:
                      description: |-
                        restartOn lists paths of this profile's files whose change restarts the unit. A change of its own content or
                        drop-ins always does.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: status says how far that has come.
            properties:
              conditions:
                description: |-
                  conditions holds Ready, which is True once every Machine that the profile selects has its revision, and no
                  other still has the profile.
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
              machines:
                description: machines is how many Machines the profile selects.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              revision:
                description: revision is a checksum of what the profile holds and
                  refers to. It is absent while that cannot be read.
                type: string
              upToDateMachines:
                description: upToDateMachines is how many of them have this revision,
                  with no drift.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
