package lab

import (
	"context"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
)

// spare is a running API server that no cluster has.
type spare struct {
	plane    *kube.ControlPlane
	pristine kube.Snapshot
}

// mayReuse reports whether a cluster with this spec can take another's API server, and pass its own on.
func (l *Lab) mayReuse(s ClusterSpec) bool {
	usual := len(s.ExtraSANs) == 0 && s.PodTunnel == "" && s.PodSecurity == "" && s.NodeGracePeriod == 0
	return l.options.ReuseAPIServers && !l.options.Audit && usual && !s.SelfManaged && !s.Tapped && !s.Bare
}

// takeSpare gives nil if the cluster needs a control plane of its own. The caller holds the lab's lock.
func (c *Cluster) takeSpare() *kube.ControlPlane {
	taken := c.lab.spare
	if !c.reusable || taken == nil {
		return nil
	}
	c.lab.spare, c.pristine = nil, taken.pristine
	return taken.plane
}

// makePristine notes what a new API server has, or takes from a spare what was written late to its last cluster.
func (c *Cluster) makePristine(ctx context.Context) (err error) {
	if c.pristine != nil {
		return c.plane.Restore(ctx, c.pristine)
	}
	if c.reusable {
		c.pristine, err = c.plane.Snapshot(ctx)
	}
	return err
}

// passOn halts the cluster but for its API server, which it empties. That also revokes the managers' credentials.
// The lab keeps one spare, since even an idle one costs memory and processor time.
func (c *Cluster) passOn(ctx context.Context) (passed bool) {
	if !c.reusable || c.pristine == nil || !c.plane.Serving() {
		return false
	}
	c.fleet.Stop()
	c.plane.StopControllers()
	if c.plane.Restore(ctx, c.pristine) != nil {
		return false
	}
	l := c.lab
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare != nil {
		return false
	}
	l.spare = &spare{plane: c.plane, pristine: c.pristine}
	return true
}
