package metrics_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/common/expfmt"
	"k8s.io/apimachinery/pkg/types"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// showEverything gives each metric a series.
func showEverything() {
	o := clusterOf(1)
	o.Cluster.Annotations = map[string]string{rebootv1.WindowAnnotation: "Sat"}
	o.Reboots = append(o.Reboots, *recordOf("m0", rebootv1.PhasePreparing, stored.Progress{Attempt: stored.Attempt{StartedAt: now}}))
	decision := admission.Decide(o, now)
	decision.Verdicts[0].Need.Since = now
	fleet.Observe(o, decision)
}

// exposition is what a scrape gets.
func exposition() string {
	GinkgoHelper()
	families, err := registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	var text bytes.Buffer
	for _, family := range families {
		Expect(expfmt.MetricFamilyToText(&text, family)).Error().NotTo(HaveOccurred())
	}
	return text.String()
}

var _ = Describe("The fleet's metrics", func() {
	It("forget one cluster, and not its namesake, even if its last reboot ends later", func() {
		fleet.Probed(types.NamespacedName{Namespace: "test", Name: demo.Name}, helper.No)
		before := exposition()
		showEverything()
		fleet.Forget(demo)
		Expect(exposition()).To(And(ContainSubstring(`namespace="test"`), Equal(before)))

		queued(stored.Origin{}).after(1, rebootv1.PhaseCancelled)
		fleet.Probed(demo, helper.No)
		fleet.Notified(demo, "sent")
		Expect(exposition()).To(Equal(before))

		By("counting again for a new Cluster of that name")
		observe(clusterOf(1))
		fleet.Probed(demo, helper.Yes)
		Expect(all("probes_total")).To(Equal(series{"yes": 1, "no": 0, "unknown": 0}))
	})

	It("show a leader only while it leads", func(ctx SpecContext) {
		Expect(all("leader")).To(Equal(series{"": 0}))
		term, end := context.WithCancel(ctx)
		ended := make(chan error)
		go func() { ended <- fleet.Start(term) }()
		Eventually(ctx, all).WithArguments("leader").Should(Equal(series{"": 1}))
		end()
		Expect(<-ended).To(Succeed())
		Expect(all("leader")).To(Equal(series{"": 0}))
	})

	It("pass promtool's check", func(ctx SpecContext) {
		showEverything()
		paths, err := programs.Find(ctx, GinkgoWriter, programs.Promtool)
		Expect(err).NotTo(HaveOccurred())
		check := exec.CommandContext(ctx, paths[programs.Promtool], "check", "metrics")
		check.Stdin = strings.NewReader(exposition())
		output, err := check.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
	})

	It("are those of the manual, with their types and labels", func() {
		showEverything()
		families, err := registry.Gather()
		Expect(err).NotTo(HaveOccurred())
		var registered []string
		for _, family := range families {
			var labels []string
			for _, label := range family.GetMetric()[0].GetLabel() {
				labels = append(labels, label.GetName())
			}
			labels = slices.DeleteFunc(labels, func(l string) bool { return l == "namespace" || l == "cluster" })
			registered = append(registered, family.GetName()+" "+strings.ToLower(family.GetType().String())+" "+strings.Join(labels, ", "))
		}
		Expect(registered).To(HaveLen(fleet.Size()), "showEverything must give each metric a series")

		page, err := os.ReadFile("../../docs/monitoring.md")
		Expect(err).NotTo(HaveOccurred())
		var documented []string
		for _, row := range regexp.MustCompile(`(?m)^\| (capi_reboot_\w+) \| (\w+) \| ([^|]*?) ?\|`).FindAllStringSubmatch(strings.ReplaceAll(string(page), "`", ""), -1) {
			documented = append(documented, strings.Join(row[1:], " "))
		}
		Expect(documented).To(ConsistOf(registered))
	})
})
