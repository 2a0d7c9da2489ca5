package provider

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

// The kinds that stand in for Metal3's. A Metal3Machine is a LabMachine by another name, with a host that is
// named like its Machine.
var (
	Metal3MachineKind         = schema.GroupVersionKind{Group: MachineKind.Group, Version: "v1beta2", Kind: "Metal3Machine"}
	Metal3MachineTemplateKind = Metal3MachineKind.GroupVersion().WithKind("Metal3MachineTemplate")
	HostKind                  = schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}
)

// Metal3CRDs defines them, with no schema.
func Metal3CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return []*apiextensionsv1.CustomResourceDefinition{crd(Metal3MachineKind), crd(Metal3MachineTemplateKind), crd(HostKind)}
}

// Metal3MachineTemplate is what a MachineDeployment makes Metal3Machines from.
type Metal3MachineTemplate struct {
	LabMachineTemplate `json:",inline"`
}

// DeepCopyObject implements runtime.Object.
func (t *Metal3MachineTemplate) DeepCopyObject() runtime.Object {
	out := *t
	t.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// StartMetal3 is Start for Metal3Machines and the operator of their hosts. It needs Metal3CRDs.
func StartMetal3(ctx context.Context, config *rest.Config, hardware Hardware) (stop func() error, err error) {
	scheme, version := runtime.NewScheme(), Metal3MachineKind.GroupVersion()
	scheme.AddKnownTypeWithName(Metal3MachineKind, &LabMachine{})
	scheme.AddKnownTypeWithName(version.WithKind(Metal3MachineKind.Kind+"List"), &LabMachineList{})
	metav1.AddToGroupVersion(scheme, version)
	if err := errors.Join(clusterv1.AddToScheme(scheme), metal3.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return run(ctx, config, scheme, func(manager ctrl.Manager) error {
		return errors.Join(
			ctrl.NewControllerManagedBy(manager).WithOptions(options()).For(&LabMachine{}).
				Complete(machineReconciler{Client: manager.GetClient(), hardware: hardware, withHost: true}),
			ctrl.NewControllerManagedBy(manager).WithOptions(options()).For(&metal3.BareMetalHost{}).
				Complete(&operator{Client: manager.GetClient(), live: manager.GetAPIReader(), hardware: hardware, offAt: offTimes{}}),
		)
	})
}

// giveHost makes a provisioned host, and links it and the Metal3Machine both ways.
func (r machineReconciler) giveHost(ctx context.Context, infra *LabMachine, machine *clusterv1.Machine) error {
	host := &metal3.BareMetalHost{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: machine.Namespace, Name: machine.Name, Labels: map[string]string{clusterv1.ClusterNameLabel: machine.Spec.ClusterName},
		},
		Spec: metal3.HostSpec{Online: true, ConsumerRef: corev1.ObjectReference{
			APIVersion: Metal3MachineKind.GroupVersion().String(), Kind: Metal3MachineKind.Kind, Namespace: infra.Namespace, Name: infra.Name,
		}},
	}
	if err := r.Create(ctx, host); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	const poweredOn = `{"status":{"provisioning":{"state":"provisioned"},"operationalStatus":"OK","poweredOn":true}}`
	if err := r.Status().Patch(ctx, host, client.RawPatch(types.MergePatchType, []byte(poweredOn))); err != nil {
		return err
	}
	return patch(ctx, r, infra, func() {
		metav1.SetMetaDataAnnotation(&infra.ObjectMeta, "metal3.io/BareMetalHost", client.ObjectKeyFromObject(host).String())
	})
}
