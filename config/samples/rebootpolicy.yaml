# Rules for the Machines of md-0. A policy only restricts: it asks for no reboot.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: workers
spec:
  machineSelector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: md-0
  maxUnavailable: 25%
  windows:
    - Mon-Fri 22:00-04:00 Europe/Berlin
    - 2nd Sat 08:00-18:00 Europe/Berlin
  freezes:
    - from: "2027-11-24T00:00:00Z"
      until: "2027-12-01T00:00:00Z"
      reason: sale
  gates:
    unhealthyNodeConditions:
      - type: CephRecovering
        status: "True"
    unhealthyMachineConditions:
      - type: BackupRunning
        status: "True"
        timeoutSeconds: 60
  timeouts:
    drainSeconds: 1800
    bootSeconds: 1800
