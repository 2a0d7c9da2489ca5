package main_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The commands for a live cluster", func() {
	DescribeTable("refuse bad input before they connect",
		func(line, cause string) { Expect(run("", strings.Fields(line)...)).To(refused(cause)) },
		Entry(nil, "status", "no kubeconfig names a cluster"),
		Entry(nil, "request w1", "no kubeconfig names a cluster"),
		Entry(nil, "history --kubeconfig absent", "absent: no such file"),
		Entry(nil, "status --context absent", `"absent" does not exist`),
		Entry(nil, "status --cluster prod", "--cluster-name a Cluster"),
		Entry(nil, "status -o xml", "table, wide, json and yaml"),
		Entry(nil, "request", "--all for the whole namespace"),
		Entry(nil, "request md", "name what is meant"),
		Entry(nil, "request shop/w1", "a namespace goes after -n"),
		Entry(nil, "request md/", "has no name"),
		Entry(nil, "request w1 --all", "exclude each other"),
		Entry(nil, "request w1 -A", "takes no name"),
		Entry(nil, "request -A", "write `request clusters -A`"),
		Entry(nil, "cancel cluster prod -A", "takes no name"),
		Entry(nil, "why w1 -A", "no kubeconfig names a cluster"),
		Entry(nil, "request --all --namespace=", "--namespace is empty"),
		Entry(nil, "request clusters -A --context=", "--context is empty"),
		Entry(nil, "release -A --reason=", "--reason is empty"),
		Entry(nil, "request clusters -A -n shop", "none of the others"),
		Entry(nil, "request clusters -A --cluster-name=", "--cluster-name is empty"),
		Entry(nil, "request clusters -A --cluster-selector=", "it is empty"),
		Entry(nil, "request clusters -A --until-kernel=", "--until-kernel is empty"),
		Entry(nil, "request w1 --override Quorum", `--override is "Quorum"`),
		Entry(nil, "request w1 --method Magic", "Kexec"),
		Entry(nil, "request md/a --soak 1h", "add --canary"),
		Entry(nil, "request w1 --wait --timeout 30", "no unit"),
		Entry(nil, "request w1 --timeout 1h", "bounds --wait"),
		Entry(nil, "request w1 --wait --dry-run", "nothing to --wait for"),
		Entry(nil, "request w1 --dry-run server", "--dry-run=server"),
		Entry(nil, "pause machine/w1", "use rollingreboot"),
		Entry(nil, "why w1 w2", "name one Machine"),
		Entry(nil, "cleanup -A --yes", "no kubeconfig names a cluster"),
		Entry(nil, "cleanup w1 --yes", `"w1"`),
		Entry(nil, "cleanup --yes --namespace=", "--namespace is empty"),
		Entry(nil, "cleanup --yes --dry-run", "none of the others"),
		Entry(nil, "cleanup --hook-timeout 30", "no unit"),
		Entry(nil, "plan --canary 1", "add --if-requested"),
	)

	It("narrow by each selector that is given", func() {
		const machines = `---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: both, labels: {a: x, b: x}}, spec: {clusterName: c}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: second, labels: {b: x}}, spec: {clusterName: c}}`
		Expect(run(machines, "plan", "-f", "-", "-l", "a=x", "-l", "b=x")).To(printed(And(ContainSubstring("both"), Not(ContainSubstring("second")))))
	})

	It("complete flag values and kinds, also for kubectl", func() {
		Expect(run("", "completion", "bash")).To(printed(ContainSubstring("__start_clusterctl-reboot")))
		Expect(run("", "__complete", "request", "--override", "Window,F")).To(printed(Equal("Window,Freeze\n:4\n")))
		completer := filepath.Join(GinkgoT().TempDir(), "kubectl_complete-reboot")
		Expect(os.Symlink(binary, completer)).To(Succeed())
		Expect(runAs(completer, "", "hold", "c")).To(printed(Equal("cluster/\ncontrolplane/\n:6\n")))
	})
})
