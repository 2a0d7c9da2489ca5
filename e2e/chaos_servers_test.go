package e2e_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

// A run is shortest if these, its longest specs, begin first.
var _ = Describe("Rounds of reboots", chaos, SpecPriority(1), func() {
	m := server{
		name: "the management API server",
		tap:  func(*flow) *tap.Tap { return theLab.Manager.Tap },
		stop: func(*flow) { theLab.StopAPIServer() }, start: func(*flow) { Expect(theLab.StartAPIServer(ctx)).To(Succeed()) },
	}
	w := server{
		name: "the workload API server",
		tap:  func(f *flow) *tap.Tap { return f.Tap },
		stop: (*flow).stopAPIServer, start: (*flow).startAPIServer,
	}
	inManagement := []fault{m.slow(), m.throttling(), m.losingAnswers(), policyDeleted, m.stopped()}
	inWorkload := []fault{w.slow(), w.throttling(), w.losingAnswers(), w.stopped(), kubeconfigRotated}

	DescribeTable("go through fault after fault, with a control plane and 27 workers", Label("slow"), func(faults []fault) {
		f := newFlow(3, 27, "9")
		f.deployEverywhere()
		f.endure(7, faults...)
	},
		Entry("in the management cluster", slices.Concat(inManagement, []fault{m.refusing(), statusWiped})),
		Entry("in the workload cluster", slices.Concat(inWorkload, []fault{w.refusing(), statusWiped})),
	)

	DescribeTable("go through each fault once", func(faults []fault) {
		f := newFlow(0, 2, "1")
		f.deployEverywhere()
		f.endure(1, faults...)
	},
		Entry("in the management cluster", inManagement),
		Entry("in the workload cluster", inWorkload),
	)
})

// server is one of the two API servers of a flow.
type server struct {
	name        string
	tap         func(*flow) *tap.Tap
	stop, start func(*flow)
}

func (s server) stopped() fault {
	return fault{name: s.name + " stopped", strike: func(f *flow) {
		s.stop(f)
		defer func() {
			// To the manager it is down until the checker can see again.
			defer s.tap(f).Intercept((*tap.Call).Drop)()
			s.start(f)
			Eventually(f.checker.Watching).Should(BeTrue(), "the checker's watches")
		}()
		Eventually(s.tap(f).Since).WithArguments(time.Now()).Should(ContainElement(HaveField("Status", 0)), "a request that finds no server")
	}}
}

// meddle lasts until see has reported that it struck, once for each worker.
func (s server) meddle(f *flow, see func(*tap.Call) (struck bool)) {
	GinkgoHelper()
	var strikes atomic.Int32
	defer s.tap(f).Intercept(func(c *tap.Call) {
		if see(c) {
			strikes.Add(1)
		}
	})()
	f.runUntil("the fault to strike", func() bool { return int(strikes.Load()) >= len(f.w) })
}

func (s server) slow() fault {
	return fault{name: s.name + " slow", strike: func(f *flow) {
		const eachWay = 150 * time.Millisecond
		s.tap(f).Lag(time.Second)
		defer s.tap(f).Lag(0)
		s.meddle(f, func(c *tap.Call) bool {
			time.Sleep(eachWay)
			c.Forward()
			time.Sleep(eachWay)
			return changesState(c) && c.Succeeded()
		})
	}}
}

func (s server) throttling() fault {
	return fault{name: s.name + " answering 429 to every third request", strike: func(f *flow) {
		// Counted together, the few writes could fall between the refusals for long.
		requests := map[bool]*atomic.Int32{false: {}, true: {}}
		s.meddle(f, func(c *tap.Call) bool {
			if requests[changesState(c)].Add(1)%3 != 0 {
				return false
			}
			c.Throttle()
			return changesState(c)
		})
	}}
}

func (s server) refusing() fault {
	return fault{name: s.name + " answering 429 to all", strike: func(f *flow) {
		// The client library hides ten refusals, a second apart, from the manager's own code.
		const pastRetries = 12 * time.Second
		from := time.Now()
		defer s.tap(f).Intercept((*tap.Call).Throttle)()
		Eventually(s.tap(f).Since).WithArguments(from.Add(pastRetries)).Should(ContainElement(HaveField("Status", http.StatusTooManyRequests)))
	}}
}

func (s server) losingAnswers() fault {
	return fault{name: s.name + " losing the answers to writes", strike: func(f *flow) {
		s.meddle(f, func(c *tap.Call) bool {
			if !changesState(c) {
				return false
			}
			c.Forward()
			c.Drop()
			return c.Succeeded()
		})
	}}
}

var kubeconfigRotated = fault{name: "the kubeconfig rotated", strike: func(f *flow) {
	from := time.Now()
	old, err := f.RotateKubeconfig(ctx)
	Expect(err).NotTo(HaveOccurred())
	Eventually(f.Tap.Since).WithArguments(from).Should(ContainElement(HaveField("Status", http.StatusUnauthorized)))
	_, err = kubernetes.NewForConfigOrDie(old).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	Expect(err).To(Satisfy(apierrors.IsUnauthorized))
}}

var policyDeleted = fault{name: "the policy deleted and restored", strike: func(f *flow) {
	// Only a request that has known the policy, and has yet to pass the point of no return, misses it.
	waits := func(r rebootv1.MachineReboot) bool { return r.Status.Phase == rebootv1.PhasePending }
	f.runUntil("a request that waits", func() bool { return slices.ContainsFunc(f.unfinished(), waits) })
	f.delete(f.policy)
	Eventually(f.records).Should(ContainElement(waitAs(rebootv1.PolicyRemovedReason)))
	f.policy = &rebootv1.RebootPolicy{ObjectMeta: f.named(f.policy.Name), Spec: f.policy.Spec}
	f.create(f.policy)
}}
