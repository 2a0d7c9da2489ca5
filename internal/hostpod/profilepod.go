package hostpod

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	shareContainer = "share-helper"

	// The kubelet divides this among the termination messages of a pod's containers.
	podMessageBytes = 12 << 10
)

var orderKey = path.Base(layout.OrderFile)

// ProfilePod gives the pod for a request. It requests nothing, so that it displaces no workload for CPU or memory.
func ProfilePod(r ProfileRequest) *corev1.Pod {
	label, args := rebootv1.HostPodDrift, []string{layout.Command, string(r.Job.Job)}
	if r.Job.Job != hostspec.Probe {
		label, args = rebootv1.HostPodProfile, append(args, "--id="+r.Job.ID)
	}
	pod := helperPod(label, r.NodeName, r.Options, args)
	pod.Name, pod.Annotations = r.Name, r.Job.Annotations()
	main := &pod.Spec.Containers[0]
	main.Resources = resources("0", "0")
	if r.Job.Job == hostspec.Probe {
		allowReading(&pod.Spec)
		return pod
	}
	pod.Spec.PriorityClassName = cmp.Or(r.Options.PriorityClassName, rules.DefaultPriorityClass)
	allowUpdate(&pod.Spec)
	main.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")}
	if r.Options.Resources != nil {
		main.Resources = *r.Options.Resources.DeepCopy()
	}
	if r.Order != nil {
		secret := &corev1.SecretVolumeSource{SecretName: orderSecret(r.Job).Name, DefaultMode: new(int32(0o400))}
		order := addVolume(&pod.Spec, "order", path.Dir(layout.OrderFile), corev1.VolumeSource{Secret: secret})
		addFetching(&pod.Spec, r.Order)
		main.VolumeMounts = append(main.VolumeMounts, readOnly(order))
	}
	return pod
}

// orderSecret is named for the update, so that no pod can be given another's order.
func orderSecret(job stored.ProfileJob) *corev1.Secret {
	sum := sha256.Sum256([]byte(job.Machine + "/" + job.ID))
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: fmt.Sprintf("profile-order-%x", sum[:10])}}
}

// addFetching has the node's own runtime pull each image, and runs nothing in it but the helper.
func addFetching(spec *corev1.PodSpec, order *hostspec.Order) {
	pairs := map[string][]string{}
	for _, file := range order.Bundle.Files {
		if file.Image != nil && slices.Contains(order.Fetch, file.Path) {
			pairs[file.Image.Reference] = append(pairs[file.Image.Reference], file.Path, file.Image.Path)
		}
	}
	if len(pairs) == 0 {
		return
	}
	main := &spec.Containers[0]
	bin := addVolume(spec, "helper", path.Dir(layout.SharedHelper), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	files := addVolume(spec, "files", layout.FetchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	add := func(name, image, program string, args []string, mounts ...corev1.VolumeMount) {
		c := main.DeepCopy()
		c.Name, c.Image, c.Command, c.Args, c.VolumeMounts = name, image, []string{program}, literal(args), mounts
		c.WorkingDir, c.SecurityContext = "/", confined()
		// These see nothing of the host, so the runtime's own type will do.
		c.SecurityContext.SELinuxOptions = nil
		spec.InitContainers = append(spec.InitContainers, *c)
	}
	add(shareContainer, main.Image, main.Command[0], []string{layout.Command, layout.Share}, bin)
	for i, image := range slices.Sorted(maps.Keys(pairs)) {
		args := append([]string{layout.Command, layout.Fetch}, pairs[image]...)
		add(fmt.Sprintf("fetch-%d", i), image, layout.SharedHelper, args, readOnly(bin), files)
	}
	main.VolumeMounts = append(main.VolumeMounts, readOnly(files))
	main.Args = append(main.Args, fmt.Sprintf("--report-bytes=%d", podMessageBytes/(len(spec.InitContainers)+1)))
}

func addVolume(spec *corev1.PodSpec, name, dir string, source corev1.VolumeSource) corev1.VolumeMount {
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	return corev1.VolumeMount{Name: name, MountPath: dir}
}

func readOnly(m corev1.VolumeMount) corev1.VolumeMount {
	m.ReadOnly = true
	return m
}
