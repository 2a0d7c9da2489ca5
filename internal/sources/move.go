package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
)

// MoveLabel has clusterctl move an object, whatever its value. An owner reference would too, but would also have
// the object deleted with the profile.
const MoveLabel = "clusterctl.cluster.x-k8s.io/move"

// UsedBy lists the sources of some profiles, valid or not.
func UsedBy(profiles ...rebootv1.HostProfile) []profile.Source {
	var used []profile.Source
	for i := range profiles {
		used = append(used, profile.SourcesOf(&profiles[i])...)
	}
	return used
}

// Label puts MoveLabel on the sources of a namespace that are used, and takes it off the others where it is ours.
//
// In a move a source may arrive before its profile, and then lacks the label until that is there. On the side that
// is left, it loses the label with its profile. Neither matters, since clusterctl has made its list by then.
func Label(ctx context.Context, c client.Client, namespace string, used []profile.Source) error {
	var errs []error
	for _, kind := range Kinds() {
		list := &metav1.PartialObjectMetadataList{TypeMeta: Metadata(kind + "List").TypeMeta}
		if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return err
		}
		for _, old := range list.Items {
			value, labelled := old.Labels[MoveLabel]
			wanted := slices.Contains(used, profile.Source{Kind: kind, Name: old.Name})
			if (wanted && !labelled) || (!wanted && value == rebootv1.ShieldValue) {
				errs = append(errs, setLabel(ctx, c, kind, old.ObjectMeta, wanted))
			}
		}
	}
	return errors.Join(errs...)
}

// setLabel spells its patch out. One worked out from the cache, which holds no other labels, would remove them all.
func setLabel(ctx context.Context, c client.Writer, kind profile.Kind, old metav1.ObjectMeta, wanted bool) error {
	value := "null"
	if wanted {
		value = strconv.Quote(rebootv1.ShieldValue)
	}
	object := Metadata(kind)
	object.Namespace, object.Name = old.Namespace, old.Name
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "labels": {%q: %s}}}`, old.ResourceVersion, MoveLabel, value)
	// After a lost race the watch brings the winner's write.
	if err := c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("setting the label %s of %s %s: %w", MoveLabel, kind, old.Name, err)
	}
	return nil
}
