package checker

import (
	"context"
	"slices"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// afterMove puts all that the second management cluster stores after all that the first has.
const afterMove uint64 = 1 << 40

// FollowMove also watches the management cluster that the Cluster is about to be moved to or restored in, so that
// one history runs through both. Each object is the first cluster's until it appears in the second, and no deletion
// in the first counts from now on. So the product is still held to a policy that fails to arrive.
//
// It may be called once, and not at the same time as Finish or Stop.
func (c *Checker) FollowMove(ctx context.Context, target *rest.Config) error {
	first := slices.Clone(c.feeds)
	reader, err := client.NewWithWatch(target, client.Options{Scheme: first[0].client.Scheme()})
	if err != nil {
		return err
	}
	c.mutex.Lock()
	c.moving = true
	c.mutex.Unlock()
	for _, f := range first {
		if f.server == management && !f.optional {
			f.followOn(source{client: reader, server: management, namespace: f.namespace, epoch: afterMove})
		}
	}

	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopFirst := c.stop
	c.stop = func() {
		stop()
		stopFirst()
	}
	for _, f := range c.feeds[len(first):] {
		c.running.Go(func() { f.run(watching) })
	}
	return c.catchUp(ctx)
}

// leftBehind reports whether a version is of a copy that no longer matters. last is the object's latest revision.
func (c *Checker) leftBehind(from source, o client.Object, gone bool, last uint64) bool {
	return c.moving && from.server == management && from.epoch != afterMove &&
		(last >= afterMove || gone || o.GetDeletionTimestamp() != nil || has(o.GetAnnotations(), deleteForMove))
}
