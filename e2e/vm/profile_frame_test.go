package vm_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// createProfile makes one that selects only the guest, unless it has a selector.
func (w *world) createProfile(ctx context.Context, name string, spec rebootv1.HostProfileSpec) *rebootv1.HostProfile {
	GinkgoHelper()
	if spec.MachineSelector == nil {
		spec.MachineSelector = &metav1.LabelSelector{MatchLabels: ofDeployment}
	}
	say("Creating HostProfile %s", name)
	profile := &rebootv1.HostProfile{ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, Name: name}, Spec: spec}
	Expect(w.lab.Management.Client.Create(ctx, profile)).To(Succeed())
	return profile
}

// edit stores what change does to an object of the management cluster.
func (w *world) edit(ctx context.Context, object client.Object, change func()) {
	GinkgoHelper()
	before, copied := object.DeepCopyObject().(client.Object)
	Expect(copied).To(BeTrue())
	change()
	Expect(w.lab.Management.Client.Patch(ctx, object, client.MergeFrom(before))).To(Succeed())
}

func (w *world) retry(ctx context.Context, profile *rebootv1.HostProfile) {
	GinkgoHelper()
	// The annotation has whole seconds, and must not be earlier than what it answers.
	at := time.Now().Add(time.Second).UTC().Format(time.RFC3339)
	w.edit(ctx, profile, func() { metav1.SetMetaDataAnnotation(&profile.ObjectMeta, rebootv1.RetryAtAnnotation, at) })
}

func (w *world) deleteProfile(ctx context.Context, profile *rebootv1.HostProfile) {
	GinkgoHelper()
	say("Deleting HostProfile %s", profile.Name)
	management := w.lab.Management.Client
	Expect(management.Delete(ctx, profile)).To(Succeed())
	w.eventually(ctx, func(g Gomega) {
		g.Expect(management.Get(ctx, client.ObjectKeyFromObject(profile), profile)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
}

// expectProfiles waits for a reason of a Machine's HostProfileUpToDate, and gives its message.
func (w *world) expectProfiles(ctx context.Context, machine clusterv1.Machine, reason string) (message string) {
	GinkgoHelper()
	w.eventually(ctx, func(g Gomega) {
		g.Expect(w.lab.Management.Client.Get(ctx, client.ObjectKeyFromObject(&machine), &machine)).To(Succeed())
		condition := meta.FindStatusCondition(machine.Status.Conditions, rebootv1.HostProfileUpToDateCondition)
		g.Expect(condition).NotTo(BeNil())
		message = condition.Message
		g.Expect(condition.Reason).To(Equal(reason), message)
	})
	say("HostProfileUpToDate of %s is %s: %s", machine.Name, reason, message)
	return message
}

func (w *world) hostState(ctx context.Context, g Gomega) stored.HostState {
	state, err := stored.HostStateOf(new(w.machine(ctx, g)))
	g.Expect(err).NotTo(HaveOccurred())
	return state
}

// expectUpdate checks that ask leads to one more MachineReboot, which succeeds with no boot.
func (w *world) expectUpdate(ctx context.Context, ask func()) {
	GinkgoHelper()
	boots := w.boots()
	record := w.expectRecord(ctx, rebootv1.PhaseSucceeded, ask)
	Expect(record.Status.Action).To(BeEquivalentTo(rebootv1.HostRestart))
	Expect(w.boots()).To(Equal(boots))
}

// hostFiles lists all in the directories that the profiles touch, with kinds, modes, owners, links and checksums.
// The guest has no find.
func (w *world) hostFiles(ctx context.Context) []string {
	GinkgoHelper()
	return strings.Split(w.sh(ctx, `all=$(du -a /etc /usr/local 2>/dev/null | cut -f2); stat -c '%N %A %u:%g' $all; `+
		`for f in $all; do if [ -f $f ] && [ ! -L $f ]; then set -- "$@" $f; fi; done; md5sum "$@"`), "\n")
}

// changesSince gives the lines of hostFiles that have gone, and those that have come.
func (w *world) changesSince(ctx context.Context, before []string) (changes []string) {
	GinkgoHelper()
	now := w.hostFiles(ctx)
	for _, line := range slices.Concat(before, now) {
		if !slices.Contains(now, line) {
			changes = append(changes, "- "+line)
		} else if !slices.Contains(before, line) {
			changes = append(changes, "+ "+line)
		}
	}
	return changes
}

func (w *world) unit(ctx context.Context, name, property string) string {
	GinkgoHelper()
	return w.sh(ctx, "systemctl show --value --property="+property+" "+name)
}

func (w *world) kubeletArgs(ctx context.Context) []string {
	GinkgoHelper()
	return strings.Split(w.sh(ctx, `tr '\0' '\n' </proc/`+w.unit(ctx, "kubelet", "MainPID")+"/cmdline"), "\n")
}

// awaitDisarmed waits until the host has ended its update, one way or the other.
func (w *world) awaitDisarmed(ctx context.Context) {
	GinkgoHelper()
	w.eventually(ctx, func(g Gomega) {
		g.Expect(w.sh(ctx, "systemctl list-units --all --no-legend 'capi-reboot*'; ls "+layout.UnitDir)).NotTo(ContainSubstring("capi-reboot"))
	})
}

func (w *world) expectNoPodOrSecret(ctx context.Context) {
	GinkgoHelper()
	w.eventually(ctx, func(g Gomega) {
		for _, list := range []client.ObjectList{&corev1.PodList{}, &corev1.SecretList{}} {
			g.Expect(w.cluster.Workload.Client.List(ctx, list, client.InNamespace(rebootv1.HostNamespace))).To(Succeed())
			g.Expect(meta.LenList(list)).To(BeZero(), "a %T is not empty", list)
		}
	})
}

// explainUpdate shows what it can: the API server may be stopped, and the guest in the middle of a boot.
func (w *world) explainUpdate(ctx context.Context) {
	machines, _ := w.cluster.WorkerMachines(ctx, deployment)
	for _, machine := range machines {
		say("Machine %s: %s\n%v", machine.Name, machine.Annotations[rebootv1.HostProfileAnnotation],
			meta.FindStatusCondition(machine.Status.Conditions, rebootv1.HostProfileUpToDateCondition))
	}
	var pods corev1.PodList
	if w.cluster.Workload.Client.List(ctx, &pods, client.InNamespace(rebootv1.HostNamespace)) == nil {
		for _, pod := range pods.Items {
			say("Pod %s %v: %s", pod.Name, pod.Annotations, &pod.Status)
		}
	}
	fmt.Println(w.guest.Run(ctx, "set +e; systemctl status --no-pager --lines=0 kubelet 'capi-reboot*'; "+
		"journalctl --no-pager --lines=40 --unit='capi-reboot*'; ls -lR "+layout.StateDir+"; tail /var/log/pods/"+rebootv1.HostNamespace+"_*/*/*.log; true"))
}
