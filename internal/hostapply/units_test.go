package hostapply_test

import (
	"context"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const agent, containerd = "agent.service", "containerd.service"

func withAgent(unit string, more ...hostspec.File) hostspec.Bundle {
	return hostspec.Bundle{Files: append(more, file(layout.UnitDir+"/"+agent, unit)), Units: []hostspec.Unit{{Name: agent, Enabled: true}}}
}

var _ = Describe("Units", func() {
	var n *node
	var before map[string]string
	BeforeEach(func() {
		n = newNode()
		n.write("/usr/lib/systemd/system/old.service", service("/usr/bin/old"))
		before = n.snapshot()
	})

	It("are started, restarted only when asked, and gone when dropped", func() {
		unit := service("/usr/bin/agent /etc/agent.conf")
		Expect(n.apply(withAgent(unit), restart(agent))).To(be(hostspec.Applied))
		Expect(n.unit(agent)).To(Equal("active enabled"))
		Expect(n.apply(withAgent(unit, file("/etc/other", "")))).To(be(hostspec.Applied))
		Expect(n.Starts(agent)).To(Equal(1))
		Expect(n.apply(withAgent(unit, file("/etc/agent.conf", "")), restart(agent))).To(be(hostspec.Applied))
		Expect(n.Starts(agent)).To(Equal(2))
		Expect(n.apply(hostspec.Bundle{}, restart(agent))).To(be(hostspec.Applied))
		Expect(n.snapshot()).To(Equal(before))
	})

	It("of the host's own get their state back", func() {
		Expect(n.apply(hostspec.Bundle{Units: []hostspec.Unit{{Name: containerd}, {Name: "old.service", Enabled: true}}})).To(be(hostspec.Applied))
		Expect([]string{n.unit(containerd), n.unit("old.service")}).To(Equal([]string{"inactive disabled", "active enabled"}))
		Expect(n.apply(hostspec.Bundle{})).To(be(hostspec.Applied))
		Expect(n.snapshot()).To(Equal(before))
	})

	It("that have been uninstalled can still be dropped", func(ctx SpecContext) {
		Expect(n.apply(hostspec.Bundle{Units: []hostspec.Unit{{Name: containerd}}})).To(be(hostspec.Applied))
		Expect(os.Remove(n.path("/usr/lib/systemd/system/" + containerd))).To(Succeed())
		Expect(n.Reload(ctx)).To(Succeed())
		Expect(n.apply(hostspec.Bundle{})).To(be(hostspec.Applied))
	})

	It("that do not run are not started by a restart", func() {
		Expect(n.apply(files(file("/etc/a", "")), restart("old.service", "none.service", "getty@.service", containerd))).To(be(hostspec.Applied))
		Expect([]int{n.Starts("old.service"), n.Starts(containerd)}).To(Equal([]int{0, 2}))
	})

	It("stop when their only file goes, but not when the distribution's comes back", func(ctx SpecContext) {
		Expect(n.apply(files(file(layout.UnitDir+"/"+agent, service("/bin/agent")), file(layout.UnitDir+"/"+containerd, service("/bin/other"))),
			restart(agent, containerd))).To(be(hostspec.Applied))
		Expect(n.Enable(ctx, agent)).To(Succeed())
		Expect(n.Start(ctx, agent)).To(Succeed())
		Expect(n.apply(hostspec.Bundle{}, restart(agent, containerd))).To(be(hostspec.Applied))
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.Starts(containerd)).To(Equal(3))
	})

	It("are enabled afresh when their file changes", func() {
		Expect(n.apply(withAgent(service("/bin/agent")))).To(be(hostspec.Applied))
		Expect(n.apply(withAgent(strings.ReplaceAll(service("/bin/agent"), "multi-user", "node")), restart(agent))).To(be(hostspec.Applied))
		Expect(n.snapshot()).To(And(HaveKey(layout.UnitDir+"/node.target.wants/"+agent), Not(HaveKey(layout.UnitDir+"/multi-user.target.wants/"+agent))))
	})

	It("may do their work and end, and do it again with the old files", func() {
		const oneshot = "[Service]\nType=oneshot\nExecStart=/bin/set /etc/value\n"
		Expect(n.apply(withAgent(oneshot, file("/etc/value", "1")))).To(And(be(hostspec.Applied), HaveField("Drift", BeEmpty())))
		Expect(n.apply(withAgent(oneshot, file("/etc/value", simhost.Poison)), restart(agent))).To(be(hostspec.RolledBack, agent))
		Expect(n.Starts(agent)).To(Equal(3))
	})

	It("show drift, which a repair mends", func(ctx SpecContext) {
		bundle := withAgent(service("/bin/agent"))
		Expect(n.apply(bundle)).To(be(hostspec.Applied))
		for _, spoil := range []func(context.Context, string) error{n.Stop, n.Disable} {
			Expect(spoil(ctx, agent)).To(Succeed())
			Expect(n.drift()).To(ConsistOf("unit:" + agent))
			Expect(n.apply(bundle, repair("unit:"+agent))).To(And(be(hostspec.Applied), HaveField("Drift", BeEmpty())))
		}
	})

	DescribeTable("that cannot be had are refused", func(unit hostspec.Unit, phrase string) {
		Expect(os.Symlink("/dev/null", n.path(layout.UnitDir+"/masked.service"))).To(Succeed())
		Expect(n.apply(hostspec.Bundle{Units: []hostspec.Unit{unit}})).To(be(hostspec.Refused, phrase))
	},
		Entry("a missing one", hostspec.Unit{Name: "none.service", Enabled: true}, "has no unit none.service"),
		Entry("a masked one", hostspec.Unit{Name: "masked.service", Enabled: true}, "is masked"),
		Entry("a stopped kubelet", hostspec.Unit{Name: kubelet}, "may not be stopped"),
		Entry("the timer", hostspec.Unit{Name: layout.GuardTimer}, "no unit that a profile may"),
	)
})

