---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: rebootpolicies.reboot.cluster.x-k8s.io
spec:
  group: reboot.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RebootPolicy
    listKind: RebootPolicyList
    plural: rebootpolicies
    singular: rebootpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.machines
      name: Machines
      type: integer
    - jsonPath: .spec.maxUnavailable
      name: Max Unavailable
      type: string
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .status.window.start
      name: Opens
      type: string
    - jsonPath: .status.window.end
      name: Closes
      type: string
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RebootPolicy holds the rules for rebooting a set of Machines
          in its namespace.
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
            description: spec holds the rules. Every field is optional.
            properties:
              allowControlPlaneOutage:
                description: |-
                  allowControlPlaneOutage lets a control plane of one or two Machines reboot, although its API server
                  is then down until the node is back. The only node of a cluster needs drain.skip as well.
                type: boolean
              clusterSelector:
                description: clusterSelector selects Clusters in the policy's namespace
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
              detection:
                description: detection finds the Machines that need a reboot, and
                  asks for it. Absent, nothing reboots unasked.
                properties:
                  command:
                    description: command has the probe pod run a program on the host.
                      It alone makes that pod privileged.
                    properties:
                      args:
                        description: args is the program and its arguments, such as
                          [needs-restarting, -r]. It runs as root, with no shell.
                        items:
                          maxLength: 1024
                          type: string
                        maxItems: 32
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      neededExitCodes:
                        description: neededExitCodes mean that a reboot is needed.
                        items:
                          format: int32
                          maximum: 255
                          minimum: 0
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      notNeededExitCodes:
                        description: notNeededExitCodes mean that none is. The default
                          is 0 alone.
                        items:
                          format: int32
                          maximum: 255
                          minimum: 0
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                    required:
                    - args
                    - neededExitCodes
                    type: object
                  intervalSeconds:
                    description: |-
                      intervalSeconds is the longest time between two probes of a node. It is also probed shortly before a
                      window opens, and after each boot. The default is 3600.
                    format: int32
                    minimum: 1
                    type: integer
                  maxUptime:
                    description: maxUptime means a need once a boot has lasted this
                      long, such as 30d, 2w or 36h. It takes no pod.
                    maxLength: 64
                    minLength: 1
                    type: string
                  mode:
                    description: |-
                      mode says what follows a need. Reboot, the default, asks for one. DetectOnly shows it in the condition
                      BootUpToDate and in the metrics, and asks for nothing.
                    enum:
                    - Reboot
                    - DetectOnly
                    type: string
                  newerKernel:
                    description: newerKernel has the probe pod look for an installed
                      kernel that is newer than the running one.
                    type: boolean
                  nodeAnnotations:
                    description: nodeAnnotations are as nodeLabels.
                    items:
                      description: KeyMatch matches a label or an annotation.
                      properties:
                        key:
                          description: key is its key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        value:
                          description: value is the value that it must have, in any
                            letter case. Absent, any does but "false".
                          maxLength: 256
                          type: string
                      required:
                      - key
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeConditions:
                    description: |-
                      nodeConditions mean a need while the Node has one of them. They take no pod. Such a condition closes no
                      gate for as long as a reboot may cure it.
                    items:
                      description: NodeConditionMatch matches a condition of a Node.
                      properties:
                        status:
                          description: status is the status that means a need. The
                            default is "True". While it is Unknown, so is the need.
                          enum:
                          - "True"
                          - "False"
                          type: string
                        type:
                          description: type is the type of the condition, in any letter
                            case. A Node without it needs no reboot.
                          maxLength: 316
                          minLength: 1
                          type: string
                      required:
                      - type
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeLabels:
                    description: nodeLabels mean a need while the Node has one of
                      them. Whoever sets one must remove it after the reboot.
                    items:
                      description: KeyMatch matches a label or an annotation.
                      properties:
                        key:
                          description: key is its key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        value:
                          description: value is the value that it must have, in any
                            letter case. Absent, any does but "false".
                          maxLength: 256
                          type: string
                      required:
                      - key
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  retrySeconds:
                    description: |-
                      retrySeconds is the least time from a reboot for a need to the next, if the need stays or comes back. It is
                      doubled after the second, and the third is the last. The count ends when no need is found four times this
                      long, or longer, after the last. The default is 3600.
                    format: int32
                    minimum: 1
                    type: integer
                  sentinelFiles:
                    description: sentinelFiles are absolute paths on the host. A probe
                      pod looks for them, and one that exists means a need.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  settleSeconds:
                    description: |-
                      settleSeconds is how long a sentinel file or a new kernel must have been left unchanged before the
                      node reboots. One that never rests is waited for six times as long. The default is 300.
                    format: int32
                    minimum: 0
                    type: integer
                  timeoutSeconds:
                    description: timeoutSeconds is how long a probe may take, image
                      pull included. The default is 120.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              drain:
                description: drain says how pods are taken off a node.
                properties:
                  autoscalerGraceSeconds:
                    description: |-
                      autoscalerGraceSeconds is how long after the uncordon the cluster autoscaler still leaves the empty
                      node alone. The default is 600 in a group with the autoscaler's size annotations, else 0.
                    format: int32
                    minimum: 0
                    type: integer
                  gracePeriodSeconds:
                    description: gracePeriodSeconds replaces each evicted pod's own
                      termination grace period.
                    format: int32
                    minimum: 1
                    type: integer
                  loadBalancerSeconds:
                    description: |-
                      loadBalancerSeconds is the least time between excluding the node from external load balancers, at the
                      cordon, and the reboot. The default is 30 in a cluster with a Service of type LoadBalancer, else 0.
                    format: int32
                    minimum: 0
                    type: integer
                  onTimeout:
                    description: |-
                      onTimeout says what follows timeouts.drainSeconds. Retry, the default, undoes the reboot and tries
                      again later. Fail keeps the node cordoned, and its slot taken, until a person acts. Force deletes the
                      pods, whatever their PodDisruptionBudgets say, and reboots once they are gone or the timeout has
                      passed again.
                    enum:
                    - Retry
                    - Fail
                    - Force
                    type: string
                  podSelector:
                    description: podSelector limits the drain to pods with these labels.
                      Other pods go down with the node.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
                  skip:
                    description: skip reboots the node cordoned but with its pods
                      on it.
                    type: boolean
                type: object
              freezes:
                description: freezes are periods in which no node is cordoned, drained
                  or told to reboot.
                items:
                  description: Freeze is a period without reboots.
                  properties:
                    from:
                      description: from is the first instant of the freeze.
                      format: date-time
                      type: string
                    reason:
                      description: reason is shown to whoever waits.
                      maxLength: 256
                      type: string
                    until:
                      description: until is the first instant after the freeze.
                      format: date-time
                      type: string
                  required:
                  - from
                  - until
                  type: object
                  x-kubernetes-validations:
                  - message: until must be later than from
                    rule: self.from < self.until
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              gates:
                description: gates keep a reboot from starting while something is
                  wrong. They never keep a node from being handed back.
                properties:
                  pods:
                    description: pods keep a node from rebooting while a pod that
                      one of them matches runs on it.
                    items:
                      description: PodGate protects pods from a reboot. Pods that
                        have succeeded or failed never match.
                      properties:
                        cordonFirst:
                          description: |-
                            cordonFirst admits and cordons the node, so that no new pods land while these finish. The node takes a
                            slot and keeps its cordon from one window to the next. Absent, the node is passed over.
                          properties:
                            deadlineSeconds:
                              description: |-
                                deadlineSeconds counts from the node's admission. After it the pods are evicted like any other.
                                Absent, they may take any time.
                              format: int32
                              minimum: 1
                              type: integer
                          type: object
                        namespaces:
                          description: namespaces limits the gate to pods in these.
                            Absent means all.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        selector:
                          description: selector selects the pods by their labels.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                      required:
                      - selector
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  prometheus:
                    description: prometheus gates close on a query's result or on
                      firing alerts, and when there is no clear answer.
                    items:
                      description: PrometheusGate asks a Prometheus whether reboots
                        are safe.
                      properties:
                        alerts:
                          description: |-
                            alerts closes the gate while a matching alert is firing. Pending alerts never do, and Alertmanager's
                            silences are not seen. It is also closed while a rule that it selects is missing or not evaluated.
                          properties:
                            ignoreNames:
                              description: ignoreNames are alerts that never count,
                                such as Watchdog.
                              items:
                                maxLength: 256
                                type: string
                              maxItems: 64
                              type: array
                              x-kubernetes-list-type: set
                            labels:
                              additionalProperties:
                                type: string
                              description: labels are those that an alert must have,
                                with these values, to count.
                              maxProperties: 32
                              type: object
                            names:
                              description: names are the alerts that count. Absent
                                means all.
                              items:
                                maxLength: 256
                                type: string
                              maxItems: 64
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: set
                          type: object
                        name:
                          description: name names the gate in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        query:
                          description: |-
                            query is PromQL that says whether it is safe. The gate is open only if the result has at least one
                            sample and none is 0 or NaN, so a metric that has gone missing closes it.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        secretRef:
                          description: |-
                            secretRef names a Secret in the policy's namespace with any of the keys token, username and password,
                            ca.crt, and tls.crt and tls.key. Its annotation reboot.cluster.x-k8s.io/prometheus-url must be this
                            gate's url. It cannot go with service, since an API server passes on no credentials.
                          properties:
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        service:
                          description: service is a Prometheus in the workload cluster,
                            reached through that cluster's API server.
                          properties:
                            name:
                              description: name is the Service's name.
                              maxLength: 63
                              minLength: 1
                              type: string
                            namespace:
                              description: namespace is the Service's namespace.
                              maxLength: 63
                              minLength: 1
                              type: string
                            path:
                              description: path is Prometheus' route prefix, if it
                                has one.
                              maxLength: 256
                              type: string
                            port:
                              description: port is the number of the Service's port.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            scheme:
                              description: scheme is http, the default, or https.
                              enum:
                              - http
                              - https
                              type: string
                          required:
                          - name
                          - namespace
                          - port
                          type: object
                        timeoutSeconds:
                          description: timeoutSeconds is how long an answer may take.
                            The default is 5.
                          format: int32
                          maximum: 30
                          minimum: 1
                          type: integer
                        url:
                          description: url is where the manager reaches Prometheus,
                            without /api/v1. The manager can be told to forbid it.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of url and service
                        rule: has(self.url) != has(self.service)
                      - message: give exactly one of query and alerts
                        rule: has(self.query) != has(self.alerts)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  resources:
                    description: resources gates are open only while an expression
                      holds for objects in the workload cluster.
                    items:
                      description: |-
                        ResourceGate is open only while an expression is true for every object that it selects in the workload
                        cluster. No object, an error and too high a cost all close it.
                      properties:
                        apiVersion:
                          description: apiVersion is that of the objects, such as
                            ceph.rook.io/v1.
                          maxLength: 317
                          minLength: 1
                          type: string
                        expression:
                          description: |-
                            expression is CEL over the variable object, true when it is safe to reboot:
                            object.status.ceph.health == "HEALTH_OK".
                          maxLength: 4096
                          minLength: 1
                          type: string
                        kind:
                          description: kind is that of the objects, such as CephCluster.
                            Secrets are refused.
                          maxLength: 63
                          minLength: 1
                          type: string
                        name:
                          description: name names the gate in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespace:
                          description: namespace is that of the objects. Absent means
                            all.
                          maxLength: 63
                          minLength: 1
                          type: string
                        objectName:
                          description: objectName selects one object by name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        selector:
                          description: |-
                            selector selects objects by their labels. With neither it nor objectName, all are selected.
                            More than 1000 close the gate.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                      required:
                      - apiVersion
                      - expression
                      - kind
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give objectName or selector, not both
                        rule: '!(has(self.objectName) && has(self.selector))'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  scope:
                    description: |-
                      scope says on which Machines a matching condition closes the gate: any of the same Group, which is
                      the default, or any of the Cluster.
                    enum:
                    - Group
                    - Cluster
                    type: string
                  unhealthyMachineConditions:
                    description: unhealthyMachineConditions close the gate while one
                      of them matches on a Machine in scope.
                    items:
                      description: UnhealthyMachineCondition matches a condition of
                        a Machine, as in a MachineHealthCheck.
                      properties:
                        status:
                          description: status is the status that counts as unhealthy.
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        timeoutSeconds:
                          description: timeoutSeconds is how long the status must
                            have lasted before it matches. Absent, it matches at once.
                          format: int32
                          minimum: 0
                          type: integer
                        type:
                          description: type is the type of the condition, in any letter
                            case. A Machine without it does not match.
                          maxLength: 316
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: a waiting reboot sets this condition itself,
                              so the gate would never open
                            rule: '!(self.lowerAscii() in [''rebootallowed'', ''bootuptodate''])'
                      required:
                      - status
                      - type
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  unhealthyNodeConditions:
                    description: unhealthyNodeConditions close the gate while one
                      of them matches on a Node in scope.
                    items:
                      description: UnhealthyNodeCondition matches a condition of a
                        Node, as in a MachineHealthCheck.
                      properties:
                        status:
                          description: status is the status that counts as unhealthy.
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        timeoutSeconds:
                          description: timeoutSeconds is how long the status must
                            have lasted before it matches. Absent, it matches at once.
                          format: int32
                          minimum: 0
                          type: integer
                        type:
                          description: type is the type of the condition, in any letter
                            case. A Node without it does not match.
                          maxLength: 316
                          minLength: 1
                          type: string
                      required:
                      - status
                      - type
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              hooks:
                description: hooks run Jobs in the workload cluster at points of a
                  reboot. Those of all policies run.
                properties:
                  cleanup:
                    description: |-
                      cleanup hooks run whenever the reboot got as far as preDrain: at its end, on an undo, on a failure,
                      and even if this policy or the Machine is gone by then.
                    items:
                      description: |-
                        Hook is one Job. Its containers get the environment variables NODE_NAME, MACHINE_NAME, MACHINE_NAMESPACE,
                        CLUSTER_NAME, REBOOT_NAME and REBOOT_HOOK.
                      properties:
                        failurePolicy:
                          description: |-
                            failurePolicy says what a failure does. With Fail, the default, a preDrain or postDrain hook undoes the
                            reboot, which is tried again later, and a postBoot or cleanup hook makes it Failed. With Ignore it goes on.
                          enum:
                          - Fail
                          - Ignore
                          type: string
                        name:
                          description: name names the hook in messages and in its
                            Job's name.
                          maxLength: 30
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: namespace is where the Job runs, in the workload
                            cluster. The default is capi-reboot-host.
                          maxLength: 63
                          minLength: 1
                          type: string
                        template:
                          description: template is the Job, as in a CronJob's jobTemplate.
                            The webhook checks it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeoutSeconds:
                          description: timeoutSeconds is how long the Job may run
                            before it counts as failed. The default is 600.
                          format: int32
                          minimum: 1
                          type: integer
                      required:
                      - name
                      - template
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  postBoot:
                    description: postBoot hooks run once the new boot has passed its
                      node checks, before the uncordon.
                    items:
                      description: |-
                        Hook is one Job. Its containers get the environment variables NODE_NAME, MACHINE_NAME, MACHINE_NAMESPACE,
                        CLUSTER_NAME, REBOOT_NAME and REBOOT_HOOK.
                      properties:
                        failurePolicy:
                          description: |-
                            failurePolicy says what a failure does. With Fail, the default, a preDrain or postDrain hook undoes the
                            reboot, which is tried again later, and a postBoot or cleanup hook makes it Failed. With Ignore it goes on.
                          enum:
                          - Fail
                          - Ignore
                          type: string
                        name:
                          description: name names the hook in messages and in its
                            Job's name.
                          maxLength: 30
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: namespace is where the Job runs, in the workload
                            cluster. The default is capi-reboot-host.
                          maxLength: 63
                          minLength: 1
                          type: string
                        template:
                          description: template is the Job, as in a CronJob's jobTemplate.
                            The webhook checks it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeoutSeconds:
                          description: timeoutSeconds is how long the Job may run
                            before it counts as failed. The default is 600.
                          format: int32
                          minimum: 1
                          type: integer
                      required:
                      - name
                      - template
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  postDrain:
                    description: postDrain hooks run on a drained node, before it
                      is told to reboot.
                    items:
                      description: |-
                        Hook is one Job. Its containers get the environment variables NODE_NAME, MACHINE_NAME, MACHINE_NAMESPACE,
                        CLUSTER_NAME, REBOOT_NAME and REBOOT_HOOK.
                      properties:
                        failurePolicy:
                          description: |-
                            failurePolicy says what a failure does. With Fail, the default, a preDrain or postDrain hook undoes the
                            reboot, which is tried again later, and a postBoot or cleanup hook makes it Failed. With Ignore it goes on.
                          enum:
                          - Fail
                          - Ignore
                          type: string
                        name:
                          description: name names the hook in messages and in its
                            Job's name.
                          maxLength: 30
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: namespace is where the Job runs, in the workload
                            cluster. The default is capi-reboot-host.
                          maxLength: 63
                          minLength: 1
                          type: string
                        template:
                          description: template is the Job, as in a CronJob's jobTemplate.
                            The webhook checks it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeoutSeconds:
                          description: timeoutSeconds is how long the Job may run
                            before it counts as failed. The default is 600.
                          format: int32
                          minimum: 1
                          type: integer
                      required:
                      - name
                      - template
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  preDrain:
                    description: preDrain hooks run before any pod is evicted.
                    items:
                      description: |-
                        Hook is one Job. Its containers get the environment variables NODE_NAME, MACHINE_NAME, MACHINE_NAMESPACE,
                        CLUSTER_NAME, REBOOT_NAME and REBOOT_HOOK.
                      properties:
                        failurePolicy:
                          description: |-
                            failurePolicy says what a failure does. With Fail, the default, a preDrain or postDrain hook undoes the
                            reboot, which is tried again later, and a postBoot or cleanup hook makes it Failed. With Ignore it goes on.
                          enum:
                          - Fail
                          - Ignore
                          type: string
                        name:
                          description: name names the hook in messages and in its
                            Job's name.
                          maxLength: 30
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: namespace is where the Job runs, in the workload
                            cluster. The default is capi-reboot-host.
                          maxLength: 63
                          minLength: 1
                          type: string
                        template:
                          description: template is the Job, as in a CronJob's jobTemplate.
                            The webhook checks it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeoutSeconds:
                          description: timeoutSeconds is how long the Job may run
                            before it counts as failed. The default is 600.
                          format: int32
                          minimum: 1
                          type: integer
                      required:
                      - name
                      - template
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              hostPod:
                description: hostPod sets up the pod that runs on the node.
                properties:
                  image:
                    description: |-
                      image holds the host helper. The default is the manager's --host-helper-image. It runs as root in
                      the node's PID namespace.
                    maxLength: 512
                    minLength: 1
                    type: string
                  imagePullSecrets:
                    description: imagePullSecrets name Secrets in the workload cluster's
                      namespace capi-reboot-host.
                    items:
                      description: |-
                        LocalObjectReference contains enough information to let you locate the
                        referenced object inside the same namespace.
                      properties:
                        name:
                          default: ""
                          description: |-
                            Name of the referent.
                            This field is effectively required, but due to backwards compatibility is
                            allowed to be empty. Instances of this type with an empty value here are
                            almost certainly wrong.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  priorityClassName:
                    description: |-
                      priorityClassName is the reboot pod's priority class. The default is system-node-critical. A probe has
                      none, so that it never pushes a workload off the node.
                    maxLength: 253
                    minLength: 1
                    type: string
                  resources:
                    description: resources replaces the requests and limits of the
                      reboot pod's container.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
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
              maxFailures:
                description: |-
                  maxFailures is how many reboots of a group may fail in a row before no more start, even if those
                  Machines have since been replaced. The default is 2. Of several, the smallest holds.
                format: int32
                maximum: 50
                minimum: 1
                type: integer
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  maxUnavailable is how many Machines of a group may be unavailable, for any cause, once a reboot
                  has started: a count, or a percentage of the group's desired replicas (rounded down, at least 1).
                  0 stops all starts. If no policy or annotation gives one, it is the MachineDeployment's rollout
                  maxUnavailable, and 1 where that is 0 or absent. A control plane's is never above 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count such as 2 or a percentage such as 25%
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^ *[0-9]{1,9}
                    *%? *$'')'
              maxUnavailablePerCluster:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  maxUnavailablePerCluster lets several groups of a cluster reboot at once, and limits all its
                  Machines together as maxUnavailable does a group's. Absent, one group reboots at a time.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count such as 2 or a percentage such as 25%
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^ *[0-9]{1,9}
                    *%? *$'')'
              method:
                description: method says how a node is rebooted.
                properties:
                  command:
                    description: |-
                      command is the program and arguments of the method Command. It runs on the host as root, from a
                      privileged pod, with no shell. It must reboot at once: nothing holds a later reboot to the window.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  fallback:
                    description: |-
                      fallback is used, on the node that is still drained, once it is certain that the method has had no
                      effect. Remediation uses it at once on a node whose kubelet is silent. Absent, there is none.
                    enum:
                    - None
                    - Metal3
                    type: string
                  powerOff:
                    description: |-
                      powerOff says how Metal3 switches the host off. Soft, the default, asks the operating system first, and
                      cuts the power if that fails. Hard cuts it at once.
                    enum:
                    - Soft
                    - Hard
                    type: string
                  type:
                    description: |-
                      type is the method. Signal, the default, asks the node's systemd for an orderly reboot, and Kexec for
                      one that skips the firmware. Logind asks over D-Bus, and honours inhibitors. Command runs command.
                      External sets the Node condition RebootReady for another agent. Metal3 power-cycles the BareMetalHost.
                      Simulate does all but the reboot, for nodes that are containers.
                    enum:
                    - Signal
                    - Kexec
                    - Logind
                    - Command
                    - External
                    - Metal3
                    - Simulate
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .command
                  message: type Command needs command, such as [systemctl, reboot]
                  rule: '!has(self.type) || self.type != ''Command'' || has(self.command)'
              notifications:
                description: notifications tell Slack, Teams or a webhook about these
                  Machines' reboots. Those of all policies are sent.
                items:
                  description: Notification names one receiver, and what it is told.
                    No reboot ever waits for it.
                  properties:
                    blockedAfterSeconds:
                      description: |-
                        blockedAfterSeconds is how long a Machine may wait for one reason, or stay in one phase, before Blocked
                        is sent. A closed window, a freeze, a pause, a hold and a queue that moves do not count. The default is 3600.
                      format: int32
                      minimum: 1
                      type: integer
                    events:
                      description: events are those to send. Absent means all.
                      items:
                        description: NotificationEvent is something that a receiver
                          can be told.
                        enum:
                        - Started
                        - Finished
                        - Failed
                        - Blocked
                        type: string
                      maxItems: 4
                      type: array
                      x-kubernetes-list-type: set
                      x-kubernetes-validations:
                      - message: 'must not be empty: leave it out to send all events'
                        rule: size(self) > 0
                    secretRef:
                      description: |-
                        secretRef names a Secret in the policy's namespace. Its key url holds the URL of a Slack, Teams or
                        other webhook, or a shoutrrr URL of the service slack, teams or generic.
                      properties:
                        name:
                          default: ""
                          description: |-
                            Name of the referent.
                            This field is effectively required, but due to backwards compatibility is
                            allowed to be empty. Instances of this type with an empty value here are
                            almost certainly wrong.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                  required:
                  - secretRef
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              onFailure:
                description: |-
                  onFailure says what becomes of a Machine whose node did not come back. Hold, the default, keeps it
                  shielded from health checks until it returns or a person acts. HandBack lifts the shield. Replace
                  deletes a worker, and hands a control-plane Machine to its provider's remediation. Every other
                  failure is held. The slot is kept in each case.
                enum:
                - Hold
                - HandBack
                - Replace
                type: string
              oneDomainAtATime:
                description: |-
                  oneDomainAtATime lets a Machine start only while all others of the cluster that are under way or
                  unavailable are in its own domain. A Machine with no domain waits.
                properties:
                  nodeLabel:
                    description: nodeLabel is the Node label whose value is the domain.
                      Absent, it is the Machine's failure domain.
                    maxLength: 317
                    minLength: 1
                    type: string
                type: object
              paused:
                description: paused stops starts, and undoes reboots that are not
                  past the point of no return.
                type: boolean
              priority:
                description: priority decides whose setting wins where several policies
                  set one. It lifts no restriction.
                format: int32
                type: integer
              rollouts:
                description: |-
                  rollouts says whether the windows and maxUnavailable also bind a MachineDeployment's own rollouts.
                  With Ignore, the default, they do not. With EnforceWindows, a change that would start a rollout outside
                  the window that all policies and annotations leave its Machines is refused, and so is a rollout
                  maxUnavailable above this policy's.
                enum:
                - Ignore
                - EnforceWindows
                type: string
              timeouts:
                description: timeouts bound the steps of a reboot.
                properties:
                  bootSeconds:
                    description: |-
                      bootSeconds is how long a node may take from the order to reboot until it is healthy on a new
                      boot. After it the reboot is Failed. The default is 1800.
                    format: int32
                    minimum: 1
                    type: integer
                  clusterChecksSeconds:
                    description: |-
                      clusterChecksSeconds is how long after the uncordon the evicted workloads may take to be ready. After
                      it the reboot is Failed. The default is 1800.
                    format: int32
                    minimum: 1
                    type: integer
                  drainSeconds:
                    description: |-
                      drainSeconds is how long pods may take to leave and their volumes to detach. What follows is
                      up to drain.onTimeout. The default is 1800.
                    format: int32
                    minimum: 1
                    type: integer
                  nodeChecksSeconds:
                    description: |-
                      nodeChecksSeconds is how long a healthy new boot may take to pass verify's nodeConditions and
                      allocatable. After it the reboot is Failed. The default is 900.
                    format: int32
                    minimum: 1
                    type: integer
                  signalSeconds:
                    description: |-
                      signalSeconds is how long the pod on the node may take to start, image pull included. A pod that
                      starts later, or after the window has closed, does nothing. An order to another agent or to Metal3 is
                      taken back then. The default is 300.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              verify:
                description: verify says what must hold after the boot, beyond a new
                  boot ID and Ready.
                properties:
                  allocatable:
                    description: |-
                      allocatable waits until the Node has as much of each extended resource, such as a GPU, and of huge
                      pages as before the reboot. The default is true.
                    type: boolean
                  nodeConditions:
                    description: nodeConditions must each be on the Node with that
                      status. Those of all policies must.
                    items:
                      description: NodeConditionRequirement is a condition that a
                        Node must have.
                      properties:
                        status:
                          description: status is the status that it must have.
                          enum:
                          - "True"
                          - "False"
                          type: string
                        type:
                          description: type is the type of the condition, in any letter
                            case.
                          maxLength: 316
                          minLength: 1
                          type: string
                      required:
                      - status
                      - type
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  settleSeconds:
                    description: settleSeconds is the least time between the uncordon
                      and the next start in this slot. The default is 0.
                    format: int32
                    minimum: 0
                    type: integer
                  workloads:
                    description: |-
                      workloads waits until each Deployment, ReplicaSet and StatefulSet that lost a pod to the drain has as
                      many ready as before it, or as it now wants. The default is true.
                    type: boolean
                type: object
              windows:
                description: |-
                  windows are the only times at which a node may be cordoned, drained or told to reboot. Each is
                  "[DAYS] [HH:MM-HH:MM] [ZONE]", such as "Mon-Fri 22:00-04:00 Europe/Berlin". Absent means any time.
                items:
                  maxLength: 256
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'must not be empty: leave it out to allow any time, or
                    set paused to allow none'
                  rule: size(self) > 0
            type: object
          status:
            description: status says what the rules amount to.
            properties:
              conditions:
                description: conditions holds Ready, which is False if the policy
                  cannot be read. Its Machines then wait.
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
                description: machines is how many Machines the policy selects.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              window:
                description: |-
                  window is the period that this policy's own windows and freezes leave open now, or else next.
                  It is absent if they never close, or never open.
                properties:
                  end:
                    description: end is the first instant after it. It is absent if
                      the period stays open.
                    format: date-time
                    type: string
                  start:
                    description: start is its first instant. It is absent if the period
                      has always been open.
                    format: date-time
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
