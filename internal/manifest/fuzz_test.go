package manifest_test

import (
	"crypto/rand"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func FuzzRead(f *testing.F) {
	const machine = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Machine\nmetadata:\n  name: w1\n  labels: {a: yes}\nspec:\n  clusterName: demo\n"
	for _, seed := range []string{
		machine + "---\napiVersion: reboot.cluster.x-k8s.io/v1alpha1\nkind: RebootPolicy\nmetadata: {name: p}\nspec: {windows: [Mon], maxUnavailable: 25%}\n",
		`{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}}, {"kind": "List", "items": [null]}]}`,
		"apiVersion: reboot.cluster.x-k8s.io/v1alpha1\nkind: HostProfile\nmetadata: {name: p}\nspec: {kubelet: {taints: ['a:NoSchedule']}}\n",
		"apiVersion: reboot.cluster.x-k8s.io/v1alpha1\nkind: RollingReboot\nmetadata: {generateName: p}\nspec: {target: {kind: md, name: a}}\n",
		"apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: kured}\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: a}\n",
		"```yaml\n" + machine + "```\n", "a: &a [*a]", "a: &a [1, 1]\nb: &b [*a, *a]\n<<: *b", "---\n---\n", "\xff\xfek\x00", prosetest.Hostile(100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		set, err := read(text)
		if err != nil || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) || text == "" {
			return
		}
		for _, variant := range []string{strings.ReplaceAll(text, "\n", "\r\n"), "\ufeff" + text} {
			again, err := read(variant)
			g.Expect(err).NotTo(HaveOccurred(), "%q", variant)
			g.Expect(again).To(Equal(set), "%q", variant)
		}
	})
}

var _ = Describe("An input", func() {
	It("may nest lists 8 deep, and no deeper", func() {
		nested := func(depth int) string {
			return strings.Repeat("[", depth) + `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}}` + strings.Repeat("]", depth)
		}
		Expect(read(nested(8))).To(HaveField("Nodes", HaveLen(1)))
		Expect(read(nested(9))).Error().To(MatchError(ContainSubstring("nested too deeply")))
	})

	It("is read up to its limit, and no further", func() {
		Expect(manifest.ReadUpTo("a.yaml", strings.NewReader(strings.Repeat(" ", 1<<20)), 1)).To(HaveField("Data", HaveLen(1<<20)))
		Expect(manifest.ReadUpTo("a.yaml", rand.Reader, 1)).Error().To(MatchError(ContainSubstring("a.yaml is larger than 1 MiB: export fewer")))
	})
})
