package hostapply_test

import (
	"context"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

func kubeletThat(trait string) hostspec.Bundle { return config(`{"providerID":"` + trait + `"}`) }

// slowBoot is a host whose kubelet waits for its start until some uptime.
type slowBoot struct {
	*simhost.Host
	until time.Duration
}

func (s slowBoot) SystemState(ctx context.Context) (string, error) {
	if s.Uptime() < s.until {
		return "starting", nil
	}
	return s.Host.SystemState(ctx)
}

func (s slowBoot) Unit(ctx context.Context, name string) (hostapply.Unit, error) {
	if name == kubelet && s.Uptime() < s.until {
		return hostapply.Unit{LoadState: "loaded", ActiveState: "inactive", Busy: true}, nil
	}
	return s.Host.Unit(ctx, name)
}

var _ = Describe("A roll-back", func() {
	DescribeTable("brings back the last bundle", func(bad hostspec.Bundle, phrase string) {
		n := newNode()
		Expect(n.apply(withAgent(service("/bin/agent")))).To(be(hostspec.Applied))
		before, had := n.snapshot(), n.has
		Expect(n.apply(bad, restart(agent))).To(And(be(hostspec.RolledBack, phrase), HaveField("Checksum", had), HaveField("RebootNeeded", false)))
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.stateFiles()).To(ConsistOf("journal.json"))
	},
		Entry("from a kubelet at its start limit", kubeletThat(simhost.Poison), "kubelet.service does not stay active"),
		Entry("from a kubelet that looks well between crashes", kubeletThat(simhost.Flap), "kubelet.service keeps restarting"),
		Entry("from a kubelet that does not answer", kubeletThat(simhost.Deaf), "health check at 127.0.0.1:10248 fails"),
		Entry("from a unit that fails", withAgent(service("/bin/false")), "agent.service does not stay active"),
	)

	It("is Broken if the old state fails too", func() {
		n := newNode(simhost.Options{Fails: func(unit string) bool { return unit == kubelet }})
		own := n.read(simhost.KubeletConfig)
		Expect(n.apply(config(`{"maxPods":200}`))).To(be(hostspec.Broken, "the old state fails too"))
		Expect(n.read(simhost.KubeletConfig)).To(Equal(own))
	})

	It("that cannot put a file back is Broken, and the timer goes on trying", func(ctx SpecContext) {
		var n *node
		n = newNode(simhost.Options{OnStart: func(unit string) {
			if unit == kubelet && !n.Kubelet().Running {
				Expect(os.Remove(n.path("/etc/a"))).To(Succeed())
				n.write("/etc/a/obstacle", "")
			}
		}})
		n.write("/etc/a", "own")
		before, bad := n.snapshot(), kubeletThat(simhost.Poison)
		bad.Files = []hostspec.File{file("/etc/a", "new")}
		broken := n.apply(bad)
		Expect(broken).To(be(hostspec.Broken, "not all back", "/etc/a"))
		Expect(n.Kubelet().Running).To(BeTrue())
		Expect(n.apply(config(`{"maxPods":1}`))).To(be(hostspec.NotApplied, "not rolled back yet"))

		Expect(os.RemoveAll(n.path("/etc/a"))).To(Succeed())
		n.Tick(ctx)
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.run(hostspec.Settle, "update-1")).To(Equal(broken))
	})

	It("is not begun by the timer, nor by another pod, while the helper lives", func(ctx SpecContext) {
		var n *node
		var during []string
		n = newNode(simhost.Options{OnStart: func(unit string) {
			if unit == kubelet {
				Expect(n.Armed()).To(BeTrue())
				during = append(during, n.Tick(ctx), n.run(hostspec.Settle, n.last()).Message, n.run(hostspec.Probe, "").Message)
			}
		}})
		Expect(n.apply(config(`{"maxPods":200}`))).To(be(hostspec.Applied))
		Expect(during).To(HaveExactElements("", ContainSubstring("another helper"), ContainSubstring("under way")))
	})

	It("is left to the next boot by a shutdown", func(ctx SpecContext) {
		var n *node
		n = newNode(simhost.Options{OnStart: func(unit string) {
			if boot, _ := n.BootID(); unit == kubelet && boot == "boot-1\n" {
				Expect(n.SetSystemState("stopping")).To(Succeed())
				Expect(n.Stop(ctx, kubelet)).To(Succeed())
			}
		}})
		Expect(n.apply(config(`{"maxPods":200}`))).To(be(hostspec.Unknown, "shutting down"))
		Expect(n.Tick(ctx)).To(ContainSubstring("shutting down"))
		Expect(n.Boot("boot-2")).To(Succeed())
		Expect(n.Tick(ctx)).To(Equal("update update-1: Applied"))
		Expect(n.Kubelet().MaxPods).To(Equal(200))
	})
})