var _ = Describe("The kubelet", func() {
	var n *node
	BeforeEach(func() { n = newNode() })
	args := func(list ...string) hostspec.Bundle { return hostspec.Bundle{KubeletArgs: list} }
	reconfigure := func(file, content string) {
		n.write(file, content)
		Expect(n.Boot("boot-2")).To(Succeed())
	}

	It("gets each fragment over its own configuration, which comes back byte for byte", func() {
		before := n.snapshot()
		Expect(n.apply(config(`{"maxPods":200,"clusterDNS":["10.0.0.1"]}`))).To(be(hostspec.Applied))
		Expect(n.Kubelet().MaxPods).To(Equal(200))
		Expect(n.apply(config(`{"healthzPort":10300}`))).To(be(hostspec.Applied))
		Expect(n.Kubelet().MaxPods).To(Equal(110))
		Expect(n.read(simhost.KubeletConfig)).To(ContainSubstring("10.96.0.10"))
		Expect(n.apply(config(`{"healthzPort":0,"providerID":"` + simhost.Deaf + `"}`))).To(be(hostspec.Applied))
		Expect(n.apply(hostspec.Bundle{})).To(be(hostspec.Applied))
		Expect(n.snapshot()).To(Equal(before))
	})

	It("keeps what others have since written to its configuration", func() {
		bundle := config(`{"maxPods":200}`)
		Expect(n.apply(bundle)).To(be(hostspec.Applied))
		n.write(simhost.KubeletConfig, n.read(simhost.KubeletConfig)+"swap: edited\n")
		Expect(n.drift()).To(BeEmpty())
		Expect(n.apply(config(`{"podPidsLimit":9}`))).To(be(hostspec.Applied))
		Expect(n.read(simhost.KubeletConfig)).To(And(ContainSubstring("swap: edited"), Not(ContainSubstring("maxPods"))))

		By("an upgrade that writes the file afresh")
		Expect(n.apply(bundle)).To(be(hostspec.Applied))
		const upgraded = "kind:   KubeletConfiguration\nmaxPods: 50\n"
		n.write(simhost.KubeletConfig, upgraded)
		Expect(n.drift()).To(ConsistOf(hostspec.ConfigKey))
		Expect(n.apply(bundle, repair(hostspec.ConfigKey+"maxPods"))).To(And(be(hostspec.Applied), HaveField("Drift", BeEmpty())))
		Expect(n.apply(hostspec.Bundle{})).To(be(hostspec.Applied))
		Expect(n.read(simhost.KubeletConfig)).To(Equal(upgraded))
	})

	It("gets extra arguments as they are, after its own, whose variables go on working", func() {
		own, odd := n.Kubelet().Args, `--x=50% $HOME ${A} $$ %H "q" 'r' \n ;`+"\n\t\\"
		Expect(n.apply(args("--max-pods=7", odd))).To(be(hostspec.Applied))
		Expect(n.Kubelet().Args).To(Equal(append(own[:len(own):len(own)], "--max-pods=7", odd)))
		reconfigure("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--v=2\n")
		Expect(n.apply(args("--max-pods=8"))).To(be(hostspec.Applied))
		Expect(n.Kubelet().Args).To(Equal(append(own[:len(own):len(own)], "--v=2", "--max-pods=8")))
	})

	It("follows a change of its own command", func() {
		const dropIn = layout.UnitDir + "/kubelet.service.d/20-own.conf"
		own := n.Kubelet().Args
		bundle := args("--v=2")
		Expect(n.apply(bundle)).To(be(hostspec.Applied))

		By("the bundle")
		with := bundle
		with.Files = []hostspec.File{file(dropIn, "[Service]\nExecStart=\nExecStart=/opt/kubelet \\\n  --a=%H\n")}
		Expect(n.apply(with, restart(kubelet))).To(And(be(hostspec.Applied), HaveField("Drift", BeEmpty())))
		Expect(n.Kubelet().Args).To(Equal([]string{"--a=node", "--v=2"}))
		Expect(n.apply(bundle, restart(kubelet))).To(be(hostspec.Applied))
		Expect(n.Kubelet().Args).To(Equal(append(own, "--v=2")))

		By("someone else")
		reconfigure(dropIn, "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet --config="+simhost.KubeletConfig+"\n")
		Expect(n.drift()).To(ConsistOf(hostspec.ArgKey))
		Expect(n.apply(bundle, repair(hostspec.ArgKey))).To(be(hostspec.Applied))
		Expect(n.Kubelet().Args).To(Equal([]string{"--config=" + simhost.KubeletConfig, "--v=2"}))
	})

	DescribeTable("refuses what would have no effect", func(bundle hostspec.Bundle, file, content, phrase string) {
		n.write("/etc/kubelet.d/a/10.conf", "maxPods: 30\n")
		reconfigure(file, content)
		before := n.snapshot()
		Expect(n.apply(bundle)).To(be(hostspec.Refused, phrase))
		Expect(n.snapshot()).To(Equal(before))
	},
		Entry("under a flag", config(`{"maxPods":200}`), "/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--max-pods=30",
			"--max-pods overrides kubelet.config.maxPods; set max-pods in kubelet.extraArgs"),
		Entry("under --config-dir", config(`{"maxPods":200}`), "/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--config-dir=/etc/kubelet.d",
			"/etc/kubelet.d/a/10.conf overrides kubelet.config.maxPods"),
		Entry("with no --config", config(`{"maxPods":200}`), "/etc/default/kubelet", "KUBELET_CONFIG_ARGS=--v=1", "without --config"),
		Entry("beside a list that the kubelet would join it to", args("--cluster-dns=10.0.0.11"), "/etc/default/kubelet",
			"KUBELET_EXTRA_ARGS=--cluster-dns=10.0.0.10", "not override it"),
		Entry("under a later drop-in", args("--v=2"), layout.UnitDir+"/kubelet.service.d/zzzzz.conf",
			"[Service]\nExecStart=\nExecStart=/usr/bin/kubelet\n", "zzzzz.conf sets ExecStart"),
	)

	It("takes a field in place of the last bundle's flag", func() {
		Expect(n.apply(args("--max-pods=7"))).To(be(hostspec.Applied))
		Expect(n.apply(config(`{"maxPods":200}`))).To(be(hostspec.Applied))
		Expect(n.Kubelet().MaxPods).To(Equal(200))
	})
})
