// Package controllers gathers facts, asks the pure packages what to do, does it, and reports.
//
// Six controllers work on a whole Cluster: the detector probes its nodes, the roller moves its RollingReboots on, the
// profiler updates its hosts, the requester turns triggers into records, the admitter grants slots, and the reporter
// writes conditions. They are apart so that writing thousands of conditions never holds up a start. One more carries
// out each record, one finds each RollingReboot its Cluster, and one each keeps the status of policies and of profiles.
// Two deal with sick Machines: one serves RebootRemediations, and the replacer has those replaced that no reboot helps.
// One marks the profiles' Secrets and ConfigMaps for a move. The notifier only watches.
package controllers

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/fleet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/history"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metrics"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/observe"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

const (
	// retrySoon follows a lost race. The winner's write usually wakes us first.
	retrySoon = time.Second
	// workloadTimeout leaves a step time to report that a cluster does not answer.
	workloadTimeout = 10 * time.Second
	// longestSleep bounds how late a timer fires after the machine's clock is stepped.
	longestSleep = 5 * time.Minute
)

// Options set up the controllers.
type Options struct {
	Workloads *workload.Clusters
	// Setup gives Observer and Ledger their Changed functions.
	Observer *observe.Observer
	Ledger   *fleet.Ledger
	Metrics  *metrics.Fleet
	History  history.Limits
	// Sources is nil if HostProfiles are switched off.
	Sources *sources.Resolver
	// ProbesPerMinute is for each cluster. MaxPasses is how many RollingReboots may run at once, or 0 for any number.
	ProbesPerMinute, MaxPasses int
	// ForbidNotifications keeps the policies' notifications from being sent.
	ForbidNotifications bool
	// HostHelperImage is used where no policy names one.
	HostHelperImage string
	// ClusterConcurrency and RebootConcurrency are how many Clusters and records are worked on at once.
	ClusterConcurrency, RebootConcurrency int
}

// env is what all controllers share.
type env struct {
	Options
	// client reads from the cache, and live from the API server.
	client client.Client
	live   client.Reader
	mapper meta.RESTMapper
	events events.EventRecorder
	// queues are those of the controllers that work on whole Clusters.
	queues queues
	// versions are those that the admitter and the writers of status have replaced.
	versions locked.Versions
	// holds are on the status of records, Machines and MachineDeployments.
	holds pace.Holds[types.UID]
	// probeLimiters holds a *rate.Limiter for each Cluster that is probed.
	probeLimiters sync.Map
	// starting lets one RollingReboot at a time find that it may begin, and do so.
	starting sync.Mutex
}

// Setup adds the controllers to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options) error {
	e := &env{
		Options: options,
		client:  mgr.GetClient(),
		live:    mgr.GetAPIReader(),
		mapper:  mgr.GetRESTMapper(),
		events:  mgr.GetEventRecorder("reboot-controller"),
	}
	options.Observer.Changed, options.Ledger.Changed = e.queues.add, e.queues.add
	jobs := map[string]clusterJob{
		"detector": {pass: e.detect, watchesPods: true}, "roller": {pass: e.roll},
		"requester": {pass: e.request}, "admitter": {pass: e.admit, urgent: true}, "reporter": {pass: e.report},
	}
	if e.Workloads.HostProfiles() {
		jobs["profiler"] = clusterJob{pass: e.applyProfiles, watchesPods: true, watchesSources: true}
	}
	for name, job := range jobs {
		if err := setupClusterController(mgr, e, name, job); err != nil {
			return fmt.Errorf("setting up the %s: %w", name, err)
		}
	}
	if err := setupRebootController(ctx, mgr, e); err != nil {
		return fmt.Errorf("setting up the MachineReboot controller: %w", err)
	}
	if err := setupPassController(mgr, e); err != nil {
		return fmt.Errorf("setting up the RollingReboot controller: %w", err)
	}
	if err := setupRemediationController(mgr, e); err != nil {
		return fmt.Errorf("setting up the RebootRemediation controller: %w", err)
	}
	if err := setupReplacer(mgr, e); err != nil {
		return fmt.Errorf("setting up the replacer: %w", err)
	}
	if err := mgr.Add(e.Metrics); err != nil {
		return fmt.Errorf("setting up the metrics: %w", err)
	}
	if err := setupNotifier(ctx, mgr, e); err != nil {
		return fmt.Errorf("setting up the notifier: %w", err)
	}
	if err := setupHostProfileController(mgr, e); err != nil {
		return fmt.Errorf("setting up the HostProfile controller: %w", err)
	}
	if err := setupPolicyController(mgr, e); err != nil {
		return fmt.Errorf("setting up the RebootPolicy controller: %w", err)
	}
	return nil
}

func (e *env) snapshots(reader client.Reader) snapshot.Reader {
	return snapshot.Reader{Rules: reader, Fleet: reader, Mapper: e.mapper, Workloads: e.Workloads}
}

// lostRace reports an error that only means that our view was stale.
func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err)
}

func wakeAt(at time.Time) ctrl.Result {
	if at.IsZero() {
		return ctrl.Result{}
	}
	return ctrl.Result{RequeueAfter: min(max(time.Until(at), time.Millisecond), longestSleep)}
}
