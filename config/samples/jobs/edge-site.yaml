# Shops with one node each, which is both control plane and worker. A reboot takes the whole site down,
# so it happens at night. Make one policy for each time zone.
# The budgets of a policy end at its cluster: the manager's --fleet-max-unavailable and --fleet-max-failures
# keep a bad update from reaching every site in one night.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: edge-central
spec:
  # Keep larger clusters out of this: their nodes would not be drained.
  clusterSelector:
    matchLabels:
      site: single-node
      timezone: us-central
  detection: {}
  # It ends early enough for a slow boot to be over before the shop opens.
  windows:
    - Tue-Thu 01:00-04:00 America/Chicago
  # The API server is down until the node is back. Without this the node waits as ControlPlaneUnsafe.
  allowControlPlaneOutage: true
  # The pods have nowhere to go, and a PodDisruptionBudget would hold them for good.
  drain:
    skip: true
  # Through logind, the kubelet stops the pods in order first. Set shutdownGracePeriod in its configuration.
  method:
    type: Logind
  # Nobody is on site to install a new Machine.
  onFailure: Hold
