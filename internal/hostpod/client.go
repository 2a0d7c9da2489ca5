package hostpod

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// PodSecurityPrefix begins the keys of the labels that the pods' namespace is given.
const PodSecurityPrefix = "pod-security.kubernetes.io/"

// Check makes what the pod needs, if it is missing, and asks the API server
// whether it would accept the pod.
//
// A namespace that exists is never relabelled: that would hand the hosts to
// everyone who may create pods in it, which is for its owner to decide.
func Check(ctx context.Context, c client.Client, r Request) error {
	if err := client.IgnoreAlreadyExists(createPrepared(ctx, c, Pod(r), client.DryRunAll)); err != nil {
		return fmt.Errorf("dry run of the reboot pod%s: %w", cure(err), err)
	}
	return nil
}

func prepare(ctx context.Context, c client.Client) error {
	if err := ensure(ctx, c, namespace()); err != nil {
		return fmt.Errorf("preparing namespace %s: %w", rebootv1.HostNamespace, err)
	}
	// Pods are refused until their ServiceAccount exists, and the controller
	// that makes the default one comes some time after the namespace.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: serviceAccount}}
	if err := ensure(ctx, c, account); err != nil {
		return fmt.Errorf("preparing ServiceAccount %s/%s: %w", account.Namespace, account.Name, err)
	}
	return nil
}

// createPrepared creates a pod, and what it needs if that is missing.
func createPrepared(ctx context.Context, c client.Client, pod *corev1.Pod, options ...client.CreateOption) error {
	err := c.Create(ctx, pod, options...)
	if apierrors.IsNotFound(err) || (apierrors.IsForbidden(err) && strings.Contains(err.Error(), "error looking up service account")) {
		if err := prepare(ctx, c); err != nil {
			return err
		}
		return c.Create(ctx, pod, options...)
	}
	return err
}

// Create creates the pod, and what it needs if that has gone since Check. One of that name that is already there counts as success.
func Create(ctx context.Context, c client.Client, r Request) error {
	if err := client.IgnoreAlreadyExists(createPrepared(ctx, c, Pod(r))); err != nil {
		return fmt.Errorf("creating the reboot pod%s: %w", cure(err), err)
	}
	return nil
}

// Get reads any of the helper's pods, and gives nil if there is none of that name.
func Get(ctx context.Context, c client.Reader, name string) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := c.Get(ctx, client.ObjectKey{Namespace: rebootv1.HostNamespace, Name: name}, pod)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the pod %s: %w", name, err)
	}
	return pod, nil
}

// Delete removes this very pod without waiting for its kubelet, which may be
// dead. It does not prove that the helper will not run: only the deadline does.
func Delete(ctx context.Context, c client.Client, pod *corev1.Pod) error {
	err := c.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	// A conflict means that the name has passed to another pod, so this one is gone.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("deleting the pod %s: %w", pod.Name, err)
}

// namespace allows hostPID whatever the cluster's default. Warn and audit are
// set too, or every reboot would be logged as a violation.
func namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: rebootv1.HostNamespace,
		Labels: map[string]string{
			PodSecurityPrefix + "enforce": "privileged",
			PodSecurityPrefix + "warn":    "privileged",
			PodSecurityPrefix + "audit":   "privileged",
		},
	}}
}

func ensure(ctx context.Context, c client.Client, object client.Object) error {
	err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
	if !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, object))
}

// cure gives advice for the refusals that have a known one. Admission plugins
// all answer Forbidden, so only the text tells them apart. The advice goes
// before the refusal, which is long and may be cut.
func cure(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "violates PodSecurity"):
		return fmt.Sprintf(" (to allow it, run in the workload cluster: kubectl label --overwrite namespace %s %senforce=privileged)",
			rebootv1.HostNamespace, PodSecurityPrefix)
	case strings.Contains(text, "no PriorityClass with name"), strings.Contains(text, "insufficient quota to match these scopes"):
		return fmt.Sprintf(" (set the RebootPolicy's priorityClassName to a class that namespace %s may use)", rebootv1.HostNamespace)
	default:
		return ""
	}
}
