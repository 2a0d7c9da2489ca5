package hostapply_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// fuse ends after some steps. The helper and the simulated systemd ask for Err before each change that they make.
type fuse struct {
	context.Context
	steps int
	blown bool
	blow  func()
}

func after(steps int) *fuse {
	return &fuse{Context: context.Background(), steps: steps, blow: func() {}}
}

func (f *fuse) Err() error {
	if f.steps--; f.steps >= 0 {
		return nil
	}
	f.blown = true
	f.blow()
	return context.Canceled
}

const victimVariable = "HOSTAPPLY_VICTIM"

// TestMain also serves as a helper process that gets SIGKILL at some step.
func TestMain(m *testing.M) {
	dir := os.Getenv(victimVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	h, err := simhost.Open(dir, simhost.Options{Now: clock})
	if err != nil {
		panic(err)
	}
	steps, _ := strconv.Atoi(os.Args[1])
	ctx := after(steps)
	ctx.blow = func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }
	_, code := hostapply.Main(ctx, os.Args[2:], h, (&node{Host: h, dir: dir}).inPod)
	os.Exit(code)
}

// killer runs a job, kills it after some steps, and reports whether it came to that.
type killer func(n *node, job hostspec.Job, steps int) (killed bool)

func inProcess(n *node, job hostspec.Job, steps int) bool {
	ctx := after(steps)
	n.runIn(ctx, job, n.last())
	return ctx.blown
}

func bySignal(n *node, job hostspec.Job, steps int) bool {
	cmd := exec.Command(os.Args[0], strconv.Itoa(steps), "profile", string(job), "--id="+n.last())
	cmd.Env = append(os.Environ(), victimVariable+"="+n.dir)
	output, runErr := cmd.CombinedOutput()
	var err error
	n.Host, err = simhost.Open(n.dir, simhost.Options{Now: clock})
	Expect(err).NotTo(HaveOccurred())
	if runErr != nil {
		Expect(runErr).To(MatchError("signal: killed"), string(output))
	}
	return runErr != nil
}

// seededNode has a first bundle. The second changes, adds and drops one of every kind of thing.
func seededNode(dir string) *node {
	n := newNodeIn(dir)
	n.write("/etc/motd", "own")
	n.write("/etc/issue", "own too")
	Expect(os.Symlink("motd", n.path("/etc/link"))).To(Succeed())
	Expect(n.apply(hostspec.Bundle{
		Files: []hostspec.File{
			file("/etc/link", "first"), file("/etc/motd", "first"), file(layout.UnitDir+"/old.service", service("/bin/old")), file("/opt/old/a", "a"),
		},
		Units:         []hostspec.Unit{{Name: "old.service", Enabled: true}},
		KubeletConfig: config(`{"maxPods":150}`).KubeletConfig,
	})).To(be(hostspec.Applied))
	return n
}

func secondBundle(trait string) hostspec.Bundle {
	owned := hostspec.File{Path: "/opt/new/b", Mode: 0o600, User: "daemon", Group: "adm", Content: []byte(secret)}
	b := withAgent(service("/bin/agent"), file("/etc/issue", "second"), file("/etc/motd", "second"), owned)
	b.KubeletConfig, b.KubeletArgs = config(`{"maxPods":200}`).KubeletConfig, []string{"--x=" + trait}
	return b
}

var changed = restart(agent, "old.service", kubelet)

// story leads up to the job that is killed.
type story struct {
	bundle hostspec.Bundle
	staged bool
	// rebooted says whether the staged order's boot comes before the job.
	rebooted bool
	job      hostspec.Job
	// fails means that the bundle must never be committed.
	fails bool
}

var stories = []TableEntry{
	Entry("applying", story{bundle: secondBundle(""), job: hostspec.Apply}),
	Entry("rolling back", story{bundle: secondBundle(simhost.Poison), job: hostspec.Apply, fails: true}),
	Entry("restoring", story{job: hostspec.Apply}),
	Entry("staging", story{bundle: secondBundle(""), staged: true, job: hostspec.Apply}),
	Entry("discarding", story{bundle: secondBundle(""), staged: true, job: hostspec.Discard}),
	Entry("confirming with no boot", story{bundle: secondBundle(""), staged: true, job: hostspec.Confirm}),
	Entry("confirming", story{bundle: secondBundle(""), staged: true, rebooted: true, job: hostspec.Confirm}),
	Entry("rolling back after a boot", story{bundle: secondBundle(simhost.Poison), staged: true, rebooted: true, job: hostspec.Confirm, fails: true}),
}

// trial plays a story over and over, each time on a host of its own.
type trial struct {
	story
	dir      string
	old, new map[string]string
	outcomes map[hostspec.Outcome]bool
}

