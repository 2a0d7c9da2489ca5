package hostpod

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// ProbeRequest describes one probe of one node.
type ProbeRequest struct {
	Name, NodeName string
	Annotations    map[string]string
	Checks         helper.Checks
	// Timeout is how long the caller waits for the report. A command gets three quarters of it.
	Timeout time.Duration
	// Options are the user's settings, of which only Image and ImagePullSecrets apply.
	Options rebootv1.HostPod
}

// ProbePod gives the pod for a probe. It has no priority class and requests nothing, so it displaces no workload.
func ProbePod(r ProbeRequest) *corev1.Pod {
	pod := helperPod(rebootv1.HostPodProbe, r.NodeName, r.Options, r.Checks.Args(r.Timeout/4*3))
	pod.Name, pod.Annotations = r.Name, maps.Clone(r.Annotations)
	// Requests that are left out would be set to the limits.
	pod.Spec.Containers[0].Resources = resources("0", "0")
	if r.Timeout > 0 {
		// For when the manager is gone. Any sooner, it would hide why the pod never started.
		pod.Spec.ActiveDeadlineSeconds = new(int64(min(r.Timeout, 24*time.Hour).Seconds()) + 300)
	}
	// The whole root, since a link may lead anywhere, and a narrower path may not exist.
	mountReadOnly(&pod.Spec, "/")
	if len(r.Checks.Command) > 0 {
		allowCommand(&pod.Spec)
	}
	return pod
}

// CreateProbe creates the pod, and what it needs if that is missing. One of that name that is already there counts as success.
func CreateProbe(ctx context.Context, c client.Client, r ProbeRequest) error {
	if err := createPrepared(ctx, c, ProbePod(r)); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating the probe pod%s: %w", cure(err), err)
	}
	return nil
}

// ProbeReport gives the probe's report, if the pod carries one.
func ProbeReport(pod *corev1.Pod) (helper.Report, bool) {
	report, ok := helper.DecodeReport(lastWords(pod))
	report.BootID, report.Busy, report.Stamp = bound(report.BootID), bound(report.Busy), bound(report.Stamp)
	return report, ok
}

// ProbeTrouble says why a probe pod has no report yet or never will, or "" if it shows no fault.
// The text stays the same while the cause does, also from one pod to the next.
func ProbeTrouble(pod *corev1.Pod) string {
	if _, reported := ProbeReport(pod); reported || pod == nil {
		return ""
	}
	if _, old := Word(pod); old {
		return bound(fmt.Sprintf("the helper in the image %s cannot probe; use the manager's version", helperImage(pod)))
	}
	// The kubelet's and the runtime's messages hold amounts and container IDs, so only their reasons are given.
	switch ended := helperState(pod).Terminated; {
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		return describe("the kubelet rejected or ended the probe pod", pod.Status.Reason)
	case ended != nil:
		return describe(noReport("probe", ended), ended.Reason)
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		return "the probe pod ended with no report"
	default:
		return trouble(pod, "probe pod")
	}
}
