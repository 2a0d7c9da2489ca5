package target_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"w1 w2", "md/md-0", "MachineDeployments.cluster.x-k8s.io md-0", "kind-control-plane", "cluster", "ns/md/a", "md/", prosetest.Hostile(40)} {
		f.Add(seed, false)
	}
	kinds := []target.Kind{target.Machine, target.Deployment, target.ControlPlane, target.Cluster}
	grammar := target.Grammar{Kinds: kinds, Bare: kinds[:1], All: kinds[3:]}
	f.Fuzz(func(t *testing.T, line string, all bool) {
		g := NewWithT(t)
		query, err := grammar.Parse(strings.Split(line, " "), all)
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(4*len(line) + 256))
			return
		}
		g.Expect(query.Kinds()).To(HaveEach(BeElementOf(kinds)))
		if !all {
			g.Expect(query).To(HaveEach(HaveField("Name", Not(BeEmpty()))), "nothing but --all means all")
		}
		g.Expect(grammar.Parse(strings.Split(strings.ToLower(line)+"\r", " "), all)).To(Equal(query))
	})
}
