apiVersion: v1
kind: Service
metadata:
  name: capi-reboot-metrics
spec:
  # Each replica is scraped by its own address.
  clusterIP: None
  selector:
    cluster.x-k8s.io/provider: addon-reboot
    control-plane: controller-manager
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
