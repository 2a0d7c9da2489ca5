package target_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

const objects = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: List, items: [
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a}, spec: {controlPlaneRef: {name: a-cp}}},
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: b}},
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: going, deletionTimestamp: "2027-01-01T00:00:00Z"}},
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: pool}, spec: {clusterName: b}},
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: a-1}, spec: {clusterName: a}, status: {nodeRef: {name: worker}}},
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: b-1}, spec: {clusterName: b}, status: {nodeRef: {name: worker}}},
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: a-2}, spec: {clusterName: a}, status: {nodeRef: {name: kind-control-plane}}},
  {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: a-3}, spec: {clusterName: a}, status: {nodeRef: {name: cp.example.org}}}]}`

func resolve(line string, scope target.Scope) (string, error) {
	GinkgoHelper()
	set, err := manifest.Read([]manifest.File{{Name: "objects", Data: []byte("---\n" + objects)}}, "shop")
	Expect(err).NotTo(HaveOccurred())
	scope.Narrow(set)
	query, err := target.Grammar{
		Kinds: []target.Kind{target.Machine, target.Node, target.Pool, target.ControlPlane, target.Cluster},
		Bare:  []target.Kind{target.Machine, target.Node}, All: []target.Kind{target.Cluster},
	}.Parse(strings.Fields(line), true)
	Expect(err).NotTo(HaveOccurred())
	targets, err := query.Resolve(set, scope)
	var found []string
	for _, t := range targets {
		found = append(found, t.Kind.Word()+"/"+t.Name)
	}
	return strings.Join(found, " "), err
}

var _ = Describe("Arguments", func() {
	DescribeTable("name",
		func(line, want string) { Expect(resolve(line, target.Scope{})).To(Equal(want)) },
		Entry(nil, "A-1 machine/a-1 mp/pool", "machine/a-1 machinepool/pool"),
		Entry(nil, "Clusters.cluster.x-k8s.io b a", "cluster/b cluster/a"),
		Entry(nil, "controlplane/a kcp/a-cp", "controlplane/a-cp"),
		Entry("Nodes that look like kinds", "kind-control-plane cp.example.org", "machine/a-2 machine/a-3"),
		Entry("all that are not being deleted", "", "cluster/a cluster/b"),
		Entry("all of a kind", "machinepools", "machinepool/pool"),
	)

	It("take a Node's name only where it is unambiguous", func() {
		Expect(resolve("worker", target.Scope{})).Error().To(MatchError(ContainSubstring("Machine shop/a-1 (Cluster a), Machine shop/b-1 (Cluster b)")))
		Expect(resolve("worker", target.Scope{ClusterName: "b"})).To(Equal("machine/b-1"))
	})

	It("fail as a whole, and say what there is", func() {
		Expect(resolve("cluster/a cluster/c", target.Scope{Namespace: "shop"})).Error().To(MatchError(`there is no Cluster "c" in namespace shop: there are a, b, going`))
	})
})
