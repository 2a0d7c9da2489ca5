# Apply this beside config/default. It needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: capi-reboot-system

labels:
  - pairs:
      app.kubernetes.io/name: capi-reboot

resources:
  - service.yaml
  - reader.yaml
  - servicemonitor.yaml
  - prometheusrule.yaml

configMapGenerator:
  - name: capi-reboot-dashboard
    # The sidecar puts all dashboards in one directory, by their keys.
    files: [capi-reboot.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
