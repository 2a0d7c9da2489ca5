package drain_test

import (
	"context"
	"crypto/sha256"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/drain"
)

const driver = "disk.example.org"

var oneGiB = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}

func claimSpec(volumeName string) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: oneGiB},
		VolumeName:  volumeName,
	}
}

// disk is a PersistentVolume, bound to a claim of the given name.
type disk string

func (d disk) volume() string { return namespace + "-" + string(d) }
func (d disk) handle() string { return "vol-" + d.volume() }
func (d disk) unique() string { return "kubernetes.io/csi/" + driver + "^" + d.handle() }

func (d disk) create(ctx context.Context) {
	GinkgoHelper()
	d.createFrom(ctx, corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: d.handle()}})
}

func (d disk) createFrom(ctx context.Context, source corev1.PersistentVolumeSource) {
	GinkgoHelper()
	Expect(admin.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: d.volume()},
		Spec:       corev1.PersistentVolumeSpec{AccessModes: claimSpec("").AccessModes, Capacity: oneGiB, PersistentVolumeSource: source},
	})).To(Succeed())
	Expect(admin.Create(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: named(string(d)), Spec: claimSpec(d.volume())})).To(Succeed())
}

func (d disk) attachTo(ctx context.Context, node string) *storagev1.VolumeAttachment {
	GinkgoHelper()
	volume := d.volume()
	attachment := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("csi-%x", sha256.Sum256([]byte(d.handle()+driver+node)))},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
		},
	}
	Expect(admin.Create(ctx, attachment)).To(Succeed())
	attachment.Status.Attached = true
	Expect(admin.Status().Update(ctx, attachment)).To(Succeed())
	return attachment
}

func (d disk) mounted(pod *corev1.Pod) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: string(d), VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: string(d)},
	}})
}

func withEphemeralScratch(pod *corev1.Pod) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{
		Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claimSpec("")}},
	}})
}

// showOnNode sets the Node's attached volumes, and leaves the Drainer's copy of the Node stale.
func showOnNode(ctx context.Context, disks ...disk) {
	GinkgoHelper()
	node := drainer.Node.DeepCopy()
	node.ResourceVersion = ""
	for _, d := range disks {
		node.Status.VolumesAttached = append(node.Status.VolumesAttached, corev1.AttachedVolume{Name: corev1.UniqueVolumeName(d.unique())})
	}
	Expect(admin.Status().Update(ctx, node)).To(Succeed())
}

var _ = Describe("Volumes", func() {
	const data = disk("data")
	skipped := labelled(clusterv1.PodDrainLabel, "skip")

	It("is not drained until an evicted pod's volume has detached", func(ctx SpecContext) {
		data.create(ctx)
		attachment := data.attachTo(ctx, drainer.Node.Name)
		showOnNode(ctx, data)
		db := runPod(ctx, "db", data.mounted)
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("db")}))

		remove(ctx, db)
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Volumes: []string{data.volume()}}))
		Expect(drainer.Evict(ctx)).To(Equal("waiting for volume " + data.volume() + " to detach"))

		By("being gone from the Node's status first")
		showOnNode(ctx)
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Volumes: []string{data.volume()}}))

		attachment.Status.Attached = false
		Expect(admin.Status().Update(ctx, attachment)).To(Succeed())
		data.attachTo(ctx, "w2")
		Expect(drainer.Remaining(ctx)).To(Satisfy(drain.Remaining.Empty))
	})

	It("waits for a volume that only the Node's status shows", func(ctx SpecContext) {
		showOnNode(ctx, data)
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Volumes: []string{data.unique()}}))
	})

	It("does not wait for the volumes of pods that stay", func(ctx SpecContext) {
		disks := []disk{"agent", "skipped", "unselected", "cache-scratch", data}
		for _, d := range disks {
			d.create(ctx)
			d.attachTo(ctx, drainer.Node.Name)
		}
		disk("status-only").create(ctx)
		showOnNode(ctx, append(disks, "status-only")...)
		drainer.PodSelector = mustSelect("app != unselected")
		runPod(ctx, "agent", ofDaemonSet(ctx), disk("agent").mounted, disk("status-only").mounted)
		runPod(ctx, "skipped", skipped, disk("skipped").mounted, disk("no-such-claim").mounted)
		runPod(ctx, "unselected", disk("unselected").mounted)
		runPod(ctx, "cache", skipped, withEphemeralScratch)

		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Volumes: []string{data.volume()}}))
	})

	It("does not wait for a staying pod's volume of an older type that a CSI driver serves", func(ctx SpecContext) {
		data.createFrom(ctx, corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: data.handle()}})
		data.attachTo(ctx, drainer.Node.Name)
		showOnNode(ctx, data)
		runPod(ctx, "db", skipped, data.mounted)
		Expect(drainer.Remaining(ctx)).To(Satisfy(drain.Remaining.Empty))
	})

	It("waits for the volume of a skipped pod that has finished", func(ctx SpecContext) {
		data.create(ctx)
		showOnNode(ctx, data)
		stop(ctx, runPod(ctx, "job", skipped, data.mounted), corev1.PodSucceeded)
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Volumes: []string{data.unique()}}))
	})

	It("does not wait on a Machine that is excluded from the wait", func(ctx SpecContext) {
		showOnNode(ctx, data)
		drainer.Machine.Annotations = map[string]string{clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation: ""}
		Expect(drainer.Remaining(ctx)).To(Satisfy(drain.Remaining.Empty))
	})

	It("gives an error, not an empty node, when it cannot read the Node", func(ctx SpecContext) {
		Expect(admin.Delete(ctx, drainer.Node)).To(Succeed())
		Expect(drainer.Remaining(ctx)).Error().To(MatchError(apierrors.IsNotFound, "NotFound"))
	})
})
