# A Machine whose host asks for a reboot gets one in the next window.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: weekend-patching
spec:
  windows:
    - Sat-Sun 02:00-06:00 Europe/Berlin
  maxUnavailable: 1
  detection:
    # Debian and Ubuntu write this file.
    sentinelFiles: [/var/run/reboot-required]
    newerKernel: true
    maxUptime: 90d
