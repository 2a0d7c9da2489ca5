package simulation

import (
	"errors"
	"io/fs"
	"slices"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// deletionUnseen is how long a kubelet may still start a pod that has been deleted.
const deletionUnseen = 2 * time.Second

// ownPods are the manager's pods on the node.
func (h *host) ownPods() (found []*corev1.Pod) {
	for i := range h.api.pods.items {
		if pod := &h.api.pods.items[i]; pod.Spec.NodeName == h.name {
			found = append(found, pod)
		}
	}
	return found
}

// runPods starts the node's pods, even those that have run before.
func (h *host) runPods() {
	for _, pod := range h.ownPods() {
		h.start(pod)
	}
}

// runAgain reports whether the kubelet had lost track of a pod that has run, and so ran it once more.
func (h *host) runAgain(pod *corev1.Pod) bool {
	again := slices.Contains(h.ran, pod.UID) && h.canRun(pod)
	if again {
		h.runHelper(pod)
	}
	return again
}

func (h *host) canRun(pod *corev1.Pod) bool {
	return h.up && !slices.Contains(h.ended, pod.UID)
}

func (h *host) start(pod *corev1.Pod) {
	stuck := max(h.podsStuckUntil-h.elapsed, 0)
	if stuck > 0 {
		h.after(time.Second, func() {
			if h.has(pod) && !slices.Contains(h.ended, pod.UID) {
				h.feel(latePods)
				h.setState(pod, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}})
			}
		})
	}
	h.after(stuck+time.Second, func() {
		if h.has(pod) {
			h.after(h.dice.between(0, deletionUnseen), func() { h.runHelper(pod) })
		}
	})
}

func (h *host) has(pod *corev1.Pod) bool {
	stored := h.api.pods.get(pod.Name)
	return stored != nil && stored.UID == pod.UID
}

func (h *host) setState(pod *corev1.Pod, state corev1.ContainerState) {
	if h.has(pod) {
		pods.edit(h.world, pod.Name, func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: p.Spec.Containers[0].Name, State: state}}
		})
	}
}

func (h *host) runHelper(pod *corev1.Pod) {
	if !h.canRun(pod) {
		return
	}
	h.ran = append(h.ran, pod.UID)
	result := helper.Run(pod.Spec.Containers[0].Args, kernel{host: h, pod: pod})
	h.counts["helper runs that ended "+string(result.Outcome)]++
	h.log(h.name, "ran the helper: "+string(result.Outcome))
	// A report may be lost, and that of a helper which signals often is.
	if !h.dice.oneIn(4) && (h.up || h.dice.oneIn(2)) {
		h.ended = append(h.ended, pod.UID)
		h.setState(pod, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: result.Encode()}})
	}
}

// kernel is a host as the helper sees it. The method Signal uses no more of the interface than this.
type kernel struct {
	helper.Host
	host *host
	pod  *corev1.Pod
}

var quietProcfs = fstest.MapFS{"locks": {}}

func (k kernel) BootID() (string, error) { return k.host.bootID(), nil }
func (kernel) InitName() (string, error) { return "systemd", nil }
func (k kernel) Now() time.Time          { return k.host.clock() }
func (kernel) Procfs() fs.FS             { return quietProcfs }

func (k kernel) SignalInit(int) error {
	h := k.host
	if h.refusesUntil > h.elapsed {
		h.feel(refusedSignal)
		return errors.New("operation not permitted")
	}
	if h.deafUntil > h.elapsed {
		h.feel(ignoredSignal)
		return nil
	}
	h.oracle.signalled(h, k.pod)
	lasts := h.nextBoot
	if h.nextBoot = 0; lasts == 0 {
		lasts = h.dice.between(time.Second, gracePeriod+15*time.Second)
	} else {
		h.feel(slowBoot)
	}
	h.goDown(lasts)
	return nil
}
