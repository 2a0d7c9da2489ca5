# A health check that has an unhealthy Machine of md-0 rebooted before it is replaced.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootRemediationTemplate
metadata:
  name: reboot-first
spec:
  template:
    spec:
      maxReboots: 1
      timeoutSeconds: 300
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: workers
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: md-0
  checks:
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 300}
      - {type: Ready, status: Unknown, timeoutSeconds: 300}
  remediation:
    templateRef:
      apiVersion: reboot.cluster.x-k8s.io/v1alpha1
      kind: RebootRemediationTemplate
      name: reboot-first
