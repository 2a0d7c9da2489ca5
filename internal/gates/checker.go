// Package gates judges the gates that need a question to be asked: of a Prometheus, or of a workload cluster's objects.
package gates

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// maxCauses is how many closed gates a message spells out.
const maxCauses = 3

// Workloads gives the way to each workload cluster's API server.
type Workloads interface {
	GetRESTConfig(ctx context.Context, cluster client.ObjectKey) (*rest.Config, error)
}

// Checker asks the questions.
type Checker struct {
	// Secrets reads from the API server.
	Secrets   client.Reader
	Workloads Workloads
	// ForbidURLs closes every prometheus gate that has a url.
	ForbidURLs bool
}

// Check says which of a policy's prometheus and resources gates is closed, and why. It is empty if none is.
// The words stay the same for as long as the causes do.
func (c *Checker) Check(ctx context.Context, cluster client.ObjectKey, policy *rebootv1.RebootPolicy) string {
	gates := policy.Spec.Gates
	if gates == nil {
		return ""
	}
	var (
		all    sync.WaitGroup
		mutex  sync.Mutex
		closed []string
	)
	note := func(kind, name string, cause error) {
		if cause == nil {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		closed = append(closed, fmt.Sprintf("The %s gate %s of RebootPolicy %s is closed, because %s",
			kind, prose.Text(name), policy.Name, prose.Text(cause.Error())))
	}
	for _, gate := range gates.Prometheus {
		all.Go(func() { note("prometheus", gate.Name, c.checkPrometheus(ctx, cluster, policy.Namespace, gate)) })
	}
	for _, gate := range gates.Resources {
		all.Go(func() { note("resources", gate.Name, c.checkResources(ctx, cluster, gate)) })
	}
	all.Wait()

	slices.Sort(closed)
	if more := len(closed) - maxCauses; more > 0 {
		closed = append(closed[:maxCauses], fmt.Sprintf("Its other closed gates number %d", more))
	}
	return strings.Join(closed, ". ")
}

// invalid is the cause for a gate that was stored without the webhook's consent.
func invalid(errs field.ErrorList) error {
	return fmt.Errorf("it is not valid: %w", errs[0])
}
