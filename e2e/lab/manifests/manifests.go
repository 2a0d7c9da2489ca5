// Package manifests installs a provider's shipped manifests for a manager that runs as a local process.
package manifests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/components"
)

// Set is a provider's objects, sorted by when and how they are installed.
type Set struct {
	CRDs       []*apiextensionsv1.CustomResourceDefinition
	Mutating   []*admissionv1.MutatingWebhookConfiguration
	Validating []*admissionv1.ValidatingWebhookConfiguration
	// Deployment is the manager's. It is read, not installed.
	Deployment *appsv1.Deployment
	// Others are namespaces, RBAC and the like.
	Others []client.Object
}

// Kustomize builds the kustomization in dir.
func Kustomize(scheme *runtime.Scheme, dir string) (*Set, error) {
	documents, err := Render(dir)
	if err != nil {
		return nil, err
	}
	set := &Set{}
	return set, set.addDocuments(scheme, documents)
}

// Render gives what `kustomize build dir` prints.
func Render(dir string) ([]byte, error) {
	resources, err := components.Kustomize(dir)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

// Read loads the files that match the patterns.
func Read(scheme *runtime.Scheme, patterns ...string) (*Set, error) {
	set := &Set{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			return nil, errors.Join(fmt.Errorf("no file matches %s", pattern), err)
		}
		for _, path := range paths {
			documents, err := os.ReadFile(path)
			if err == nil {
				err = set.addDocuments(scheme, documents)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return set, nil
}

func (s *Set) addDocuments(scheme *runtime.Scheme, documents []byte) error {
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for reader := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(documents))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var kind metav1.TypeMeta
		if yaml.Unmarshal(document, &kind) == nil && kind.GroupVersionKind().Group == "cert-manager.io" {
			continue // The lab issues certificates itself.
		}
		decoded, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return err
		}
		object, ok := decoded.(client.Object)
		if !ok {
			return fmt.Errorf("a %s cannot be installed", kind.Kind)
		}
		s.add(object)
	}
}

func (s *Set) add(object client.Object) {
	switch typed := object.(type) {
	case *apiextensionsv1.CustomResourceDefinition:
		s.CRDs = append(s.CRDs, typed)
	case *admissionv1.MutatingWebhookConfiguration:
		s.Mutating = append(s.Mutating, typed)
	case *admissionv1.ValidatingWebhookConfiguration:
		s.Validating = append(s.Validating, typed)
	case *appsv1.Deployment:
		s.Deployment = typed
	default:
		s.Others = append(s.Others, object)
	}
}

// KeepStorageVersions drops all other versions, which would be served wrongly without a conversion webhook.
func (s *Set) KeepStorageVersions() {
	for _, crd := range s.CRDs {
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return !v.Storage
		})
	}
}
