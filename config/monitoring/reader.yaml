# The endpoint's certificate cannot be verified, so it is sent a token that can read metrics and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capi-reboot-metrics-reader
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: capi-reboot-metrics-reader
  annotations:
    kubernetes.io/service-account.name: capi-reboot-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-reboot-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-reboot-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-reboot-metrics-reader
subjects:
  - kind: ServiceAccount
    name: capi-reboot-metrics-reader
