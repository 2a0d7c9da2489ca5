// Package vm_test has the product reboot a real node: a Debian guest under QEMU that joins the lab.
package vm_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/labtest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/vm/guest"
)

const (
	nodeName   = "debian"
	providerID = "qemu://" + nodeName
	deployment = "real"

	// patience bounds each wait. It allows for emulation on a busy host.
	patience = 8 * time.Minute
)

func TestVM(t *testing.T) {
	RegisterFailHandler(Fail)
	// Each reboot is slow, and a kexec differs from the default only in the signal's number.
	suite, _ := GinkgoConfiguration()
	suite.LabelFilter = cmp.Or(suite.LabelFilter, "!kexec")
	RunSpecs(t, "A real node", suite)
}

var began = time.Now()

// say shows progress as it happens, since a run takes minutes.
func say(format string, args ...any) {
	fmt.Printf("[%4.0f s] %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
}

// world is the lab with one cluster, whose only worker is the guest.
type world struct {
	lab     *lab.Lab
	cluster *lab.Cluster
	guest   *guest.Guest
}

func (w *world) startLab(ctx context.Context, options lab.Options, spec lab.ClusterSpec) {
	options.Progress = os.Stdout
	w.lab = labtest.Start(ctx, options)

	// Kubernetes' default: a real kubelet renews its Lease less often than a simulated one.
	spec.NodeGracePeriod = 50 * time.Second
	var err error
	w.cluster, err = w.lab.CreateCluster(ctx, spec)
	Expect(err).NotTo(HaveOccurred())
}

// startGuest adds to the options what makes the guest a node of the cluster.
func (w *world) startGuest(ctx context.Context, o guest.Options) {
	root, err := workspace.Root()
	Expect(err).NotTo(HaveOccurred())
	o.Kubeconfig, err = w.cluster.KubeletKubeconfig(nodeName, guest.APIServerURL)
	Expect(err).NotTo(HaveOccurred())
	o.NodeName, o.ProviderID, o.APIServer = nodeName, providerID, w.cluster.APIServerAddress
	o.CacheDir, o.Progress = filepath.Join(root, "bin", "vm"), os.Stdout
	w.guest, err = guest.Start(ctx, o)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(w.guest.Stop)
}

// join boots the guest and makes it the one Machine of a MachineDeployment.
func (w *world) join(ctx context.Context, o guest.Options) {
	paths, err := programs.Find(ctx, os.Stdout, programs.Kubelet)
	Expect(err).NotTo(HaveOccurred())
	o.Kubelet = paths[programs.Kubelet]
	version, err := exec.CommandContext(ctx, o.Kubelet, "--version").Output()
	Expect(err).NotTo(HaveOccurred())

	w.startGuest(ctx, o)
	say("Waiting for the guest to join")
	w.eventually(ctx, func(g Gomega) { g.Expect(w.node(ctx, g)).To(beReady()) })
	Expect(w.cluster.AddWorkers(ctx, lab.Workers{
		Name:               deployment,
		Replicas:           1,
		ExternalProviderID: providerID,
		Version:            strings.TrimSpace(strings.TrimPrefix(string(version), "Kubernetes")),
	})).To(Succeed())
	Expect(w.cluster.WaitSettled(ctx)).To(Succeed())
}

func (w *world) watchPromises(ctx context.Context) *checker.Checker {
	promises, err := checker.Start(context.WithoutCancel(ctx), checker.Options{
		Management: w.lab.Management.Config,
		Workload:   w.cluster.Workload.Config,
		Namespace:  w.cluster.Namespace,
		Cluster:    w.cluster.Name,
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(promises.Stop)
	return promises
}

// eventually gives up at once if the guest or the lab has died.
func (w *world) eventually(ctx context.Context, check func(Gomega)) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		if err := errors.Join(w.guest.Err(), w.lab.Err()); err != nil {
			StopTrying("a program has ended").Wrap(err).Now()
		}
		check(g)
	}).WithTimeout(patience).WithPolling(time.Second).Should(Succeed())
}

func (w *world) node(ctx context.Context, g Gomega) *corev1.Node {
	node := &corev1.Node{}
	g.Expect(w.cluster.Workload.Client.Get(ctx, client.ObjectKey{Name: nodeName}, node)).To(Succeed())
	return node
}

// sh runs a line of shell on the guest.
func (w *world) sh(ctx context.Context, command string) string {
	GinkgoHelper()
	output, err := w.guest.Run(ctx, command)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// keepRunning starts a command on the guest, waits until another prints some text, and gives a way to end the first.
func (w *world) keepRunning(ctx context.Context, command, until, prints string) (stop func(SpecContext)) {
	GinkgoHelper()
	w.sh(ctx, "systemd-run --collect --unit=background sh -c '"+command+"'")
	w.eventually(ctx, func(g Gomega) { g.Expect(w.sh(ctx, until)).To(ContainSubstring(prints)) })
	return func(ctx SpecContext) { w.sh(ctx, "systemctl stop background") }
}

// inhibit has root hold a lock on the shutdown.
func (w *world) inhibit(ctx context.Context, mode string) (stop func(SpecContext)) {
	GinkgoHelper()
	return w.keepRunning(ctx, "systemd-inhibit --what=shutdown --who=backup --mode="+mode+" sleep infinity", "systemd-inhibit --list", "backup")
}

// explainFailure keeps what is needed to find the cause.
func (w *world) explainFailure() {
	if w.lab != nil {
		w.lab.KeepLogs()
		say("The lab's logs are in %s", w.lab.Dir)
	}
	if w.guest != nil {
		say("%s", w.guest.ConsoleTail(30))
	}
}

func beReady() OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", BeEquivalentTo("Ready")), HaveField("Status", corev1.ConditionTrue))))
}
