// The manager reboots Cluster API's Machines in place.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	logsv1 "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/remote"
	"sigs.k8s.io/cluster-api/util/flags"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/controllers"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/fleet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/gates"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/installed"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kinds"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lean"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metrics"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/observe"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/webhooks"
)

const name = "capi-reboot-controller-manager"

func main() {
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:]); err != nil {
		klog.Flush()
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	if err := logsv1.ValidateAndApply(o.logs, nil); err != nil {
		return err
	}
	ctrl.SetLogger(klog.Background())

	mgr, err := newManager(o)
	if err != nil {
		return err
	}
	if err := wire(ctx, mgr, o); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(o *options) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), rebootv1.AddToScheme(scheme), metal3.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the management cluster: %w", err)
	}
	config.QPS, config.Burst, config.UserAgent = o.qps, o.burst, remote.DefaultClusterAPIUserAgent(name)
	tlsOptions, metricsOptions, err := flags.GetManagerOptions(o.manager)
	if err != nil {
		return nil, err
	}
	cacheOptions := cache.Options{SyncPeriod: &o.syncPeriod, DefaultTransform: lean.Transform, ByObject: sources.CacheOptions()}
	if o.namespace != "" {
		cacheOptions.DefaultNamespaces = map[string]cache.Config{o.namespace: {}}
	}

	return ctrl.NewManager(config, ctrl.Options{
		Scheme:                        scheme,
		MapperProvider:                kinds.NewMapper,
		Cache:                         cacheOptions,
		Controller:                    silentQueues(),
		Metrics:                       *metricsOptions,
		HealthProbeBindAddress:        o.healthAddr,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              leaseName(o),
		LeaderElectionNamespace:       o.leaderElectionNamespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &o.leaseDuration,
		RenewDeadline:                 &o.renewDeadline,
		RetryPeriod:                   &o.retryPeriod,
		WebhookServer: webhook.NewServer(webhook.Options{
			Host: o.webhookHost, Port: o.webhookPort, TLSOpts: tlsOptions,
			CertDir: o.webhookCertDir, CertName: o.webhookCertName, KeyName: o.webhookKeyName,
		}),
	})
}

// silentQueues keeps the work queues from logging their items at -v=5 and above, which controller-runtime 0.24 does
// outside their lock. Only the queues use this logger: a controller that the builder makes has the manager's.
func silentQueues() ctrlconfig.Controller {
	return ctrlconfig.Controller{Logger: logr.New(ctrllog.NullLogSink{})}
}

// leaseName lets managers that split a fleet between them share a namespace.
func leaseName(o *options) string {
	lease := installed.LeasePrefix
	for _, part := range []string{o.namespace, o.watchFilter} {
		if part != "" {
			lease += "-" + strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(part))
		}
	}
	return lease
}

func wire(ctx context.Context, mgr ctrl.Manager, o *options) error {
	workloads, err := workload.Connect(ctx, mgr, workload.Options{
		Namespace: o.namespace, WatchFilter: o.watchFilter, HostProfiles: o.hostProfiles, UserAgent: name,
		QPS: o.workloadQPS, Burst: o.workloadBurst, Concurrency: o.clusterConcurrency,
	})
	if err != nil {
		return err
	}
	observer := &observe.Observer{
		Workloads: workloads,
		Gates:     &gates.Checker{Secrets: mgr.GetAPIReader(), Workloads: workloads, ForbidURLs: o.forbidPrometheusURLs},
	}
	ledger := &fleet.Ledger{
		Limits: o.fleet, Observer: observer,
		Cached: snapshot.Reader{Rules: mgr.GetClient(), Fleet: mgr.GetClient(), Mapper: mgr.GetRESTMapper(), Workloads: workloads},
	}
	fleetMetrics, err := metrics.Register(ctrlmetrics.Registry)
	if err != nil {
		return err
	}
	var resolver *sources.Resolver
	if o.hostProfiles {
		resolver = &sources.Resolver{Cached: mgr.GetClient(), Live: mgr.GetAPIReader()}
	}
	serving := mgr.GetWebhookServer().StartedChecker()
	return errors.Join(
		controllers.Setup(ctx, mgr, controllers.Options{
			Workloads: workloads, Observer: observer, Ledger: ledger, Sources: resolver, HostHelperImage: o.hostHelperImage,
			Metrics: fleetMetrics, History: o.history, ProbesPerMinute: o.probesPerMinute, MaxPasses: o.maxPasses,
			ClusterConcurrency: o.clusterConcurrency, RebootConcurrency: o.rebootConcurrency, ForbidNotifications: o.forbidNotifications,
		}),
		webhooks.MachineReboot{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Workloads: workloads, Observer: observer, Ledger: ledger}.SetupWithManager(mgr),
		webhooks.RollingReboot{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Workloads: workloads, MaxPasses: o.maxPasses}.SetupWithManager(mgr),
		webhooks.RebootPolicy{Reader: mgr.GetAPIReader(), ForbidURLs: o.forbidPrometheusURLs, ForbidNotifications: o.forbidNotifications}.SetupWithManager(mgr),
		webhooks.HostProfile{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Off: !o.hostProfiles}.SetupWithManager(mgr),
		webhooks.Annotations{Reader: mgr.GetAPIReader()}.SetupWithManager(mgr),
		webhooks.Steering{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}.SetupWithManager(mgr),
		webhooks.Rollouts{Reader: mgr.GetAPIReader()}.SetupWithManager(mgr),
		mgr.AddHealthzCheck("webhook", serving),
		mgr.AddReadyzCheck("webhook", serving),
	)
}
