package kube

// auditPolicy leaves out the lab's own users and Kubernetes' controllers, which are most of the traffic. What remains
// are ServiceAccounts, and the user of the kubeconfig that Cluster API keeps for a workload cluster.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
  - {level: Metadata, users: [kubernetes-admin]}
`

// AuditLog is the path of the file in which the API server notes each request of a manager, as a line of JSON.
// It is empty without Spec.Audit.
func (c *ControlPlane) AuditLog() string {
	if !c.spec.Audit {
		return ""
	}
	return c.path("audit.log")
}

func (c *ControlPlane) auditArgs() []string {
	if !c.spec.Audit {
		return nil
	}
	// The size is in megabytes, and keeps the log in one file.
	return []string{"--audit-policy-file=" + c.path("audit.yaml"), "--audit-log-path=" + c.AuditLog(), "--audit-log-maxsize=100000"}
}
