# GPU nodes that run long Jobs. A Job is left to finish, and a node takes work again only once its GPUs are back.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: gpu-jobs
spec:
  machineSelector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: gpu
  # There is no window: a node goes when its Jobs end, since GPUs that wait for a window stand idle.
  detection: {}
  # This also bounds how many nodes are cordoned while their Jobs finish.
  maxUnavailable: 10%
  # Otherwise one group reboots at a time, and a long Job would hold up all the others. Their policies need this too.
  # The control plane still waits for every cordoned node.
  maxUnavailablePerCluster: 20%
  gates:
    pods:
      # Every pod of a Job has this label. Add an entry for pods that another operator makes.
      - selector:
          matchExpressions:
            - {key: batch.kubernetes.io/job-name, operator: Exists}
        # On a busy cluster no node would ever be idle, so it is cordoned while its Jobs finish. Idle nodes
        # go first. After three days the pods are evicted: leave out the deadline to wait for any time.
        cordonFirst:
          deadlineSeconds: 259200
  verify:
    # The node stays cordoned until the device plugin offers as many GPUs as before. This is the default.
    allocatable: true
  timeouts:
    # Such servers spend long in their firmware.
    bootSeconds: 3600
    # After a kernel update the driver is built anew before the device plugin starts.
    nodeChecksSeconds: 2700
  # A kernel that the driver does not build for fails on every node. Stop at the first.
  maxFailures: 1
