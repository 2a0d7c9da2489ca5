package e2e_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Asking for reboots, and setting the rules.

// requestOption changes a MachineReboot before it is sent.
type requestOption func(*rebootv1.MachineRebootSpec)

func immediately(spec *rebootv1.MachineRebootSpec) { spec.Start = rebootv1.StartImmediately }

func overriding(what ...rebootv1.Override) requestOption {
	return func(spec *rebootv1.MachineRebootSpec) { spec.Override = what }
}

// draft is a MachineReboot that has not been sent.
func (c *cluster) draft(machine string, options ...requestOption) *rebootv1.MachineReboot {
	record := &rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: "request-"},
		Spec:       rebootv1.MachineRebootSpec{MachineName: machine},
	}
	for _, option := range options {
		option(&record.Spec)
	}
	return record
}

// request creates a MachineReboot.
func (c *cluster) request(machine string, options ...requestOption) *rebootv1.MachineReboot {
	GinkgoHelper()
	record := c.draft(machine, options...)
	c.create(record)
	return record
}

// dryRun returns a function that sends a request as a dry run. The webhooks read a cache, so specs poll with it.
func (c *cluster) dryRun(machine string, options ...requestOption) func() error {
	return func() error { return c.management.Create(ctx, c.draft(machine, options...), client.DryRunAll) }
}

// requestAll annotates a Machine, a group or the Cluster with requested-at, and returns the value.
func (c *cluster) requestAll(o client.Object) string {
	GinkgoHelper()
	value := awaitNextSecond().UTC().Format(time.RFC3339)
	c.annotate(o, rebootv1.RequestedAtAnnotation, value)
	return value
}

// awaitNextSecond returns a time that is later than every join and boot so far, although times are whole seconds.
func awaitNextSecond() time.Time {
	at := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(at))
	return at
}

// recordOf waits until the Machine has exactly one record, such as one made for requested-at, and returns it.
func (c *cluster) recordOf(machine string) *rebootv1.MachineReboot {
	GinkgoHelper()
	var found []*rebootv1.MachineReboot
	Eventually(func() int {
		found = slices.DeleteFunc(c.records(), func(r *rebootv1.MachineReboot) bool { return r.Spec.MachineName != machine })
		return len(found)
	}).Should(Equal(1), "the number of records of "+machine)
	return found[0]
}

func (c *cluster) cancel(record *rebootv1.MachineReboot) {
	GinkgoHelper()
	c.edit(record, func() { record.Spec.Cancel = true })
}

// addPolicy creates a RebootPolicy, and waits until the manager has seen it.
func (c *cluster) addPolicy(spec rebootv1.RebootPolicySpec) *rebootv1.RebootPolicy {
	GinkgoHelper()
	policy := &rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: "policy-"}, Spec: spec}
	c.create(policy)
	c.awaitObserved(policy)
	return policy
}

// policyFor adds a policy that selects only these Machines.
func (c *cluster) policyFor(spec rebootv1.RebootPolicySpec, names ...string) *rebootv1.RebootPolicy {
	GinkgoHelper()
	spec.MachineSelector = c.selectOnly(names...)
	policy := c.addPolicy(spec)
	Eventually(func() *int32 { return read(c, policy).Status.Machines }).Should(HaveValue(BeEquivalentTo(len(names))))
	return policy
}

// selectOnly labels the Machines, and returns a selector that matches no other.
func (c *cluster) selectOnly(names ...string) *metav1.LabelSelector {
	GinkgoHelper()
	return c.label("example.org/case", names[0], names...)
}

// label labels the Machines, and returns a selector for that label.
func (c *cluster) label(key, value string, names ...string) *metav1.LabelSelector {
	GinkgoHelper()
	for _, name := range names {
		machine := c.machine(name)
		c.edit(machine, func() { machine.Labels[key] = value })
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

// editPolicy is edit that waits until the manager has seen the change.
func (c *cluster) editPolicy(policy *rebootv1.RebootPolicy, change func(*rebootv1.RebootPolicySpec)) {
	GinkgoHelper()
	c.edit(policy, func() { change(&policy.Spec) })
	c.awaitObserved(policy)
}

func (c *cluster) awaitObserved(policy *rebootv1.RebootPolicy) {
	GinkgoHelper()
	Eventually(func() int64 { return read(c, policy).Status.ObservedGeneration }).Should(Equal(policy.Generation))
}

// limit is a value of maxUnavailable, such as "2" or "50%".
func limit(text string) *intstr.IntOrString { return new(intstr.Parse(text)) }

// openWindow is a daily window that is open for another hour.
func openWindow() string { return dailyWindow(time.Now().Add(-time.Hour), time.Now().Add(time.Hour)) }

// closedWindow is a daily window that opens in about two hours, and that time.
func closedWindow() (string, time.Time) {
	opens := time.Now().Add(2 * time.Hour).Truncate(time.Minute)
	return dailyWindow(opens, opens.Add(time.Hour)), opens
}

// dailyWindow drops the seconds of both times.
func dailyWindow(start, end time.Time) string {
	return start.UTC().Format("15:04") + "-" + end.UTC().Format("15:04")
}

// freeze lasts between two times from now, rounded down to seconds. It is the quick way to close or open a window.
func freeze(from, until time.Duration) rebootv1.Freeze {
	now := time.Now()
	return rebootv1.Freeze{From: metav1.NewTime(now.Add(from)).Rfc3339Copy(), Until: metav1.NewTime(now.Add(until)).Rfc3339Copy()}
}

// inMessages is how messages give a time.
func inMessages(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// unfinished lists the records that have yet to succeed or be cancelled.
func (c *cluster) unfinished() []rebootv1.MachineReboot {
	GinkgoHelper()
	selector, err := labels.Parse(fmt.Sprintf("%s notin (%s, %s)", rebootv1.PhaseLabel, rebootv1.PhaseSucceeded, rebootv1.PhaseCancelled))
	Expect(err).NotTo(HaveOccurred())
	var list rebootv1.MachineRebootList
	Expect(c.management.List(ctx, &list, client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: selector})).To(Succeed())
	return list.Items
}
