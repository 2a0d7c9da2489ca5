package webhooks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	admit "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// ValidateCreate refuses a request that must start at once and cannot, and warns of one that will wait.
func (w MachineReboot) ValidateCreate(ctx context.Context, record *rebootv1.MachineReboot) (admission.Warnings, error) {
	if err := w.authorizeOverride(ctx, nil, record); err != nil || carriesOn(record) || record.Spec.Cancel {
		return nil, err
	}
	verdict, request, err := w.judge(ctx, record)
	if err != nil {
		return nil, err
	}

	obstacle := admit.Obstacle{Reason: verdict.Reason, Message: verdict.Message}
	switch {
	case request == nil:
		return admission.Warnings{fmt.Sprintf(
			"spec.bootID: boot %s is not the Node's current one, so this request succeeds without a reboot; leave bootID out to end the current boot",
			prose.Text(record.Spec.BootID))}, nil
	case request.Outcome == admit.Start:
		return nil, nil
	case request.Outcome == admit.Wait:
		obstacle = request.Obstacle
	case verdict.Phase != rebootv1.PhaseFailed:
		return admission.Warnings{request.Message}, nil
	}
	if record.Spec.Start == rebootv1.StartImmediately {
		return nil, refuse(record, field.Forbidden(field.NewPath("spec", "start"),
			fmt.Sprintf("the reboot cannot start now (%s): %s. Use start: WhenAllowed to wait", obstacle.Reason, obstacle.Explain())))
	}
	return admission.Warnings{fmt.Sprintf("The reboot will wait (%s): %s", obstacle.Reason, obstacle.Explain())}, nil
}

func (w MachineReboot) authorizeOverride(ctx context.Context, before []rebootv1.Override, record *rebootv1.MachineReboot) error {
	user, err := writerOf(ctx, w.Client)
	if err != nil {
		return err
	}
	return user.authorizeOverride(ctx, record.Name, before, record.Spec.Override)
}

// judge decides as if the record were stored. The request is nil if the record's boot has already ended.
func (w MachineReboot) judge(ctx context.Context, record *rebootv1.MachineReboot) (admit.Verdict, *admit.Request, error) {
	cluster, machine, err := w.target(ctx, record)
	if err != nil {
		return admit.Verdict{}, nil, err
	}
	objects, err := snapshots(w.Client, w.Live, w.Workloads, record.Namespace).Cluster(ctx, cluster)
	if err != nil {
		return admit.Verdict{}, nil, err
	}
	candidate := *record
	candidate.Status = rebootv1.MachineRebootStatus{}
	objects.Machines = admit.Overlay(objects.Machines, *machine)
	objects.Reboots = append(slices.DeleteFunc(objects.Reboots, func(r rebootv1.MachineReboot) bool { return r.Name == record.Name }), candidate)

	decision, err := w.decide(ctx, objects)
	if err != nil {
		return admit.Verdict{}, nil, err
	}
	verdict := decision.Verdicts[slices.IndexFunc(decision.Verdicts, func(v admit.Verdict) bool { return v.Machine.Name == machine.Name })]
	for _, request := range decision.Requests {
		if request.Record != nil && request.Record.Name == record.Name {
			return verdict, request, nil
		}
	}
	return verdict, nil, nil
}

// gateTimeout leaves time to answer. A gate that is slower reads as closed.
const gateTimeout = 5 * time.Second

// decide adds the fleet's share and the gates' answers, as the admitter does before a start.
func (w MachineReboot) decide(ctx context.Context, objects admit.Objects) (admit.Decision, error) {
	var err error
	if objects.Fleet, err = w.Ledger.Peek(ctx, objects); err != nil {
		return admit.Decision{}, err
	}
	decision := admit.Decide(objects, time.Now())
	if !decision.Needs.Any() || !objects.AllNodes {
		return decision, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	objects.Observed = w.Observer.Peek(ctx, client.ObjectKeyFromObject(objects.Cluster), decision.Needs)
	return admit.Decide(objects, time.Now()), nil
}

// ValidateUpdate guards the override, and warns of a cancel that comes too late.
func (w MachineReboot) ValidateUpdate(ctx context.Context, old, record *rebootv1.MachineReboot) (admission.Warnings, error) {
	if err := w.authorizeOverride(ctx, old.Spec.Override, record); err != nil {
		return nil, err
	}
	progress, _ := stored.ProgressOf(old)
	switch phase := old.Phase(); {
	case !record.Spec.Cancel || old.Spec.Cancel || !progress.Issued(phase):
	case phase == rebootv1.PhaseFailed:
		return admission.Warnings{"spec.cancel: a Failed reboot keeps its slot until its node returns; delete the MachineReboot to give the slot up"}, nil
	default:
		return admission.Warnings{"spec.cancel: the node may already have been told to reboot, so the reboot is seen through"}, nil
	}
	return nil, nil
}

// ValidateDelete allows every deletion.
func (MachineReboot) ValidateDelete(context.Context, *rebootv1.MachineReboot) (admission.Warnings, error) {
	return nil, nil
}
