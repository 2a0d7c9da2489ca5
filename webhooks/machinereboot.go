package webhooks

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/fleet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/observe"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// nodeTimeout leaves time to answer when the workload cluster does not.
const nodeTimeout = 3 * time.Second

// MachineReboot fills in a request, guards its override, and gives the admitter's verdict early and in
// words. It writes nothing, and it is not the lock.
type MachineReboot struct {
	// Client reads from the cache, and Live from the API server.
	Client    client.Client
	Live      client.Reader
	Workloads *workload.Clusters
	Observer  *observe.Observer
	Ledger    *fleet.Ledger
}

// SetupWithManager serves the webhooks.
func (w MachineReboot) SetupWithManager(mgr ctrl.Manager) error {
	server := mgr.GetWebhookServer()
	server.Register("/mutate-machinereboot", admission.WithDefaulter[*rebootv1.MachineReboot](mgr.GetScheme(), w))
	server.Register("/validate-machinereboot", admission.WithValidator[*rebootv1.MachineReboot](mgr.GetScheme(), w))
	return nil
}

// Default records who asks and who overrides, and on creation pins the boot and notes the policies that cover the request.
func (w MachineReboot) Default(ctx context.Context, record *rebootv1.MachineReboot) error {
	user, old, err := writerAndOld[rebootv1.MachineReboot](ctx, w.Client)
	if err != nil {
		return err
	}
	// Names are in lower case and have no spaces, so other input can mean only one thing.
	record.Spec.MachineName, record.Spec.BootID = tidy(record.Spec.MachineName), strings.TrimSpace(record.Spec.BootID)
	if old != nil {
		user.signUpdate(signatureOfRecord(old), signatureOfRecord(record))
		return nil
	}
	if err := user.signCreate(ctx, record, signatureOfRecord(record)); err != nil {
		return err
	}
	// The schema refuses an empty name, and in better words.
	if record.Spec.MachineName == "" || (carriesOn(record) && record.Spec.BootID != "") {
		return nil
	}
	return w.fillIn(ctx, record)
}

func signatureOfRecord(r *rebootv1.MachineReboot) signature {
	return signature{override: r.Spec.Override, overriddenBy: &r.Spec.OverriddenBy, requestedBy: &r.Spec.RequestedBy}
}

func (w MachineReboot) fillIn(ctx context.Context, record *rebootv1.MachineReboot) error {
	cluster, machine, err := w.target(ctx, record)
	if err != nil {
		return err
	}
	if carriesOn(record) {
		return w.pinBoot(ctx, record, machine)
	}
	var pinning errgroup.Group
	pinning.Go(func() error { return w.pinBoot(ctx, record, machine) })
	policies, err := snapshot.Policies(ctx, w.Live, cluster.Namespace)
	if err := cmp.Or(pinning.Wait(), err); err != nil {
		return err
	}
	// A new request starts with a clean slate, whatever it was copied from.
	for _, key := range []string{rebootv1.ProgressAnnotation, rebootv1.TriggeredAtAnnotation, rebootv1.RollingRebootAnnotation} {
		delete(record.Annotations, key)
	}
	delete(record.Labels, rebootv1.TriggerLabel)
	now := time.Now()
	lifecycle.Enrol(record, cluster, rules.NewBook(cluster, policies, now).For(machine, rules.Source{}).PolicyNames, now)
	return nil
}

func tidy(name string) string {
	return strings.ToLower(strings.TrimSpace(name))
}

func (w MachineReboot) pinBoot(ctx context.Context, record *rebootv1.MachineReboot, machine *clusterv1.Machine) error {
	current := w.currentBoot(ctx, machine)
	// journalctl prints boot IDs without dashes.
	bare := func(id string) string { return strings.ReplaceAll(tidy(id), "-", "") }
	if record.Spec.BootID == "" || bare(record.Spec.BootID) == bare(current) {
		record.Spec.BootID = current
	}
	if record.Spec.BootID == "" {
		return refuse(record, field.Invalid(field.NewPath("spec", "machineName"), machine.Name,
			"the Machine has no Node that reports a boot ID, so there is no boot to end; ask again once its Node has joined"))
	}
	return nil
}

// currentBoot prefers the Node's word. The Machine's copy can lag, and a request pinned to a boot that has
// already ended would succeed without a reboot.
func (w MachineReboot) currentBoot(ctx context.Context, machine *clusterv1.Machine) string {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	if node, err := w.Workloads.LiveNode(ctx, machine); err == nil && node != nil && node.Status.NodeInfo.BootID != "" {
		return stored.BootOf(machine, node)
	}
	return stored.BootID(machine, health.NodeInfo(machine, nil).BootID)
}

// target reads a request's Cluster and Machine from the API server, and refuses the request if either is missing.
func (w MachineReboot) target(ctx context.Context, record *rebootv1.MachineReboot) (*clusterv1.Cluster, *clusterv1.Machine, error) {
	badName := func(message string) error {
		return refuse(record, field.Invalid(field.NewPath("spec", "machineName"), record.Spec.MachineName, message))
	}
	missing := fmt.Sprintf("there is no such Machine in namespace %s; give a name from \"kubectl get machines\", which need not be its Node's", record.Namespace)
	if len(validation.IsDNS1123Subdomain(record.Spec.MachineName)) > 0 {
		return nil, nil, badName(missing)
	}
	cluster, machine, err := snapshot.Owners(ctx, w.Live, record)
	switch {
	case err != nil:
	case machine == nil:
		err = badName(missing)
	case cluster == nil:
		err = badName("its Cluster " + machine.Spec.ClusterName + " does not exist")
	}
	return cluster, machine, err
}

// snapshots reads the rules live, so that a request which follows a new policy at once is judged by it.
func snapshots(cached client.Client, live client.Reader, workloads *workload.Clusters, namespace string) snapshot.Reader {
	reader := snapshot.Reader{Rules: live, Fleet: live, Mapper: cached.RESTMapper(), Workloads: workloads}
	if workloads.InNamespace(namespace) {
		reader.Fleet = cached
	}
	return reader
}

func refuse(record *rebootv1.MachineReboot, err *field.Error) error {
	return invalid(ourKind("MachineReboot"), record.Name, field.ErrorList{err})
}
