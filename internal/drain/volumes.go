package drain

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A Node's status names a CSI volume as this, the driver, "^" and the volume's handle.
	csiPrefix = "kubernetes.io/csi/"

	attachmentsPerPage = 500
)

// volumesToDetach names the attached volumes that no staying pod uses.
func (d Drainer) volumesToDetach(ctx context.Context, staying []*corev1.Pod) ([]string, error) {
	attached, err := d.attachedVolumes(ctx)
	if err != nil || attached.Len() == 0 {
		return nil, err
	}
	for claim := range claimsOf(staying) {
		names, err := d.volumeNames(ctx, claim)
		if err != nil {
			return nil, err
		}
		attached.Delete(names...)
	}
	return sets.List(attached), nil
}

// attachedVolumes joins the Node's status and the VolumeAttachments, since either can lag the other.
// A volume goes by its PersistentVolume's name if an attachment gives that, or else by the Node's.
func (d Drainer) attachedVolumes(ctx context.Context) (sets.Set[string], error) {
	node := &corev1.Node{}
	if err := d.Workload.Get(ctx, client.ObjectKeyFromObject(d.Node), node); err != nil {
		return nil, err
	}
	attachments, err := AttachmentsOf(ctx, d.Workload, d.Node.Name)
	if err != nil {
		return nil, err
	}
	attached := sets.New[string]()
	for _, volume := range node.Status.VolumesAttached {
		name := attachmentName(volume.Name, node.Name)
		if i := slices.IndexFunc(attachments, func(a storagev1.VolumeAttachment) bool { return a.Name == name }); i >= 0 {
			attached.Insert(volumeOf(attachments[i]))
		} else {
			attached.Insert(string(volume.Name))
		}
	}
	for _, attachment := range attachments {
		if attachment.Status.Attached {
			attached.Insert(volumeOf(attachment))
		}
	}
	return attached, nil
}

// AttachmentsOf lists a Node's VolumeAttachments. The API server cannot select them by node.
func AttachmentsOf(ctx context.Context, c client.Reader, node string) ([]storagev1.VolumeAttachment, error) {
	var found []storagev1.VolumeAttachment
	for next := ""; ; {
		page := &storagev1.VolumeAttachmentList{}
		if err := c.List(ctx, page, client.Limit(attachmentsPerPage), client.Continue(next)); err != nil {
			return nil, err
		}
		for _, attachment := range page.Items {
			if attachment.Spec.NodeName == node {
				found = append(found, attachment)
			}
		}
		if next = page.Continue; next == "" {
			return found, nil
		}
	}
}

// attachmentName is the name that Kubernetes gives to the VolumeAttachment of a CSI volume. It is the
// only link to a PersistentVolume of an older type that a CSI driver now serves.
func attachmentName(volume corev1.UniqueVolumeName, nodeName string) string {
	driver, handle, _ := strings.Cut(strings.TrimPrefix(string(volume), csiPrefix), "^")
	return fmt.Sprintf("csi-%x", sha256.Sum256([]byte(handle+driver+nodeName)))
}

func volumeOf(attachment storagev1.VolumeAttachment) string {
	return ptr.Deref(attachment.Spec.Source.PersistentVolumeName, attachment.Name)
}

func claimsOf(pods []*corev1.Pod) sets.Set[client.ObjectKey] {
	claims := sets.New[client.ObjectKey]()
	for _, pod := range pods {
		for _, volume := range pod.Spec.Volumes {
			switch {
			case volume.PersistentVolumeClaim != nil:
				claims.Insert(client.ObjectKey{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})
			case volume.Ephemeral != nil:
				claims.Insert(client.ObjectKey{Namespace: pod.Namespace, Name: pod.Name + "-" + volume.Name})
			}
		}
	}
	return claims
}

// volumeNames returns each name that attachedVolumes may have for the volume of a claim.
func (d Drainer) volumeNames(ctx context.Context, key client.ObjectKey) ([]string, error) {
	claim := &corev1.PersistentVolumeClaim{}
	if err := d.Workload.Get(ctx, key, claim); err != nil || claim.Spec.VolumeName == "" {
		return nil, client.IgnoreNotFound(err)
	}
	names := []string{claim.Spec.VolumeName}
	volume := &corev1.PersistentVolume{}
	if err := d.Workload.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, volume); err != nil {
		return names, client.IgnoreNotFound(err)
	}
	if csi := volume.Spec.CSI; csi != nil {
		names = append(names, csiPrefix+csi.Driver+"^"+csi.VolumeHandle)
	}
	return names, nil
}
