# An urgent kernel fix, now, for the Cluster "prod". Install the fixed kernel on the hosts first: this only boots it.
# Follow it with: clusterctl-reboot wait rollingreboot/cve-2027-0001
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RollingReboot
metadata:
  name: cve-2027-0001
spec:
  target:
    kind: Cluster
    name: prod
  reason: CVE-2027-0001
  # The first fixed release, as uname -r begins. Exactly the Machines on an older one go, even those that
  # join during the pass. One that comes back on an older one counts as a failure.
  untilKernel: 6.1.0-28
  # It does not wait for the weekend, or for the end of a freeze. Budgets, gates, holds, disruption budgets
  # and the control plane's quorum still apply. This needs the RBAC verb "override" on machinereboots.
  override: [Window, Freeze]
  # The kernel is untried. One worker goes first, and must stay healthy for a quarter of an hour.
  canary:
    count: 1
    soakSeconds: 900
  # The first failure stops the pass.
  maxFailures: 1
  # Zone by zone, so that a fault which shows late has spread to as few as can be.
  order: FailureDomain
