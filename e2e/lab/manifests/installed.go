package manifests

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Installed reads the Deployment and the webhook configurations of the provider with this label from a cluster.
func Installed(ctx context.Context, c client.Client, provider string) (*Set, error) {
	var (
		deployments appsv1.DeploymentList
		mutating    admissionv1.MutatingWebhookConfigurationList
		validating  admissionv1.ValidatingWebhookConfigurationList
	)
	labels := client.MatchingLabels{clusterv1.ProviderNameLabel: provider}
	if err := errors.Join(c.List(ctx, &deployments, labels), c.List(ctx, &mutating, labels), c.List(ctx, &validating, labels)); err != nil {
		return nil, err
	}
	if len(deployments.Items) != 1 {
		return nil, fmt.Errorf("%s has %d Deployments, not one: install it first", provider, len(deployments.Items))
	}
	set := &Set{Deployment: &deployments.Items[0]}
	for i := range mutating.Items {
		set.add(&mutating.Items[i])
	}
	for i := range validating.Items {
		set.add(&validating.Items[i])
	}
	return set, nil
}
