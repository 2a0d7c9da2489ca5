// Package kured reads the DaemonSets of kured, another tool that reboots nodes: whether it runs, how it is set up,
// and who holds its lock.
package kured

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

const program = "kured"

var namesProgram = regexp.MustCompile(`bin/kured(?:$|[\s"';])`)

// Container returns the one that runs kured, or nil. Names prove nothing: a chart makes them from the release's.
func Container(ds *appsv1.DaemonSet) *corev1.Container {
	containers := ds.Spec.Template.Spec.Containers
	// A sidecar may borrow the image for its shell, so the surer signs go first.
	for _, sign := range []func(corev1.Container) bool{startsDirectly, mentionsProgram, hasNodeID, hasImage} {
		if i := slices.IndexFunc(containers, sign); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

func startsDirectly(c corev1.Container) bool {
	if len(c.Command) == 0 {
		return hasImage(c) || hasNodeID(c)
	}
	return path.Base(c.Command[0]) == program
}

func mentionsProgram(c corev1.Container) bool {
	return slices.ContainsFunc(slices.Concat(c.Command, c.Args), namesProgram.MatchString)
}

func hasNodeID(c corev1.Container) bool {
	return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == variableOf("node-id") })
}

func hasImage(c corev1.Container) bool {
	name, _ := splitImage(c.Image)
	return name == program
}

func splitImage(image string) (name, tag string) {
	image, _, _ = strings.Cut(strings.TrimSpace(image), "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}

// releaseOf is nil if the image's tag does not say.
func releaseOf(c *corev1.Container) *version.Version {
	name, tag := splitImage(c.Image)
	release, err := version.ParseGeneric(tag)
	if err != nil || name != program || release.Major() != 1 {
		return nil
	}
	return release
}

// Name is a DaemonSet's namespace, if it has one, and name.
func Name(ds *appsv1.DaemonSet) string {
	return path.Join(ds.Namespace, ds.Name)
}

// Strip returns no more of a DaemonSet than Find reads. Any of them may carry the lock, so all keep their annotations.
func Strip(ds *appsv1.DaemonSet) *appsv1.DaemonSet {
	lean := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: ds.Namespace, Name: ds.Name, UID: ds.UID, ResourceVersion: ds.ResourceVersion, Annotations: maps.Clone(ds.Annotations),
	}}
	delete(lean.Annotations, corev1.LastAppliedConfigAnnotation)
	if c := Container(ds); c != nil {
		lean.Spec.Template.Spec.Containers = []corev1.Container{{Image: c.Image, Command: c.Command, Args: c.Args, Env: c.Env, EnvFrom: c.EnvFrom}}
		lean.Status = appsv1.DaemonSetStatus{
			ObservedGeneration: ds.Status.ObservedGeneration, DesiredNumberScheduled: ds.Status.DesiredNumberScheduled,
			CurrentNumberScheduled: ds.Status.CurrentNumberScheduled, NumberMisscheduled: ds.Status.NumberMisscheduled,
		}
	}
	return lean
}
