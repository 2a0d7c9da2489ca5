# A made-up kured, in the shape that a chart gives it.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: patching-kured
  namespace: ops
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: patching-kured
  namespace: ops
spec:
  selector:
    matchLabels:
      app: kured
  template:
    metadata:
      labels:
        app: kured
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      volumes:
        - name: sentinel
          hostPath:
            path: /var/run
      containers:
        - name: kured
          image: example.invalid/kubereboot/kured:1.23.0
          command:
            - /usr/bin/kured
          args:
            - --ds-name=patching-kured
            - --ds-namespace=ops
            - --reboot-sentinel=/sentinel/reboot-required
            - --reboot-days=sat
            - --start-time=10pm
            - --end-time
            - "4:00"
            - --lock-ttl=30m
            - --notify-url=slack://s3cr3t@channel
          env:
            - name: KURED_TIME_ZONE
              value: Europe/Berlin
            - name: KURED_CONCURRENCY
              value: "2"
            - name: KURED_NODE_ID
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          volumeMounts:
            - name: sentinel
              mountPath: /sentinel
