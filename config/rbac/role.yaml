---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-manager
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  - machines
  verbs:
  - list
  - watch
- apiGroups:
  - reboot.cluster.x-k8s.io
  resources:
  - rebootpolicies
  verbs:
  - list
  - watch
