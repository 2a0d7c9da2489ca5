// Package gates judges the gates that need a question to be asked: of a Prometheus, or of a workload cluster's objects.
package gates

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// Checker asks the questions.
type Checker struct {
	// Secrets reads from the API server.
	Secrets   client.Reader
	Workloads *workload.Clusters
	// ForbidURLs closes every prometheus gate that has a url.
	ForbidURLs bool
}

// Check says which of a policy's prometheus and resources gates is closed, and why. It is empty if none is.
func (c *Checker) Check(_ context.Context, _ client.ObjectKey, policy *rebootv1.RebootPolicy) string {
	if gates := policy.Spec.Gates; gates != nil && len(gates.Prometheus)+len(gates.Resources) > 0 {
		return "The gates of RebootPolicy " + policy.Name + " cannot be judged"
	}
	return ""
}
