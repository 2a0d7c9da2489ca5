# More pods on the Machines of md-0, with a label, a taint and a sysctl. The sysctl takes one reboot.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: HostProfile
metadata:
  name: dense
spec:
  machineSelector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: md-0
  kubelet:
    config:
      maxPods: 200
    nodeLabels:
      example.org/tier: dense
    taints:
      - gpu=true:NoSchedule
  files:
    - path: /etc/sysctl.d/90-dense.conf
      content: |
        vm.max_map_count=262144
      action: Reboot
