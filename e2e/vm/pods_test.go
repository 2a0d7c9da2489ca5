package vm_test

import (
	"context"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/vm/guest"
)

var onGuest = client.MatchingFields{"spec.nodeName": nodeName}

// runOnGuest makes a pod that only the guest can take, and that restricted Pod Security allows.
func runOnGuest(template *corev1.PodTemplateSpec) {
	template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: nodeName}
	template.Spec.AutomountServiceAccountToken = new(false)
	template.Spec.TerminationGracePeriodSeconds = new(int64(120))
	template.Spec.Containers = []corev1.Container{{
		Name:            "pause",
		Image:           guest.PauseImage,
		ImagePullPolicy: corev1.PullNever,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}
}

// podLog holds the pods that came and went on a node, in the API server's order.
type podLog struct {
	mutex  sync.Mutex
	events []podEvent
}

type podEvent struct {
	Type watch.EventType
	Pod  *corev1.Pod
}

func watchPods(ctx context.Context, c client.WithWatch, node string) *podLog {
	onNode := client.MatchingFields{"spec.nodeName": node}
	// With an old etcd, a watch that names no resourceVersion can time out.
	var present corev1.PodList
	Expect(c.List(ctx, &present, onNode)).To(Succeed())
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: present.ResourceVersion}}
	// The watch outlives the step that starts it.
	watcher, err := c.Watch(context.WithoutCancel(ctx), &corev1.PodList{}, from, onNode)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(watcher.Stop)

	log := &podLog{}
	go func() {
		for event := range watcher.ResultChan() {
			log.add(event)
		}
	}()
	return log
}

// add keeps errors too, with no pod, so that a broken watch shows in the failure.
func (l *podLog) add(event watch.Event) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if event.Type != watch.Modified {
		pod, _ := event.Object.(*corev1.Pod)
		l.events = append(l.events, podEvent{event.Type, pod})
	}
}

func (l *podLog) all() []podEvent {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.events)
}

func evictOneAndThenOrderTheReboot() OmegaMatcher {
	return HaveExactElements(podChange(watch.Deleted, "default"), podChange(watch.Added, rebootv1.HostNamespace))
}

func podChange(change watch.EventType, namespace string) OmegaMatcher {
	return And(HaveField("Type", change), HaveField("Pod.Namespace", namespace))
}
