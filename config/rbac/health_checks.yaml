# Cluster API's manager takes these rights over, so that a MachineHealthCheck can read a template
# and keep a request for each unhealthy Machine.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system-health-checks
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [rebootremediationtemplates]
    verbs: [get, list, watch]
  - apiGroups: [reboot.cluster.x-k8s.io]
    resources: [rebootremediations]
    verbs: [get, list, watch, create, delete]
