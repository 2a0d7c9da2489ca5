package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

// Reading and writing objects. Each call goes to the API server that has the object's kind, and fails the spec
// on an error. To wait for a change, use Eventually(c.live(object)).

func (c *cluster) clientFor(o client.Object) client.Client {
	GinkgoHelper()
	kind, err := c.management.GroupVersionKindFor(o)
	Expect(err).NotTo(HaveOccurred())
	if strings.HasSuffix(kind.Group, clusterv1.GroupVersion.Group) {
		return c.management
	}
	return c.workload
}

// named is metadata for an object in the Cluster's namespace.
func (c *cluster) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name}
}

// live returns a function that reads the object afresh.
func (c *cluster) live(o client.Object) func() (client.Object, error) {
	reader := c.clientFor(o)
	return func() (client.Object, error) {
		fresh := o.DeepCopyObject().(client.Object) //nolint:forcetypeassert // A copy has the type of its original.
		return fresh, reader.Get(ctx, client.ObjectKeyFromObject(o), fresh)
	}
}

// gone returns a function that reports whether the object no longer exists.
func (c *cluster) gone(o client.Object) func() bool {
	read := c.live(o)
	return func() bool {
		_, err := read()
		return apierrors.IsNotFound(err)
	}
}

// read refreshes the object, and returns it.
func read[T client.Object](c *cluster, o T) T {
	GinkgoHelper()
	Expect(c.clientFor(o).Get(ctx, client.ObjectKeyFromObject(o), o)).To(Succeed())
	return o
}

func (c *cluster) machine(name string) *clusterv1.Machine {
	GinkgoHelper()
	return read(c, &clusterv1.Machine{ObjectMeta: c.named(name)})
}

// node is the Node object. The simulated machine behind it is c.Node.
func (c *cluster) node(name string) *corev1.Node {
	GinkgoHelper()
	return read(c, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (c *cluster) deployment(name string) *clusterv1.MachineDeployment {
	GinkgoHelper()
	return read(c, &clusterv1.MachineDeployment{ObjectMeta: c.named(name)})
}

func (c *cluster) controlPlane() *provider.LabControlPlane {
	GinkgoHelper()
	return read(c, &provider.LabControlPlane{ObjectMeta: c.named(c.ControlPlaneName())})
}

// object is the Cluster object itself.
func (c *cluster) object() *clusterv1.Cluster {
	GinkgoHelper()
	return read(c, &clusterv1.Cluster{ObjectMeta: c.named(c.Name)})
}

func (c *cluster) machines() []clusterv1.Machine {
	GinkgoHelper()
	machines, err := c.Machines(ctx)
	Expect(err).NotTo(HaveOccurred())
	return machines
}

// records lists the namespace's MachineReboots, by name.
func (c *cluster) records() []*rebootv1.MachineReboot {
	GinkgoHelper()
	var list rebootv1.MachineRebootList
	Expect(c.management.List(ctx, &list, client.InNamespace(c.Namespace))).To(Succeed())
	records := make([]*rebootv1.MachineReboot, len(list.Items))
	for i := range list.Items {
		records[i] = &list.Items[i]
	}
	return records
}

// pods lists those of a namespace in the workload cluster. The reboot pods are in rebootv1.HostNamespace.
func (c *cluster) pods(namespace string) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(c.workload.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	return list.Items
}

// eventsOn returns a function that lists the events on a management object, each as "Type Reason: message".
func (c *cluster) eventsOn(o client.Object) func() ([]string, error) {
	return func() ([]string, error) {
		var list corev1.EventList
		err := c.management.List(ctx, &list, client.InNamespace(c.Namespace), client.MatchingFields{"involvedObject.uid": string(o.GetUID())})
		var lines []string
		for _, event := range list.Items {
			lines = append(lines, fmt.Sprintf("%s %s: %s", event.Type, event.Reason, event.Message))
		}
		return lines, err
	}
}

func (c *cluster) create(o client.Object) {
	GinkgoHelper()
	Expect(c.clientFor(o).Create(ctx, o)).To(Succeed())
}

func (c *cluster) delete(o client.Object, options ...client.DeleteOption) {
	GinkgoHelper()
	Expect(c.clientFor(o).Delete(ctx, o, options...)).To(Succeed())
}

// tryEdit refreshes the object, calls change and stores the result, again if another writer came between.
func (c *cluster) tryEdit(o client.Object, change func()) error {
	return rewrite(c.clientFor(o), o, change, func() error { return c.clientFor(o).Update(ctx, o) })
}

func (c *cluster) edit(o client.Object, change func()) {
	GinkgoHelper()
	Expect(c.tryEdit(o, change)).To(Succeed())
}

func (c *cluster) editStatus(o client.Object, change func()) {
	GinkgoHelper()
	Expect(rewrite(c.clientFor(o), o, change, func() error { return c.clientFor(o).Status().Update(ctx, o) })).To(Succeed())
}

func rewrite(reader client.Reader, o client.Object, change func(), store func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 100, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		if err := reader.Get(ctx, client.ObjectKeyFromObject(o), o); err != nil {
			return err
		}
		change()
		return store()
	})
}

