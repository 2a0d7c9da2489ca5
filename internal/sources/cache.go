package sources

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
)

// Kinds are those to watch.
func Kinds() []profile.Kind {
	return []profile.Kind{profile.Secret, profile.ConfigMap}
}

// Metadata returns an empty object with which to watch or get the metadata of a kind.
func Metadata(kind profile.Kind) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: corev1.SchemeGroupVersion.String(), Kind: string(kind)}}
}

// CacheOptions are for the cache that a Resolver reads. They start no watch.
func CacheOptions() map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{&corev1.Secret{}: {Transform: strip}, &corev1.ConfigMap{}: {Transform: strip}}
}

// strip drops annotations above all: kubectl apply copies a Secret's content into one.
func strip(in any) (any, error) {
	object, isMetadata := in.(*metav1.PartialObjectMetadata)
	if !isMetadata {
		return in, nil
	}
	kept := metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, UID: object.UID, ResourceVersion: object.ResourceVersion}
	if value, labelled := object.Labels[MoveLabel]; labelled {
		kept.Labels = map[string]string{MoveLabel: value}
	}
	return &metav1.PartialObjectMetadata{TypeMeta: object.TypeMeta, ObjectMeta: kept}, nil
}
