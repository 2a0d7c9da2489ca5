apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller-manager
  namespace: system
  labels:
    control-plane: controller-manager
spec:
  replicas: 2
  selector:
    matchLabels:
      control-plane: controller-manager
  template:
    metadata:
      labels:
        control-plane: controller-manager
    spec:
      serviceAccountName: manager
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      # Only preferred, so that both replicas run in a cluster of one node.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    control-plane: controller-manager
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    control-plane: controller-manager
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: controller
          command: [/manager]
          args:
            # Stays first: config/default writes the container's image into it.
            - --host-helper-image=controller
            - --leader-elect
            - --diagnostics-address=:8443
            - --health-addr=:9440
            - --webhook-port=9443
            - --webhook-cert-dir=/etc/webhook-certs
            # The defaults, written out so that a release can make variables of them.
            - --insecure-diagnostics=false
            - --v=0
            - --logging-format=text
            - --fleet-max-unavailable=0
            - --fleet-max-failures=0
            - --forbid-prometheus-urls=false
            - --forbid-notifications=false
          env:
            # The heap is mostly caches, which Go's default would double.
            - name: GOGC
              value: "50"
            # Cluster API's cluster cache uses these to notice a cluster that manages itself.
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          ports:
            - name: metrics
              containerPort: 8443
            - name: healthz
              containerPort: 9440
            - name: webhook-server
              containerPort: 9443
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: webhook-certs
              mountPath: /etc/webhook-certs
              readOnly: true
      volumes:
        - name: webhook-certs
          secret:
            secretName: capi-reboot-webhook-service-cert
