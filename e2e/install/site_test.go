package install_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/clusterctl"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/labtest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

const (
	namespace = "capi-reboot-system"
	md        = "md-0"
)

// site is a management cluster without the add-on, one Cluster of two workers, and a person's computer.
type site struct {
	*lab.Cluster
	lab        *lab.Lab
	management client.Client
	ctl        *clusterctl.Clusterctl
	release    repository.Written
	machines   []string
}

func newSite() *site {
	GinkgoHelper()
	s := &site{lab: labtest.Start(ctx, lab.Options{NoAddon: true, ClusterAPIFlags: []string{lab.Unthrottled}})}
	s.management = s.lab.Management.Client
	Expect(clusterctl.Prepare(ctx, s.lab)).To(Succeed())

	host := repository.Platform{System: runtime.GOOS, Architecture: runtime.GOARCH}
	s.ctl = must(clusterctl.New(ctx, GinkgoWriter, GinkgoT().TempDir()))
	s.release = must(s.ctl.AddRelease(ctx, repository.Release{Commands: []repository.Platform{host}}))
	Expect(os.Symlink(filepath.Join(s.release.Dir, repository.CommandFile(host)), filepath.Join(s.ctl.Home, "clusterctl-reboot"))).To(Succeed())
	s.ctl.Env = []string{"PATH=" + s.ctl.Home}

	s.Cluster = must(s.lab.CreateCluster(ctx, lab.ClusterSpec{Workers: []lab.Workers{{Name: md, Replicas: 2}}}))
	for _, machine := range must(s.Machines(ctx)) {
		s.machines = append(s.machines, machine.Name)
	}
	return s
}

func (s *site) clusterctl(args ...string) string {
	GinkgoHelper()
	return must(s.ctl.Run(ctx, s.lab, args...))
}

// reboot runs the release's command as a plugin of clusterctl, in the Cluster's namespace.
func (s *site) reboot(args ...string) (string, error) {
	return s.ctl.Run(ctx, s.lab, slices.Concat([]string{"reboot"}, args, []string{"-n", s.Namespace})...)
}

func (s *site) kubectl(args ...string) (string, error) {
	command := exec.CommandContext(ctx, s.lab.Kubectl, append(args, "-n", s.Namespace)...)
	command.Env = []string{"HOME=" + s.ctl.Home, "KUBECONFIG=" + s.lab.Management.Kubeconfig}
	output, err := command.CombinedOutput()
	return string(output), err
}

func (s *site) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

func (s *site) machine(name string) *clusterv1.Machine {
	GinkgoHelper()
	machine := &clusterv1.Machine{}
	Expect(s.management.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, machine)).To(Succeed())
	return machine
}

func (s *site) node(name string) *corev1.Node {
	GinkgoHelper()
	return must(s.Workload.Clientset.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}))
}

func (s *site) phase(record *rebootv1.MachineReboot) func() (rebootv1.Phase, error) {
	return func() (rebootv1.Phase, error) {
		err := s.management.Get(ctx, client.ObjectKeyFromObject(record), record)
		return record.Phase(), err
	}
}

// takeDown reboots a Machine, whose node stays down until boot is called.
func (s *site) takeDown(name, machine string) (record *rebootv1.MachineReboot, boot func()) {
	GinkgoHelper()
	node := s.Node(machine)
	node.Configure(func(b *simnode.Behavior) { b.BootTime = time.Hour })
	record = &rebootv1.MachineReboot{ObjectMeta: s.named(name), Spec: rebootv1.MachineRebootSpec{MachineName: machine}}
	Expect(s.management.Create(ctx, record)).To(Succeed())
	Eventually(node.Up).Should(BeFalse())
	Expect(s.phase(record)()).To(Equal(rebootv1.PhaseRebooting))
	return record, func() { node.Configure(func(b *simnode.Behavior) { b.BootTime = time.Millisecond }) }
}

// marks lists what of ours is on a Machine and its Node, but for the memory of its last boot.
func (s *site) marks(name string) []string {
	GinkgoHelper()
	machine, node := s.machine(name), s.node(name)
	found := slices.Concat(ours(machine), ours(node))
	for _, gate := range machine.Spec.ReadinessGates {
		found = append(found, "gate "+gate.ConditionType)
	}
	if _, shielded := machine.Annotations[clusterv1.MachineSkipRemediationAnnotation]; shielded {
		found = append(found, "shield")
	}
	if node.Spec.Unschedulable {
		found = append(found, "cordon")
	}
	return found
}

func ours(object client.Object) []string {
	keys := slices.Concat(object.GetFinalizers(), slices.Collect(maps.Keys(object.GetLabels())), slices.Collect(maps.Keys(object.GetAnnotations())))
	return slices.DeleteFunc(keys, func(key string) bool {
		return !strings.HasPrefix(key, rebootv1.Group+"/") || key == rebootv1.LastBootAnnotation
	})
}

// installed lists the kind of each object in the management cluster that has our provider's label.
func (s *site) installed() ([]string, error) {
	groups, err := s.lab.Management.Clientset.Discovery().ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	var kinds []string
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		for _, resource := range group.APIResources {
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List"))
			if err := s.management.List(ctx, &list, client.MatchingLabels{clusterv1.ProviderNameLabel: repository.ProviderLabel}); err != nil {
				return nil, err
			}
			if len(list.Items) > 0 {
				kinds = append(kinds, resource.Kind)
			}
		}
	}
	return kinds, nil
}
