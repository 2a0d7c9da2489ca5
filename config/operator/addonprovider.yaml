# For the Cluster API Operator. It reads the release from a ConfigMap with the label below: see docs/install.md.
apiVersion: v1
kind: Namespace
metadata:
  name: capi-reboot-system
---
apiVersion: v1
kind: Secret
metadata:
  name: reboot-variables
  namespace: capi-reboot-system
stringData:
  # Unlike the provider's imageUrl, this also reaches the pods that reboot the nodes.
  CAPI_REBOOT_IMAGE: registry.example/reboot:v0.1.0
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: AddonProvider
metadata:
  name: reboot
  namespace: capi-reboot-system
spec:
  version: v0.1.0
  configSecret:
    name: reboot-variables
  fetchConfig:
    selector:
      matchLabels:
        provider-components: addon-reboot
