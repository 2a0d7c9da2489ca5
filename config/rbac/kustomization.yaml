# clusterctl deletes a ClusterRole or its binding only if its name starts with the provider's
# namespace. "system-" after the prefix "capi-reboot-" makes it so.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service_account.yaml
  - role.yaml
  - role_binding.yaml
  - host_profiles.yaml
  - diagnostics.yaml
  - leader_election.yaml
  - health_checks.yaml
  - users.yaml
