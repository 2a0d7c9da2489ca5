# The Docker provider's nodes are containers, which cannot reboot. Its templates put Clusters in this namespace.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: simulate
  namespace: default
  labels:
    tilt.reboot.cluster.x-k8s.io/unchecked: ""
spec:
  # Any other policy that names a method wins.
  priority: -1
  method:
    type: Simulate
