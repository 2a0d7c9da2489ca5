package e2e_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

const (
	clock     = "15:04:05.000"
	tailLines = 60
)

// describe prints what is needed to understand a failure.
func (c *cluster) describe(violations []checker.Violation) {
	GinkgoWriter.Printf("\nCluster %s\n", c.Key())
	for _, v := range violations {
		GinkgoWriter.Println("BROKEN", v)
	}
	for _, line := range c.timeline() {
		GinkgoWriter.Println(line)
	}
	var passes rebootv1.RollingRebootList
	Expect(c.management.List(ctx, &passes, client.InNamespace(c.Namespace))).To(Succeed())
	for _, pass := range passes.Items {
		describeObject(fmt.Sprintf("RollingReboot %s, %s, %+v", pass.Name, pass.Phase(), pass.Status.Machines), &pass, rebootv1.ReadyCondition)
	}
	var profiles rebootv1.HostProfileList
	Expect(c.management.List(ctx, &profiles, client.InNamespace(c.Namespace))).To(Succeed())
	for _, profile := range profiles.Items {
		describeObject(fmt.Sprintf("HostProfile %s, revision %s", profile.Name, profile.Status.Revision), &profile, rebootv1.ReadyCondition)
	}
	for _, record := range c.records() {
		describeObject(fmt.Sprintf("MachineReboot %s of %s, %s", record.Name, record.Spec.MachineName, record.Phase()),
			record, rebootv1.ReadyCondition, rebootv1.RebootAllowedCondition)
	}
	ours := []string{
		rebootv1.BootUpToDateCondition, rebootv1.RebootAllowedCondition, rebootv1.InServiceCondition,
		rebootv1.HostProfileUpToDateCondition, clusterv1.AvailableCondition,
	}
	for _, machine := range c.machines() {
		describeObject("Machine "+machine.Name, &machine, append(ours, clusterv1.MachineHealthCheckSucceededCondition)...)
	}
	var deployments clusterv1.MachineDeploymentList
	Expect(c.management.List(ctx, &deployments, client.InNamespace(c.Namespace))).To(Succeed())
	for _, deployment := range deployments.Items {
		describeObject("MachineDeployment "+deployment.Name, &deployment, ours...)
	}
	c.describeWorkload()
}

// timeline merges the records' phases with what the nodes saw.
func (c *cluster) timeline() []string {
	var lines []string
	for _, e := range c.journal.all() {
		lines = append(lines, fmt.Sprintf("%s %s: %s is %s", e.at.UTC().Format(clock), e.machine, e.record, cmp.Or(e.phase, "deleted")))
	}
	for _, e := range c.Events() {
		lines = append(lines, fmt.Sprintf("%s %s: node: %s %s", e.Time.UTC().Format(clock), e.Node, e.Kind, strings.TrimSpace(e.Job+" "+e.Outcome)))
	}
	slices.Sort(lines)
	return lines
}

func describeObject(title string, o client.Object, conditions ...string) {
	GinkgoWriter.Println(title)
	for _, key := range slices.Sorted(maps.Keys(o.GetAnnotations())) {
		if strings.HasPrefix(key, rebootv1.KeyPrefix) || key == clusterv1.MachineSkipRemediationAnnotation {
			GinkgoWriter.Printf("    %s: %s\n", key, o.GetAnnotations()[key])
		}
	}
	for _, conditionType := range conditions {
		if text := conditionOf(o, conditionType); text != "" {
			GinkgoWriter.Println("   ", text)
		}
	}
}

func (c *cluster) describeWorkload() {
	var nodes corev1.NodeList
	var pods corev1.PodList
	if err := errors.Join(c.workload.List(ctx, &nodes), c.workload.List(ctx, &pods)); err != nil {
		GinkgoWriter.Println("The workload cluster cannot be read:", err)
	}
	for _, node := range nodes.Items {
		describeObject(fmt.Sprintf("Node %s, boot %s, cordoned: %t", node.Name, node.Status.NodeInfo.BootID, node.Spec.Unschedulable), &node)
	}
	for _, pod := range pods.Items {
		GinkgoWriter.Printf("Pod %s/%s on %q, %s\n", pod.Namespace, pod.Name, pod.Spec.NodeName, pod.Status.Phase)
	}
}

// showLogOnFailure keeps the lab's logs if the spec fails, and prints the last that its manager said meanwhile.
func showLogOnFailure(l *lab.Lab) {
	start := logSize(l.Manager.Log)
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			l.KeepLogs()
			GinkgoWriter.Printf("\nThe end of %s:\n%s\n", l.Manager.Log, logTail(l.Manager.Log, start))
		}
	})
}

func logSize(path string) int {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return int(info.Size())
}

// logTail returns the last lines that were written after the offset.
func logTail(path string, offset int) string {
	log, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(log[min(offset, len(log)):]), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
