package provider

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// Hardware makes and destroys the machines behind LabMachines.
type Hardware interface {
	// Provision powers on a machine, unless it exists, and returns its provider ID.
	Provision(machine *clusterv1.Machine) (string, error)
	// Destroy removes a machine for good, if it exists.
	Destroy(cluster client.ObjectKey, machine string)
	// Node returns a machine, or nil.
	Node(cluster client.ObjectKey, machine string) *simnode.Node
}

// Start runs the provider's controllers in this process. stop ends them and reports any failure.
func Start(ctx context.Context, config *rest.Config, scheme *runtime.Scheme, hardware Hardware) (stop func() error, err error) {
	return run(ctx, config, scheme, func(manager ctrl.Manager) error {
		return errors.Join(
			reportReady(manager, ClusterKind, provisioned),
			reportReady(manager, ConfigKind, configured),
			ctrl.NewControllerManagedBy(manager).WithOptions(options()).For(&LabMachine{}).
				Complete(machineReconciler{Client: manager.GetClient(), hardware: hardware}),
			ctrl.NewControllerManagedBy(manager).WithOptions(options()).For(&LabControlPlane{}).Owns(&clusterv1.Machine{}).
				Complete(controlPlaneReconciler{Client: manager.GetClient(), live: manager.GetAPIReader()}),
			ctrl.NewControllerManagedBy(manager).WithOptions(options()).For(&clusterv1.MachinePool{}).
				Watches(&LabMachine{}, handler.EnqueueRequestsFromMapFunc(poolOf)).
				Complete(poolReconciler{Client: manager.GetClient(), live: manager.GetAPIReader()}),
		)
	})
}

func run(ctx context.Context, config *rest.Config, scheme *runtime.Scheme, setup func(ctrl.Manager) error) (stop func() error, err error) {
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Logger:  klog.FromContext(ctx),
		Metrics: metricsserver.Options{BindAddress: "0"},
	})
	if err != nil {
		return nil, err
	}
	if err := setup(manager); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- manager.Start(ctx) }()
	return func() error {
		cancel()
		return <-ended
	}, nil
}

func options() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 4,
		// One process may run several labs.
		SkipNameValidation: new(true),
		RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 5*time.Second),
	}
}
