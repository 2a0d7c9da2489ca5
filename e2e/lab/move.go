package lab

import (
	"context"
	"fmt"
)

// HandOver gives the cluster's machines to another lab's provider, before its objects are moved or restored there.
// The cluster's methods then go to that lab. Its own programs run on as they are, with their data in the first lab's
// etcd, so that lab must last. clearSource is Remove for the objects that the first lab still has.
func (c *Cluster) HandOver(target *Lab) (clearSource func(context.Context) error, err error) {
	if c.spec.SelfManaged || c.hasMetal3() {
		return nil, fmt.Errorf("handing over the cluster %s: the lab cannot move one that manages itself or has Metal3 hosts", c.Key())
	}
	if err := target.receive(c); err != nil {
		return nil, err
	}
	_, shared := c.lab.forget(c)
	source, wholeNamespace := c.management, c.ownsNamespace && !shared
	c.lab, c.management, c.reusable = target, target.Management.Client, false
	return func(ctx context.Context) error { return c.removeObjects(ctx, source, wholeNamespace) }, nil
}

func (l *Lab) receive(c *Cluster) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clusters[c.Key()] != nil {
		return fmt.Errorf("handing over the cluster %s: the other lab has one of that name", c.Key())
	}
	l.clusters[c.Key()] = c
	return nil
}
