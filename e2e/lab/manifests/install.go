package manifests

import (
	"context"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Install creates all but the webhook configurations and the Deployment, and waits until the kinds are served.
func (s *Set) Install(ctx context.Context, c client.Client) error {
	objects := make([]client.Object, 0, len(s.CRDs)+len(s.Others))
	for _, crd := range s.CRDs {
		objects = append(objects, crd)
	}
	for _, object := range append(objects, s.Others...) {
		if err := c.Create(ctx, object); err != nil {
			return fmt.Errorf("installing %s: %w", object.GetName(), err)
		}
	}
	for _, crd := range s.CRDs {
		kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
			_, err := c.RESTMapper().RESTMapping(kind, crd.Spec.Versions[0].Name)
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting until %s is served: %w", crd.Name, err)
		}
	}
	return nil
}

// PointWebhooks creates or updates the webhook configurations, as shipped but for where they are sent.
func (s *Set) PointWebhooks(ctx context.Context, c client.Client, address string, authority []byte) error {
	local := func(shipped admissionv1.WebhookClientConfig) admissionv1.WebhookClientConfig {
		if shipped.Service == nil {
			return shipped // It was read from a cluster in which it had been pointed already.
		}
		return admissionv1.WebhookClientConfig{URL: new("https://" + address + ptr.Deref(shipped.Service.Path, "")), CABundle: authority}
	}
	var objects []client.Object
	for _, shipped := range s.Mutating {
		configuration := shipped.DeepCopy()
		for i := range configuration.Webhooks {
			configuration.Webhooks[i].ClientConfig = local(shipped.Webhooks[i].ClientConfig)
		}
		objects = append(objects, configuration)
	}
	for _, shipped := range s.Validating {
		configuration := shipped.DeepCopy()
		for i := range configuration.Webhooks {
			configuration.Webhooks[i].ClientConfig = local(shipped.Webhooks[i].ClientConfig)
		}
		objects = append(objects, configuration)
	}
	for _, object := range objects {
		if err := put(ctx, c, object); err != nil {
			return fmt.Errorf("installing %s: %w", object.GetName(), err)
		}
	}
	return nil
}

func put(ctx context.Context, c client.Client, object client.Object) error {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	existing := &metav1.PartialObjectMetadata{}
	existing.SetGroupVersionKind(kind)
	if err := c.Get(ctx, client.ObjectKeyFromObject(object), existing); client.IgnoreNotFound(err) != nil {
		return err
	} else if err != nil {
		return c.Create(ctx, object)
	}
	object.SetResourceVersion(existing.GetResourceVersion())
	return c.Update(ctx, object)
}
