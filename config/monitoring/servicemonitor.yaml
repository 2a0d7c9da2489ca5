apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: capi-reboot
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-reboot
  endpoints:
    - port: metrics
      scheme: https
      # The labels namespace and cluster name the Cluster. Without this, the target's own would replace them.
      honorLabels: true
      authorization:
        credentials:
          name: capi-reboot-metrics-reader
          key: token
      tlsConfig:
        # The manager makes up a certificate at each start.
        insecureSkipVerify: true
