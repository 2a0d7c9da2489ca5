apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/reboot.cluster.x-k8s.io_hostprofiles.yaml
  - bases/reboot.cluster.x-k8s.io_machinereboots.yaml
  - bases/reboot.cluster.x-k8s.io_rebootpolicies.yaml
  - bases/reboot.cluster.x-k8s.io_rebootremediations.yaml
  - bases/reboot.cluster.x-k8s.io_rebootremediationtemplates.yaml
  - bases/reboot.cluster.x-k8s.io_rollingreboots.yaml
