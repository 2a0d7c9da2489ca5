# One reboot of one Machine. Set machineName to a name from `kubectl get machines`.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: MachineReboot
metadata:
  name: kernel-update
spec:
  machineName: md-0-n9j5w
  reason: kernel update
  # WhenAllowed waits for the window and a free slot. Immediately is refused unless it can go now.
  start: WhenAllowed