var _ = Describe("A staged order", func() {
	var n *node
	var before map[string]string
	good := withAgent(service("/bin/agent"))
	good.KubeletConfig = config(`{"maxPods":200}`).KubeletConfig
	BeforeEach(func() {
		n = newNode()
		before = n.snapshot()
	})

	It("starts nothing, and is committed by the timer in the next boot", func(ctx SpecContext) {
		Expect(n.apply(good, stage)).To(Equal(hostspec.Report{Outcome: hostspec.Staged}))
		Expect(n.Tick(ctx)).To(BeEmpty())
		Expect(n.run(hostspec.Settle, n.last())).To(be(hostspec.Staged))
		Expect([]int{n.Starts(kubelet), n.Starts(agent)}).To(Equal([]int{1, 0}))

		Expect(n.Boot("boot-2")).To(Succeed())
		n.Tick(ctx)
		Expect(n.Armed()).To(BeFalse())
		Expect(n.stateFiles()).To(ConsistOf("journal.json", "kept"))
		Expect(n.run(hostspec.Discard, n.last())).To(be(hostspec.Applied))
		Expect([]int{n.Starts(kubelet), n.Starts(agent), n.Kubelet().MaxPods}).To(Equal([]int{2, 1, 200}))
	})

	It("is rolled back by the timer, which asks for a reboot", func(ctx SpecContext) {
		Expect(n.apply(kubeletThat(simhost.Poison), stage)).To(be(hostspec.Staged))
		Expect(n.Boot("boot-2")).To(Succeed())
		n.write("/run/reboot-required.pkgs", "libc6\n")
		Expect(n.Tick(ctx)).To(ContainSubstring("RolledBack"))
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.path("/run/reboot-required")).To(BeARegularFile())
		Expect(n.read("/run/reboot-required.pkgs")).To(Equal("libc6\ncapi-reboot-roll-back\n"))
		Expect(n.run(hostspec.Confirm, n.last())).To(And(be(hostspec.RolledBack), HaveField("RebootNeeded", true)))
		Expect(n.Boot("boot-3")).To(Succeed())
		Expect(n.run(hostspec.Confirm, n.last())).To(And(be(hostspec.RolledBack), HaveField("RebootNeeded", false)))
	})

	DescribeTable("waits for a boot", func(takes time.Duration, outcome hostspec.Outcome) {
		Expect(n.apply(good, stage)).To(be(hostspec.Staged))
		Expect(n.Boot("boot-2")).To(Succeed())
		n.tickAs(context.Background(), slowBoot{n.Host, takes})
		Expect(n.run(hostspec.Confirm, n.last())).To(be(outcome))
	},
		Entry("that is slow", 25*time.Minute, hostspec.Applied),
		Entry("but not for good", 24*time.Hour, hostspec.Broken),
	)

	It("does not expect a unit after the boot that ran only by hand", func(ctx SpecContext) {
		n.write("/usr/lib/systemd/system/old.service", service("/usr/bin/old"))
		Expect(n.Start(ctx, "old.service")).To(Succeed())
		Expect(n.apply(good, stage, restart("old.service"))).To(be(hostspec.Staged))
		Expect(n.Boot("boot-2")).To(Succeed())
		Expect(n.run(hostspec.Confirm, n.last())).To(be(hostspec.Applied))
	})

	It("restarts the units if the reboot was only simulated", func() {
		Expect(n.apply(good, stage)).To(be(hostspec.Staged))
		Expect(n.run(hostspec.Confirm, n.last())).To(be(hostspec.Applied))
		Expect(n.Kubelet().MaxPods).To(Equal(200))
	})

	It("is discarded with no restart, also by a later order", func() {
		Expect(n.apply(good, stage)).To(be(hostspec.Staged))
		Expect(n.run(hostspec.Discard, n.last())).To(be(hostspec.NotApplied, "called off"))
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.apply(good, stage)).To(be(hostspec.Staged))
		Expect(n.apply(hostspec.Bundle{})).To(be(hostspec.Applied))
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.Starts(kubelet)).To(Equal(1))
	})

	It("is rolled back if the kubelet restarts with it before the reboot, and fails", func(ctx SpecContext) {
		Expect(n.apply(kubeletThat(simhost.Poison), stage)).To(be(hostspec.Staged))
		Expect(n.Restart(ctx, kubelet)).To(Succeed())
		Expect(n.Tick(ctx)).To(ContainSubstring("RolledBack: the kubelet restarted before the reboot"))
		Expect(n.snapshot()).To(Equal(before))
	})
})

var _ = Describe("The journal of format 1", func() {
	It("is written as ever, and can be taken up", func() {
		golden, err := os.ReadFile("testdata/journal-v1.json")
		Expect(err).NotTo(HaveOccurred())
		n := seededNode(GinkgoT().TempDir())
		before := n.snapshot()
		Expect(n.apply(secondBundle(""), changed, stage)).To(be(hostspec.Staged))
		Expect(n.read(layout.StateDir + "/journal.json")).To(MatchJSON(golden))

		n.write(layout.StateDir+"/journal.json", string(golden))
		Expect(n.run(hostspec.Discard, n.last())).To(be(hostspec.NotApplied))
		Expect(n.snapshot()).To(Equal(before))
	})
})
