---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-manager
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters/status
  - machinedeployments/status
  - machines/status
  verbs:
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  - machinepools
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedrainrules
  verbs:
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinehealthchecks
  verbs:
  - list
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinesets
  verbs:
  - get
  - list
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - '*'
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - '*'
  - metal3machines
  verbs:
  - get
- apiGroups:
  - metal3.io
  resources:
  - baremetalhosts
  verbs:
  - get
  - list
  - patch
- apiGroups:
  - reboot.cluster.x-k8s.io
  resources:
  - hostprofiles
  - rollingreboots
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - reboot.cluster.x-k8s.io
  resources:
  - hostprofiles/status
  - machinereboots/status
  - rebootpolicies/status
  - rebootremediations/status
  - rollingreboots/status
  verbs:
  - patch
- apiGroups:
  - reboot.cluster.x-k8s.io
  resources:
  - machinereboots
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - reboot.cluster.x-k8s.io
  resources:
  - rebootpolicies
  - rebootremediations
  verbs:
  - get
  - list
  - watch
