# A small fleet for `clusterctl-reboot plan`, cut down to the fields that matter. It is made up,
# and is not meant to be applied. md-0 has been asked to reboot, and one of its four has joined since.
#
#   clusterctl-reboot plan -f config/samples/plan/fleet.yaml --at 2027-03-26T00:00:00Z
#
# example: dump
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: nights
  namespace: shop
spec:
  clusterSelector:
    matchLabels:
      env: prod
  maxUnavailable: 25%
  windows:
    - Mon-Fri 22:00-04:00 Europe/Berlin
  freezes:
    - from: "2027-11-24T00:00:00Z"
      until: "2027-12-01T00:00:00Z"
      reason: sale
  gates:
    unhealthyNodeConditions:
      - type: CephRecovering
        status: "True"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
  namespace: shop
  labels:
    env: prod
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: cp
status:
  controlPlane:
    desiredReplicas: 3
    replicas: 3
    availableReplicas: 3
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: cp
  namespace: shop
spec:
  replicas: 3
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: md-0
  namespace: shop
  annotations:
    reboot.cluster.x-k8s.io/requested-at: "2027-03-25T16:00:00Z"
spec:
  clusterName: prod
  replicas: 4
status:
  replicas: 4
  availableReplicas: 4
  upToDateReplicas: 4
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: cp-4hx9d
  namespace: shop
  creationTimestamp: "2027-01-11T09:00:00Z"
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/control-plane: ""
spec:
  clusterName: prod
  providerID: metal3://shop/cp-4hx9d
