package main_test

import (
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/examples"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = It("prints what the README shows", func() {
	const prompt = "$ go run ./cmd/clusterctl-reboot "
	GinkgoT().Chdir("../..")
	readme, err := examples.ReadPage(os.DirFS("."), "README.md")
	Expect(err).NotTo(HaveOccurred())
	var shown examples.Block
	Expect(readme.Blocks).To(ContainElement(HaveField("Text", HavePrefix(prompt+"plan -f")), &shown))
	command, output, _ := strings.Cut(strings.TrimPrefix(shown.Text, prompt), "\n")
	Expect(run("", strings.Fields(command)...)).To(Equal(result{Stdout: output}))
})

var _ = Describe("The sample for", func() {
	var f *fleet
	BeforeEach(func() { f = newFleet("shop", "prod") })
	with := func(job string) []string { return []string{"-f", samples + "/jobs/" + job + ".yaml"} }
	nameWorkers := func(group string) {
		f.deployment.Name = group
		for _, m := range f.machines {
			if m.Labels[clusterv1.MachineDeploymentNameLabel] != "" {
				m.Labels[clusterv1.MachineDeploymentNameLabel] = group
			}
		}
	}

	It("weekend patching keeps hosts that have been up too long for Saturday morning in Berlin, but not in the sale", func() {
		for _, name := range []string{"w1", "w2"} {
			stored.Detection{BootID: "boot-1", BootedAt: now.Add(-4 * month), NeededSince: now.Add(-time.Hour)}.WriteTo(f.machines[name])
		}
		Expect(plan(f.String(), with("weekend-patching")...)).To(about("w1", "opens at 2027-03-27T05:00:00Z"))
		at := func(instant string) summary {
			return summarize(plan(f.String(), append(with("weekend-patching"), "--at", instant)...))
		}
		Expect(at("2027-03-27T05:00:00Z")).To(Equal(summary{"Start": "w1", "BudgetExhausted": "w2"}))
		Expect(at("2027-11-27T09:00:00Z")).To(HaveKeyWithValue("Frozen", ContainSubstring("w1 w2")))
	})

	It("an urgent CVE starts one worker outside the window, and leaves out those that are patched", func() {
		for name, m := range f.machines {
			kernel := "6.1.0-27-amd64"
			if name == "w1" || name == "cp1" {
				kernel = "6.1.0-28-amd64"
			}
			m.Status.NodeInfo.KernelVersion, f.nodes[name].Status.NodeInfo.KernelVersion = kernel, kernel
		}
		f.policy("windows: [Sat], maxUnavailable: 3, freezes: [{from: 2027-03-01T00:00:00Z, until: 2027-04-01T00:00:00Z}]")
		Expect(summarize(plan(f.String(), with("urgent-cve")...))).To(Equal(summary{"Start": "w2", "GateClosed": "cp2 cp3 w3 w4 w5 w6"}))
	})

	It("Ceph takes two hosts of one rack, and none while another rack has one down", func() {
		nameWorkers("storage")
		for name, rack := range map[string]string{"w1": "a", "w2": "b", "w3": "a", "w4": "b", "w5": "a", "w6": "b"} {
			f.nodes[name].Labels = map[string]string{"topology.rook.io/rack": rack}
		}
		request(f.machines["w1"], f.machines["w2"], f.machines["w3"], f.machines["w5"])
		Expect(summarize(plan(f.String(), with("ceph")...))).To(Equal(summary{"Start": "w1 w3", "BudgetExhausted": "w2 w5"}))
		f.sicken("w6")
		Expect(summarize(plan(f.String(), with("ceph")...))).To(Equal(summary{"Start": "w2", "BudgetExhausted": "w1 w3 w5"}))
	})

	It("GPU jobs takes an idle node before one that runs a Job", func() {
		nameWorkers("gpu")
		request(f.machines["w1"], f.machines["w2"])
		training := pod("training", "llm", "w1", "Running")
		Expect(summarize(plan(f.String()+training, with("gpu-jobs")...))).To(Equal(summary{"Start": "w1", "BudgetExhausted": "w2"}))
		training = strings.Replace(training, `"app"`, `"batch.kubernetes.io/job-name"`, 1)
		Expect(summarize(plan(f.String()+training, with("gpu-jobs")...))).To(Equal(summary{"Start": "w2", "BudgetExhausted": "w1"}))
	})

	It("an edge site lets its only node go, at night in Chicago", func() {
		f.remove("cp2", "cp3", "w1", "w2", "w3", "w4", "w5", "w6")
		f.deployment, f.cluster.Status.ControlPlane.DesiredReplicas = nil, new(int32(1))
		request(f.machines["cp1"])
		at := func(instant string) summary {
			return summarize(plan(f.String(), append(with("edge-site"), "--at", instant)...))
		}
		Expect(at("2027-03-30T06:00:00Z")).To(Equal(summary{"ControlPlaneUnsafe": "cp1"}))
		f.cluster.Labels["site"], f.cluster.Labels["timezone"] = "single-node", "us-central"
		Expect(at("2027-03-30T06:00:00Z")).To(Equal(summary{"Start": "cp1"}))
		Expect(at("2027-03-30T05:59:00Z")).To(Equal(summary{"OutsideWindow": "cp1"}))
	})
})
