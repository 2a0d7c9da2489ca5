# HostProfiles take files from Secrets and ConfigMaps. The manager watches their metadata, reads those that a profile
# refers to, and labels them for clusterctl move. With --host-profiles=false, this role and its binding can be deleted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-profile-sources
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system-profile-sources
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system-profile-sources
subjects:
  - kind: ServiceAccount
    name: manager
    namespace: system