func newTrial(s story) *trial {
	t := &trial{story: s, dir: quickDir() + "/host", outcomes: map[hostspec.Outcome]bool{}}
	n := seededNode(t.dir)
	t.old = n.snapshot()
	if !s.fails {
		Expect(n.apply(s.bundle, changed)).To(be(hostspec.Applied))
		t.new = n.snapshot()
	}
	return t
}

func (t *trial) begin() *node {
	Expect(os.RemoveAll(t.dir)).To(Succeed())
	n := seededNode(t.dir)
	id := n.order(t.bundle, changed, func(o *hostspec.Order) { o.Stage = t.staged })
	if t.job != hostspec.Apply {
		Expect(n.run(hostspec.Apply, id)).To(be(hostspec.Staged))
	}
	if t.rebooted {
		Expect(n.Boot("boot-2")).To(Succeed())
	}
	return n
}

// judge lets a pod settle the order, and expects the state that it reports, whole.
func (t *trial) judge(n *node, when string) {
	report := n.run(hostspec.Settle, n.last())
	if report.Outcome == hostspec.Staged {
		Expect(n.Boot("boot-8")).To(Succeed())
		report = n.run(hostspec.Confirm, n.last())
	}
	t.outcomes[report.Outcome] = true
	if report.Outcome == hostspec.Applied {
		Expect(n.snapshot()).To(Equal(t.new), when)
	} else {
		Expect(report).To(Or(be(hostspec.NotApplied), be(hostspec.RolledBack)), when)
		Expect(report.Outcome == hostspec.RolledBack && !t.fails).To(BeFalse(), when+": "+report.Message)
		Expect(n.snapshot()).To(Equal(t.old), when)
	}
	Expect(n.stateFiles()).To(HaveEach(BeElementOf("journal.json", "kept")), when)
	Expect(n.run(hostspec.Apply, n.last())).To(Equal(report), when)
}

func (t *trial) killAtEachStep(kill killer, then func(n *node, when string)) {
	steps := 0
	for ; ; steps++ {
		n := t.begin()
		if !kill(n, t.job, steps) {
			break
		}
		when := fmt.Sprint("killed after step ", steps)
		then(n, when)
		t.judge(n, when)
	}
	Expect(steps).To(BeNumerically(">", 15))
	if t.job == hostspec.Apply && !t.staged {
		Expect(t.outcomes).To(HaveLen(2), "an early kill and a late one")
	}
}

var _ = Describe("Killing the helper leaves the old state or the new", func() {
	DescribeTable("once the next pod has run, if that is killed again and again", func(s story) {
		newTrial(s).killAtEachStep(inProcess, func(n *node, _ string) {
			for steps := 0; inProcess(n, hostspec.Settle, steps); steps += 3 {
				Expect(steps).To(BeNumerically("<", 500))
			}
		})
	}, stories)

	DescribeTable("once the host has rebooted, with no pod", Label("slow"), func(s story) {
		t := newTrial(s)
		t.killAtEachStep(inProcess, func(n *node, when string) {
			Expect(n.Boot("boot-7")).To(Succeed())
			n.Tick(context.Background())
			// Arming and disarming take several steps, and may leave files that do nothing.
			Expect(withoutGuard(n.snapshot())).To(BeElementOf(withoutGuard(t.old), withoutGuard(t.new)), when)
		})
	}, stories)

	DescribeTable("after SIGKILL and the timer", func(s story) {
		t := newTrial(s)
		t.killAtEachStep(bySignal, func(n *node, when string) {
			n.Tick(context.Background())
			Expect(withoutGuard(n.snapshot())).To(BeElementOf(withoutGuard(t.old), withoutGuard(t.new)), when)
		})
	}, stories[1:2])

	DescribeTable("for each pair of a step and a step of the recovery", Label("slow"), func(s story) {
		t := newTrial(s)
		seen := map[string]bool{}
		for first := 0; ; first++ {
			n := t.begin()
			if !inProcess(n, s.job, first) {
				break
			}
			// Waiting takes steps that change nothing.
			journal, _ := os.ReadFile(n.path(layout.StateDir + "/journal.json"))
			state := fmt.Sprint(n.snapshot(), n.stateFiles(), string(journal))
			for second := 0; !seen[state] && inProcess(n, hostspec.Settle, second); second++ {
				t.judge(n, fmt.Sprintf("killed after step %d, and then after %d", first, second))
				n = t.begin()
				inProcess(n, s.job, first)
			}
			seen[state] = true
		}
	}, stories[:2])
})

func withoutGuard(snapshot map[string]string) map[string]string {
	rest := map[string]string{}
	for key, value := range snapshot {
		if layout.ReservedPath(key) == "" || key == layout.KubeletDropIn {
			rest[key] = value
		}
	}
	delete(rest, layout.UnitDir+"/timers.target.wants")
	return rest
}
