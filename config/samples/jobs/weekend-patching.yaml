# Weekend patching. The hosts install updates by themselves during the week, with unattended-upgrades
# or its like and with its own reboots switched off. Those that then need a reboot get one at the weekend.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: weekends
spec:
  # All Machines of these Clusters. The control plane goes one by one, and never beside the workers.
  clusterSelector:
    matchLabels:
      env: prod
  detection:
    # For a trial that only reports, add mode: DetectOnly.
    # Debian and Ubuntu write this file. RHEL writes none, and is caught by the next line.
    sentinelFiles: [/var/run/reboot-required]
    newerKernel: true
    # Also a host whose updates have stopped is rebooted now and then.
    maxUptime: 90d
  # Local time, so it follows daylight saving. Who gets no turn by Sunday evening waits a week.
  windows:
    - Sat,Sun 06:00-18:00 Europe/Berlin
  freezes:
    - from: "2027-11-22T00:00:00Z"
      until: "2027-12-01T00:00:00Z"
      reason: Black Friday
  # Of each group, rounded down and at least 1. Machines that are down for other causes count.
  maxUnavailable: 25%
  verify:
    # Caches fill, and a bad update has time to show, before the next node goes.
    settleSeconds: 300
  # Nobody is watching: after one failure the group waits for a person.
  maxFailures: 1
