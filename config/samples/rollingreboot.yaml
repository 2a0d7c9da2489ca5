# One pass over the Cluster "prod", to boot a kernel that is already installed on its hosts.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RollingReboot
metadata:
  name: kernel-fix
spec:
  target:
    kind: Cluster
    name: prod
  reason: urgent kernel fix
  # Only Machines that run an older kernel go. One that comes back on an older one stops the pass.
  untilKernel: 6.1.0-28
  # One worker goes first, and must stay healthy for ten minutes.
  canary:
    count: 1
    soakSeconds: 600
  # This needs the RBAC verb "override" on machinereboots. Budgets and gates still apply.
  override: [Window, Freeze]