func (c *cluster) tryAnnotate(o client.Object, key, value string) error {
	return c.tryEdit(o, func() {
		annotations := map[string]string{}
		maps.Copy(annotations, o.GetAnnotations())
		annotations[key] = value
		o.SetAnnotations(annotations)
	})
}

func (c *cluster) annotate(o client.Object, key, value string) {
	GinkgoHelper()
	Expect(c.tryAnnotate(o, key, value)).To(Succeed())
}

func (c *cluster) unannotate(o client.Object, key string) {
	GinkgoHelper()
	c.edit(o, func() { delete(o.GetAnnotations(), key) })
}

// cordon and uncordon act as an administrator does with kubectl.
func (c *cluster) cordon(name string) {
	GinkgoHelper()
	node := c.node(name)
	c.edit(node, func() { node.Spec.Unschedulable = true })
}

func (c *cluster) uncordon(name string) {
	GinkgoHelper()
	node := c.node(name)
	c.edit(node, func() { node.Spec.Unschedulable = false })
}

// setMachineCondition writes a condition as a third party would, with the given age.
func (c *cluster) setMachineCondition(name, conditionType string, status metav1.ConditionStatus, age time.Duration) {
	GinkgoHelper()
	machine := c.machine(name)
	c.editStatus(machine, func() {
		meta.RemoveStatusCondition(&machine.Status.Conditions, conditionType)
		meta.SetStatusCondition(&machine.Status.Conditions, metav1.Condition{
			Type: conditionType, Status: status, Reason: "SetBySpec", LastTransitionTime: metav1.NewTime(time.Now().Add(-age)),
		})
	})
}

// setNodeCondition is setMachineCondition for a Node, and for a type that its kubelet does not write.
func (c *cluster) setNodeCondition(name string, conditionType corev1.NodeConditionType, status corev1.ConditionStatus, age time.Duration) {
	GinkgoHelper()
	node := c.node(name)
	c.editStatus(node, func() {
		node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == conditionType })
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: conditionType, Status: status, Reason: "SetBySpec", LastTransitionTime: metav1.NewTime(time.Now().Add(-age)),
		})
	})
}

// wipeStatus drops it as a restore does.
func (c *cluster) wipeStatus(objects ...client.Object) {
	GinkgoHelper()
	for _, o := range objects {
		Expect(c.management.Status().Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`)))).To(Succeed())
		Expect(o).To(HaveField("Status.Conditions", BeEmpty()))
	}
}

// editKubeconfig changes the one with which the product reaches the workload cluster.
func (c *cluster) editKubeconfig(change func(*clientcmdapi.Config)) {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: c.named(c.Name + "-kubeconfig")}
	Expect(c.management.Get(ctx, client.ObjectKeyFromObject(secret), secret)).To(Succeed())
	config, err := clientcmd.Load(secret.Data["value"])
	Expect(err).NotTo(HaveOccurred())
	change(config)
	secret.Data["value"], err = clientcmd.Write(*config)
	Expect(err).NotTo(HaveOccurred())
	Expect(c.management.Update(ctx, secret)).To(Succeed())
}
