package lab

import (
	"context"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

// startMetal3 installs and starts the stand-in for Metal3 when it is first needed. Until then, the add-on runs
// as it does for most people, without those kinds.
func (l *Lab) startMetal3(ctx context.Context) error {
	l.metal3.once.Do(func() {
		kinds := manifests.Set{CRDs: provider.Metal3CRDs()}
		if l.metal3.err = kinds.Install(ctx, l.Management.Client); l.metal3.err == nil {
			l.metal3.err = l.keepProvider(provider.StartMetal3(l.background, l.Management.Config, hardware{l}))
		}
	})
	return l.metal3.err
}

func (c *Cluster) hasMetal3() bool {
	for _, workers := range c.groups() {
		if workers.Metal3 {
			return true
		}
	}
	return false
}
