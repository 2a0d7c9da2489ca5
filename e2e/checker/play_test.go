package checker_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// play acts out one reboot by hand. Each step is right on its own; a spec breaks a promise by leaving one out,
// or by taking it at the wrong time.
type play struct {
	record   *rebootv1.MachineReboot
	machine  *clusterv1.Machine
	node     *corev1.Node
	pod      *corev1.Pod
	method   rebootv1.MethodType
	deadline time.Time
}

func request(name string, change ...func(*rebootv1.MachineReboot)) *play {
	p := &play{machine: machine(name), node: node(name)}
	Expect(api.Get(ctx, client.ObjectKeyFromObject(p.node), p.node)).To(Succeed())
	bootID := p.node.Status.NodeInfo.BootID
	p.record = &rebootv1.MachineReboot{ObjectMeta: named(name + "-" + bootID), Spec: rebootv1.MachineRebootSpec{MachineName: name, BootID: bootID}}
	p.record.Labels = map[string]string{rebootv1.PhaseLabel: string(rebootv1.PhasePending)}
	for _, f := range change {
		f(p.record)
	}
	create(p.record)
	return p
}

func overriding(o ...rebootv1.Override) func(*rebootv1.MachineReboot) {
	return func(r *rebootv1.MachineReboot) { r.Spec.Override = o }
}

func triggered(r *rebootv1.MachineReboot) {
	r.Labels[rebootv1.TriggerLabel] = rebootv1.TriggerRequestedAt
}

func (p *play) enter(phase rebootv1.Phase) *play {
	edit(p.record, func() { p.record.Labels[rebootv1.PhaseLabel] = string(phase) })
	editStatus(p.record, func() {
		meta.SetStatusCondition(&p.record.Status.Conditions, metav1.Condition{
			Type: rebootv1.ReadyCondition, Status: metav1.ConditionFalse, Reason: string(phase), Message: "Played by hand",
		})
	})
	return p
}

func (p *play) wait(reason, message string) {
	why := metav1.Condition{Type: rebootv1.RebootAllowedCondition, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	editStatus(p.record, func() { meta.SetStatusCondition(&p.record.Status.Conditions, why) })
	editStatus(p.machine, func() { meta.SetStatusCondition(&p.machine.Status.Conditions, why) })
}

func (p *play) start() *play { return p.grant().enter(rebootv1.PhasePreparing) }

func (p *play) grant() *play {
	edit(p.machine, func() {
		metav1.SetMetaDataLabel(&p.machine.ObjectMeta, rebootv1.InProgressLabel, "true")
		metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, rebootv1.GrantedToAnnotation, p.record.Name)
	})
	return p
}

func (p *play) shield() *play {
	edit(p.machine, func() {
		if !metav1.HasAnnotation(p.machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation) {
			p.machine.Annotations[clusterv1.MachineSkipRemediationAnnotation] = rebootv1.ShieldValue
		}
		p.machine.Spec.ReadinessGates = []clusterv1.MachineReadinessGate{{ConditionType: rebootv1.InServiceCondition}}
	})
	return p
}

func (p *play) cordon() *play {
	edit(p.node, func() {
		if !p.node.Spec.Unschedulable {
			p.node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&p.node.ObjectMeta, rebootv1.CordonedByAnnotation, p.record.Name)
		}
	})
	return p.enter(rebootv1.PhaseDraining)
}

func (p *play) prepare() *play { return p.start().shield().cordon() }

func (p *play) issue() *play {
	return p.enter(rebootv1.PhaseRebooting).createPod(p.kernelBoot())
}

func (p *play) kernelBoot() string { return strings.Split(p.record.Spec.BootID, "+")[0] }

func (p *play) order() string {
	return fmt.Sprintf(`{"reboot":%q,"bootID":%q,"method":%q,"deadline":%q}`,
		p.record.Name, p.record.Spec.BootID, p.method, p.deadline.UTC().Format(time.RFC3339))
}

func (p *play) createPod(bootID string) *play {
	p.pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, GenerateName: "reboot-", Labels: map[string]string{rebootv1.HostPodLabel: "reboot"}},
		Spec: corev1.PodSpec{NodeName: p.node.Name, Containers: []corev1.Container{
			{Name: "c", Image: "none", Args: []string{"reboot", "--boot-id=" + bootID}},
		}},
	}
	p.pod.Annotations = map[string]string{rebootv1.OrderAnnotation: p.order()}
	create(p.pod)
	return p
}

func (p *play) signal() *play {
	watcher.Signalled(p.node.Name, p.kernelBoot())
	return p
}

func (p *play) comeBack() *play {
	boot(p.node.Name, p.record.Spec.BootID+"-next")
	return p.enter(rebootv1.PhaseVerifying)
}

func (p *play) uncordon() *play {
	edit(p.node, func() {
		if metav1.HasAnnotation(p.node.ObjectMeta, rebootv1.CordonedByAnnotation) {
			p.node.Spec.Unschedulable = false
			delete(p.node.Annotations, rebootv1.CordonedByAnnotation)
		}
	})
	return p
}

func (p *play) deletePod() *play {
	if p.pod != nil {
		Expect(api.Delete(ctx, p.pod, client.GracePeriodSeconds(0))).To(Succeed())
	}
	return p
}

func (p *play) release() *play {
	edit(p.machine, func() {
		if p.machine.Annotations[clusterv1.MachineSkipRemediationAnnotation] == rebootv1.ShieldValue {
			delete(p.machine.Annotations, clusterv1.MachineSkipRemediationAnnotation)
		}
		delete(p.machine.Annotations, rebootv1.GrantedToAnnotation)
		delete(p.machine.Labels, rebootv1.InProgressLabel)
		p.machine.Spec.ReadinessGates = nil
	})
	return p
}

func (p *play) cleanUp() *play { return p.uncordon().deletePod().release() }

// finish takes a drained Machine through its reboot and back into service.
func (p *play) finish() *play {
	return p.issue().signal().comeBack().cleanUp().enter(rebootv1.PhaseSucceeded)
}
