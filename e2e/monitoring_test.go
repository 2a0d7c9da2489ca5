package e2e_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/common/model"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("Monitoring", func() {
	It("gives a real Prometheus all that the dashboard and the alerts ask for, until the Cluster goes", func() {
		m := startMonitor()
		var ours string
		DeferCleanup(func() {
			Eventually(m.ask).WithArguments("count("+ours+")", "").Should(BeEmpty(), "the series of a deleted Cluster")
		})
		c := newCluster(withWorkers(6))
		ours = fmt.Sprintf("{namespace=%q, cluster=%q, job=\"manager\", __name__=~\"capi_reboot_.+\"}", c.Namespace, c.Name)
		succeeding, failing, rebooting, preparing, waiting, unprobed := c.w[0], c.w[1], c.w[2], c.w[3], c.w[4], c.w[5]

		const bootTime = 2 * time.Second
		window, opens := closedWindow()
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%")})
		c.Node(succeeding).Configure(func(b *simnode.Behavior) { b.BootTime = bootTime })
		c.keepNotReady(failing)
		c.keepDown(rebooting)
		c.annotate(c.machine(preparing), rebootv1.PreDrainHookPrefix+"backup", "backup-controller")
		c.annotate(c.machine(waiting), rebootv1.WindowAnnotation, window)
		c.Node(unprobed).Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.FailStart })
		c.create(kuredWith())

		By("scraping the counters at zero")
		Eventually(m.ask).WithArguments(fmt.Sprintf("sum(capi_reboot_results_total{namespace=%q})", c.Namespace), "").Should(Equal(readings{"": 0}))

		By("bringing a Machine into each state")
		began := time.Now().Truncate(time.Second)
		c.request(waiting)
		failure := c.request(failing)
		c.request(rebooting)
		c.request(preparing)
		c.requestAll(c.machine(succeeding))
		c.policyFor(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{}}, unprobed)
		c.awaitPhase(c.recordOf(succeeding), rebootv1.PhaseSucceeded)
		c.failBoot(failure)

		By("running the dashboard's queries")
		d, name := openDashboard(c.Namespace), c.Key().String()
		Eventually(func(g Gomega) {
			before := time.Now()
			shown := m.panels(g, d)
			after := time.Now()
			for title, value := range map[string]float64{
				"Need a reboot": 4, "Waiting": 1, "Under way": 2, "Failed": 1, "Next window": float64(opens.UnixMilli()), "Clusters with kured": 1, "Leaders": 1,
			} {
				g.Expect(shown).To(HaveKeyWithValue(title, readings{title: value}))
			}
			for title, values := range map[string]readings{
				"Machines by state":  {"reboot_required": 4, "probe_failed": 1, "unchecked": 1, "up_to_date": 0, "probe_stale": 0},
				"Waiting by reason":  {rebootv1.OutsideWindowReason: 1},
				"Under way by phase": {"Preparing": 1, "Draining": 0, "Rebooting": 1, "Verifying": 0, "Failed": 1},
				"Results":            {"succeeded": 1, "failed": 1, "superseded": 0, "undone": 0, "cancelled": 0},
				"Results by trigger": {"succeeded: requested-at": 1, "failed: request": 1},
				"Probes":             {"yes": 0, "no": 0, "unknown": 1},
			} {
				g.Expect(shown[title]).To(Equal(values), title)
			}
			age := between(time.Second, after.Sub(began))
			g.Expect(shown["Longest need"]).To(ConsistOf(age))
			g.Expect(shown["Longest need by Cluster"]).To(HaveKeyWithValue(name, age))
			g.Expect(shown["Longest in a phase"]).To(And(HaveLen(3), HaveKeyWithValue(name+" Rebooting", age)))
			g.Expect(shown["Time to the next window by Cluster"]).To(HaveKeyWithValue(name, between(opens.Sub(after), opens.Sub(before)+time.Second)))
			g.Expect(shown["Mean time in each phase"]).To(And(HaveLen(4), HaveEach(between(0, after.Sub(began)))))
			g.Expect(shown["90th percentile of each phase"]).To(HaveLen(4))
		}).Should(Succeed())
		Expect(m.choices(d)).To(And(
			HaveLen(2), HaveKeyWithValue("namespace", ContainElement(model.LabelValue(c.Namespace))), HaveKeyWithValue("cluster", model.LabelValues{model.LabelValue(c.Name)})))

		By("counting each step once") // One slow scrape makes every series stale for a moment.
		Eventually(m.ask).WithArguments(fmt.Sprintf("capi_reboot_wait_duration_seconds_count{namespace=%q}", c.Namespace), "").Should(Equal(readings{"": 4}))
		Eventually(m.ask).WithArguments(fmt.Sprintf("capi_reboot_phase_duration_seconds_count{namespace=%q}", c.Namespace), "{{phase}}").Should(Equal(
			readings{"Preparing": 3, "Draining": 3, "Rebooting": 2, "Verifying": 1}))
		Eventually(m.ask).WithArguments(fmt.Sprintf("capi_reboot_phase_duration_seconds_sum{namespace=%q}", c.Namespace), "{{phase}}").Should(
			HaveKeyWithValue("Rebooting", BeNumerically(">=", bootTime.Seconds())))

		By("running the alerts")
		selectors := regexp.MustCompile(`capi_reboot_\w+({[^}]*})?`).FindAllString(monitoringFile("alerts.yaml"), -1)
		Expect(selectors).NotTo(BeEmpty())
		for _, selector := range selectors {
			Eventually(m.ask).WithArguments("count("+selector+")", "").ShouldNot(BeEmpty(), selector)
		}
		Eventually(m.ask).WithArguments("ALERTS", "{{alertname}} {{namespace}}/{{cluster}}").Should(Equal(
			readings{"RebootFailed " + name: 1, "RebootProbesFailing " + name: 1, "RebootKuredRunning " + name: 1}))
	})

	It("comes from the leader alone, and times a phase that began under the one before", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		token := installMonitoring().token()
		restartManager(electing...)
		release := c.keepDown(c.w[0])
		record := c.request(c.w[0])
		c.awaitPhase(record, rebootv1.PhaseRebooting)
		issued := time.Now()

		standby := startManager("standby", electing...)
		lines := metricsAt(standby.DiagnosticsAddress, token)
		Eventually(lines).ShouldNot(BeEmpty())
		Consistently(lines).Should(ConsistOf("capi_reboot_leader 0"))

		stopManager()
		series := func(name, labels string) string {
			return fmt.Sprintf("capi_reboot_%s{cluster=%q,namespace=%q,%s} ", name, c.Name, c.Namespace, labels)
		}
		Eventually(lines).Should(ContainElements("capi_reboot_leader 1", series("machines_under_way", `phase="Rebooting"`)+"1"))
		atLeast := time.Since(issued)
		release()
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Eventually(lines).Should(ContainElement(series("results_total", `result="succeeded",trigger="request"`) + "1"))
		sum := series("phase_duration_seconds_sum", `phase="Rebooting"`)
		var line string
		Eventually(lines).Should(ContainElement(HavePrefix(sum), &line))
		Expect(strconv.ParseFloat(strings.TrimPrefix(line, sum), 64)).To(BeNumerically(">=", atLeast.Seconds()))
	})
})

// between matches a number of seconds.
func between(least, most time.Duration) OmegaMatcher {
	return And(BeNumerically(">=", least.Seconds()), BeNumerically("<=", most.Seconds()))
}
