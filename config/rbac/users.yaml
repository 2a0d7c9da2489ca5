# Roles for people, each with all the rights of the one before. Nothing binds them, and none is aggregated to
# Kubernetes' view, edit or admin: a right to edit a namespace should not come to include switching off its Machines.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-viewer
rules:
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [machinereboots, rollingreboots, rebootpolicies, rebootremediations, rebootremediationtemplates, hostprofiles]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinepools, machines]
    verbs: [get, list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-operator
rules:
  # No delete: removing a Failed record frees its slot in the budget.
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [machinereboots, rollingreboots]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [rebootpolicies, rebootremediations, rebootremediationtemplates, hostprofiles]
    verbs: [get, list, watch]
  # A hold is an annotation, and RBAC cannot grant less than the whole object.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinepools, machines]
    verbs: [get, list, watch, patch]
  # No patch: a control plane's spec can run commands on its hosts.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-admin
rules:
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [machinereboots, rollingreboots, rebootpolicies, rebootremediations, rebootremediationtemplates]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [machinereboots]
    verbs: [override]
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [hostprofiles]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinepools, machines]
    verbs: [get, list, watch, patch]
  # A RollingReboot with action Replace asks for this.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [delete]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, patch]
---
# This one stands apart from the others: whoever may write a HostProfile is root on every node of its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-profile-editor
rules:
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [hostprofiles]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
