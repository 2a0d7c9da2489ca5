apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Nothing can connect to the kubelet, and the guest has neither DNS nor iptables.
enableServer: false
resolvConf: ""
makeIPTablesUtilChains: false
# An image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
