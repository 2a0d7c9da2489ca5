package provider

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The kinds that only a ClusterClass needs. Its workers must have a bootstrap template.
var (
	ClusterTemplateKind      = ClusterKind.GroupVersion().WithKind("LabClusterTemplate")
	ControlPlaneTemplateKind = ControlPlaneKind.GroupVersion().WithKind("LabControlPlaneTemplate")
	ConfigKind               = schema.GroupVersionKind{Group: "bootstrap.cluster.x-k8s.io", Version: version, Kind: "LabConfig"}
	ConfigTemplateKind       = ConfigKind.GroupVersion().WithKind("LabConfigTemplate")
)

// BootstrapData names the Secret of every Machine's bootstrap data. Cluster API never reads it, so it need not exist.
const BootstrapData = "bootstrap"

// LabClusterTemplate is what a ClusterClass makes a LabCluster from.
type LabClusterTemplate struct{ blankTemplate }

// LabControlPlaneTemplate is what it makes a LabControlPlane from. The topology gives its replicas and version.
type LabControlPlaneTemplate struct{ blankTemplate }

// LabConfigTemplate is what its MachineDeployments make LabConfigs from.
type LabConfigTemplate struct{ blankTemplate }

type blankTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		Template struct {
			Spec struct{} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

func (t *blankTemplate) clone() blankTemplate {
	return blankTemplate{TypeMeta: t.TypeMeta, ObjectMeta: *t.DeepCopy()}
}

// DeepCopyObject implements runtime.Object.
func (t *LabClusterTemplate) DeepCopyObject() runtime.Object { return &LabClusterTemplate{t.clone()} }

// DeepCopyObject implements runtime.Object.
func (t *LabControlPlaneTemplate) DeepCopyObject() runtime.Object {
	return &LabControlPlaneTemplate{t.clone()}
}

// DeepCopyObject implements runtime.Object.
func (t *LabConfigTemplate) DeepCopyObject() runtime.Object { return &LabConfigTemplate{t.clone()} }

// TemplateReference points a ClusterClass to a template of one of the provider's kinds.
func TemplateReference(kind schema.GroupVersionKind, name string) clusterv1.ClusterClassTemplateReference {
	return clusterv1.ClusterClassTemplateReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: name}
}

const (
	provisioned = `{"status":{"initialization":{"provisioned":true}}}`
	configured  = `{"status":{"initialization":{"dataSecretCreated":true},"dataSecretName":"` + BootstrapData + `"}}`
)

// reportReady looks after a kind that has nothing to do but say that it is ready, which it says again after a move.
func reportReady(manager ctrl.Manager, kind schema.GroupVersionKind, status string) error {
	r := readyReporter{Client: manager.GetClient(), kind: kind, status: status}
	return ctrl.NewControllerManagedBy(manager).WithOptions(options()).For(r.object(client.ObjectKey{})).Complete(r)
}

type readyReporter struct {
	client.Client
	kind   schema.GroupVersionKind
	status string
}

func (r readyReporter) object(key client.ObjectKey) client.Object {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	object.SetGroupVersionKind(r.kind)
	return object
}

func (r readyReporter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	err := r.Status().Patch(ctx, r.object(request.NamespacedName), client.RawPatch(types.MergePatchType, []byte(r.status)))
	return ctrl.Result{}, client.IgnoreNotFound(err)
}
