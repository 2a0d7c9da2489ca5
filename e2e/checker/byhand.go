package checker

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// handiwork is a write that a test made itself: one version of an object, or its removal.
type handiwork struct {
	uid             types.UID
	resourceVersion string
}

// ByHand returns a client whose writes the checker takes for a person's.
//
// A watch does not show who made a change. So a test that, in mid-reboot, lifts its own cordon or shield, removes
// a pod or a Machine, or marks a Machine unhealthy does it through this client, or the product is blamed. So does
// one that deletes a person's record. Nothing else is excused: a start, a cordon in our name or an order to
// reboot is judged whoever wrote it.
func (c *Checker) ByHand(inner client.WithWatch) client.WithWatch {
	return interceptor.NewClient(inner, interceptor.Funcs{
		Update: func(ctx context.Context, inner client.WithWatch, o client.Object, opts ...client.UpdateOption) error {
			return c.wrote(o, inner.Update(ctx, o, opts...))
		},
		Patch: func(ctx context.Context, inner client.WithWatch, o client.Object, p client.Patch, opts ...client.PatchOption) error {
			return c.wrote(o, inner.Patch(ctx, o, p, opts...))
		},
		SubResourceUpdate: func(ctx context.Context, inner client.Client, sub string, o client.Object, opts ...client.SubResourceUpdateOption) error {
			return c.wrote(o, inner.SubResource(sub).Update(ctx, o, opts...))
		},
		SubResourcePatch: func(ctx context.Context, inner client.Client, sub string, o client.Object, p client.Patch, opts ...client.SubResourcePatchOption) error {
			return c.wrote(o, inner.SubResource(sub).Patch(ctx, o, p, opts...))
		},
		Delete: func(ctx context.Context, inner client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
			c.removing(ctx, inner, o)
			return inner.Delete(ctx, o, opts...)
		},
		SubResourceCreate: func(ctx context.Context, inner client.Client, sub string, o, body client.Object, opts ...client.SubResourceCreateOption) error {
			c.removing(ctx, inner, o)
			return inner.SubResource(sub).Create(ctx, o, body, opts...)
		},
	})
}

func (c *Checker) wrote(o client.Object, err error) error {
	if err == nil {
		c.excuse(handiwork{uid: o.GetUID(), resourceVersion: o.GetResourceVersion()})
	}
	return err
}

// removing reads the object, since the caller may know only its name.
func (c *Checker) removing(ctx context.Context, reader client.Reader, o client.Object) {
	if stored, ok := o.DeepCopyObject().(client.Object); ok && reader.Get(ctx, client.ObjectKeyFromObject(o), stored) == nil {
		c.excuse(handiwork{uid: stored.GetUID()})
	}
}

func (c *Checker) excuse(h handiwork) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.byHand[h] = true
}

func (j *judge) wroteByHand(o client.Object) bool {
	return j.byHand[handiwork{uid: o.GetUID(), resourceVersion: o.GetResourceVersion()}]
}

func (j *judge) removedByHand(o client.Object) bool {
	return j.byHand[handiwork{uid: o.GetUID()}]
}