status:
  nodeRef:
    name: cp-4hx9d
  nodeInfo:
    bootID: 3fa81c20-6c1e-4b7a-9d03-5e2f7a91c04b
    operatingSystem: linux
  conditions:
    - {type: Available, status: "True", reason: Available, lastTransitionTime: "2027-01-11T09:15:00Z"}
    - {type: Ready, status: "True", reason: Ready, lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: cp-k2v7n
  namespace: shop
  creationTimestamp: "2027-01-11T09:01:00Z"
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/control-plane: ""
spec:
  clusterName: prod
  providerID: metal3://shop/cp-k2v7n
status:
  nodeRef:
    name: cp-k2v7n
  nodeInfo:
    bootID: 5ae47999-6c1e-4b7a-9d03-6f23225ba61c
    operatingSystem: linux
  conditions:
    - {type: Available, status: "True", reason: Available, lastTransitionTime: "2027-01-11T09:15:00Z"}
    - {type: Ready, status: "True", reason: Ready, lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: cp-wq5zs
  namespace: shop
  creationTimestamp: "2027-01-11T09:02:00Z"
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/control-plane: ""
spec:
  clusterName: prod
  providerID: metal3://shop/cp-wq5zs
status:
  nodeRef:
    name: cp-wq5zs
  nodeInfo:
    bootID: 7620d712-6c1e-4b7a-9d03-8016ca258bed
    operatingSystem: linux
  conditions:
    - {type: Available, status: "True", reason: Available, lastTransitionTime: "2027-01-11T09:15:00Z"}
    - {type: Ready, status: "True", reason: Ready, lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: md-0-b8r4t
  namespace: shop
  creationTimestamp: "2027-03-25T18:03:00Z"
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/deployment-name: md-0
spec:
  clusterName: prod
  providerID: metal3://shop/md-0-b8r4t
status:
  nodeRef:
    name: md-0-b8r4t
  nodeInfo:
    bootID: 915d348b-6c1e-4b7a-9d03-910a71ef71be
    operatingSystem: linux
  conditions:
    - {type: Available, status: "True", reason: Available, lastTransitionTime: "2027-03-25T18:15:00Z"}
    - {type: Ready, status: "True", reason: Ready, lastTransitionTime: "2027-03-25T18:15:00Z"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: md-0-f6m2c
  namespace: shop
  creationTimestamp: "2027-01-11T09:04:00Z"
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/deployment-name: md-0
spec:
  clusterName: prod
  providerID: metal3://shop/md-0-f6m2c
status:
  nodeRef:
    name: md-0-f6m2c
  nodeInfo:
    bootID: ac999204-6c1e-4b7a-9d03-a1fe19b9578f
    operatingSystem: linux
  conditions:
    - {type: Available, status: "True", reason: Available, lastTransitionTime: "2027-01-11T09:15:00Z"}
    - {type: Ready, status: "True", reason: Ready, lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: md-0-n9j5w
  namespace: shop
  creationTimestamp: "2027-01-11T09:05:00Z"
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/deployment-name: md-0
spec:
  clusterName: prod
  providerID: metal3://shop/md-0-n9j5w
status:
  nodeRef:
    name: md-0-n9j5w
  nodeInfo:
    bootID: c7d5ef7d-6c1e-4b7a-9d03-b2f1c1833d60
    operatingSystem: linux
  conditions:
    - {type: Available, status: "True", reason: Available, lastTransitionTime: "2027-01-11T09:15:00Z"}
    - {type: Ready, status: "True", reason: Ready, lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: md-0-x7k2p
  namespace: shop
  creationTimestamp: "2027-01-11T09:06:00Z"
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/deployment-name: md-0
  annotations:
    reboot.cluster.x-k8s.io/hold: restoring a backup
spec:
  clusterName: prod
  providerID: metal3://shop/md-0-x7k2p
status:
  nodeRef:
    name: md-0-x7k2p
  nodeInfo:
    bootID: e3124cf6-6c1e-4b7a-9d03-c3e5694d2331
    operatingSystem: linux
  conditions:
    - {type: Available, status: "True", reason: Available, lastTransitionTime: "2027-01-11T09:15:00Z"}
    - {type: Ready, status: "True", reason: Ready, lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: MachineReboot
metadata:
  name: cp-k2v7n-firmware
  namespace: shop
  creationTimestamp: "2027-03-25T17:30:00Z"
spec:
  machineName: cp-k2v7n
  reason: firmware update
---
apiVersion: v1
kind: Node
metadata:
  name: cp-4hx9d
  creationTimestamp: "2027-01-11T09:14:00Z"
spec:
  providerID: metal3://shop/cp-4hx9d
status:
  nodeInfo:
    bootID: 3fa81c20-6c1e-4b7a-9d03-5e2f7a91c04b
    operatingSystem: linux
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: cp-k2v7n
  creationTimestamp: "2027-01-11T09:14:00Z"
spec:
  providerID: metal3://shop/cp-k2v7n
status:
  nodeInfo:
    bootID: 5ae47999-6c1e-4b7a-9d03-6f23225ba61c
    operatingSystem: linux
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: cp-wq5zs
  creationTimestamp: "2027-01-11T09:14:00Z"
spec:
  providerID: metal3://shop/cp-wq5zs
status:
  nodeInfo:
    bootID: 7620d712-6c1e-4b7a-9d03-8016ca258bed
    operatingSystem: linux
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: md-0-b8r4t
  creationTimestamp: "2027-03-25T18:14:00Z"
spec:
  providerID: metal3://shop/md-0-b8r4t
status:
  nodeInfo:
    bootID: 915d348b-6c1e-4b7a-9d03-910a71ef71be
    operatingSystem: linux
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2027-03-25T18:15:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: md-0-f6m2c
  creationTimestamp: "2027-01-11T09:14:00Z"
spec:
  providerID: metal3://shop/md-0-f6m2c
status:
  nodeInfo:
    bootID: ac999204-6c1e-4b7a-9d03-a1fe19b9578f
    operatingSystem: linux
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: md-0-n9j5w
  creationTimestamp: "2027-01-11T09:14:00Z"
spec:
  providerID: metal3://shop/md-0-n9j5w
status:
  nodeInfo:
    bootID: c7d5ef7d-6c1e-4b7a-9d03-b2f1c1833d60
    operatingSystem: linux
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2027-01-11T09:15:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: md-0-x7k2p
  creationTimestamp: "2027-01-11T09:14:00Z"
spec:
  providerID: metal3://shop/md-0-x7k2p
status:
  nodeInfo:
    bootID: e3124cf6-6c1e-4b7a-9d03-c3e5694d2331
    operatingSystem: linux
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2027-01-11T09:15:00Z"}
