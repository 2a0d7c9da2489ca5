package main

import (
	"errors"
	"flag"
	"strings"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/flags"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/history"
)

// options are the manager's flags. Those that Cluster API's providers share have the same names here.
type options struct {
	logs    *logs.Options
	manager flags.ManagerOptions

	namespace, watchFilter     string
	hostHelperImage            string
	fleet                      admission.FleetLimits
	forbidPrometheusURLs       bool
	forbidNotifications        bool
	hostProfiles               bool
	history                    history.Limits
	probesPerMinute, maxPasses int

	leaderElect                               bool
	leaderElectionNamespace                   string
	leaseDuration, renewDeadline, retryPeriod time.Duration

	healthAddr                                                   string
	webhookPort                                                  int
	webhookHost, webhookCertDir, webhookCertName, webhookKeyName string

	syncPeriod                            time.Duration
	clusterConcurrency, rebootConcurrency int
	qps, workloadQPS                      float32
	burst, workloadBurst                  int
}

func parseFlags(args []string) (*options, error) {
	o := &options{logs: logs.NewOptions()}
	fs := pflag.NewFlagSet("manager", pflag.ExitOnError)
	fs.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	logsv1.AddFlags(o.logs, fs)
	flags.AddManagerOptions(fs, &o.manager)
	fs.AddGoFlag(flag.Lookup("kubeconfig"))

	fs.StringVar(&o.namespace, "namespace", "", "Namespace to watch. Empty means all.")
	fs.StringVar(&o.watchFilter, "watch-filter", "", "Look after only the Clusters whose label "+clusterv1.WatchLabel+" has this value. Empty means all.")
	fs.StringVar(&o.hostHelperImage, "host-helper-image", "", "Image of the pod that runs on nodes, where no policy names one. Required.")
	fs.IntVar(&o.fleet.MaxUnavailable, "fleet-max-unavailable", 0, "Machines that may be unavailable, for any cause, in all clusters together once a reboot has started. 0 means no limit.")
	fs.IntVar(&o.fleet.MaxFailures, "fleet-max-failures", 0, "Sum of all groups' failures in a row at which no more reboots start anywhere. 0 means no limit.")
	fs.IntVar(&o.maxPasses, "max-rolling-reboots", 0, "RollingReboots that may be Running at once, in all clusters together. 0 means no limit.")
	fs.IntVar(&o.probesPerMinute, "probes-per-minute", 120, "Probe pods that may be created in each workload cluster in a minute.")
	fs.IntVar(&o.history.PerMachine, "history-limit", 10, "Finished MachineReboots made by the manager that are kept for each Machine. 0 means no limit.")
	fs.DurationVar(&o.history.MaxAge, "history-max-age", 90*24*time.Hour, "How long such a MachineReboot is kept after it has finished. 0 means no limit.")
	fs.BoolVar(&o.forbidPrometheusURLs, "forbid-prometheus-urls", false, "Allow prometheus gates only through a workload cluster's Service proxy.")
	fs.BoolVar(&o.forbidNotifications, "forbid-notifications", false, "Send none of the policies' notifications, whose URLs may lead anywhere that the manager can reach.")
	fs.BoolVar(&o.hostProfiles, "host-profiles", true, "Apply HostProfiles, whose writers are root on the nodes. With false, none can be written, and hosts keep what they have.")

	fs.BoolVar(&o.leaderElect, "leader-elect", false, "Elect one replica to do the work. All serve the webhooks.")
	fs.StringVar(&o.leaderElectionNamespace, "leader-election-namespace", "", "Namespace of the leader's Lease. Empty means the pod's own.")
	fs.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long a standby waits before it takes over.")
	fs.DurationVar(&o.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its Lease before it exits.")
	fs.DurationVar(&o.retryPeriod, "leader-elect-retry-period", 2*time.Second, "Pause between tries at the Lease.")

	fs.StringVar(&o.healthAddr, "health-addr", ":9440", "Address of /healthz and /readyz.")
	fs.StringVar(&o.webhookHost, "webhook-host", "", "Address that the webhook server binds. Empty means all.")
	fs.IntVar(&o.webhookPort, "webhook-port", 9443, "Port of the webhook server.")
	fs.StringVar(&o.webhookCertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs/", "Directory of the webhook server's certificate and key.")
	fs.StringVar(&o.webhookCertName, "webhook-cert-name", "tls.crt", "File name of the certificate.")
	fs.StringVar(&o.webhookKeyName, "webhook-key-name", "tls.key", "File name of the key.")

	fs.DurationVar(&o.syncPeriod, "sync-period", 10*time.Minute, "How often everything is looked at again without a cause.")
	fs.IntVar(&o.clusterConcurrency, "cluster-concurrency", 20, "Clusters that are worked on at once.")
	fs.IntVar(&o.rebootConcurrency, "machinereboot-concurrency", 50, "MachineReboots that are worked on at once. It does not limit how many are under way.")
	fs.Float32Var(&o.qps, "kube-api-qps", 100, "Requests a second to the management cluster, for each kind.")
	fs.IntVar(&o.burst, "kube-api-burst", 200, "Burst of requests to the management cluster, for each kind.")
	fs.Float32Var(&o.workloadQPS, "clustercache-client-qps", 50, "Requests a second to each workload cluster, for each kind.")
	fs.IntVar(&o.workloadBurst, "clustercache-client-burst", 100, "Burst of requests to each workload cluster, for each kind.")

	if err := fs.Parse(args); err != nil {
		return nil, err
	}
	if fs.NArg() > 0 {
		return nil, errors.New("unexpected argument " + fs.Arg(0) + ": the manager takes only flags, and booleans are written as --flag=false")
	}
	if o.hostHelperImage = strings.TrimSpace(o.hostHelperImage); o.hostHelperImage == "" {
		return nil, errors.New("--host-helper-image is required: give the manager's own image, by a name that the workload clusters' nodes can pull")
	}
	if o.fleet.MaxUnavailable < 0 || o.fleet.MaxFailures < 0 {
		return nil, errors.New("--fleet-max-unavailable and --fleet-max-failures cannot be negative: give 0 for no limit")
	}
	if o.maxPasses < 0 || o.history.PerMachine < 0 || o.history.MaxAge < 0 {
		return nil, errors.New("--max-rolling-reboots, --history-limit and --history-max-age cannot be negative: give 0 for no limit")
	}
	if o.probesPerMinute < 1 {
		return nil, errors.New("--probes-per-minute must be at least 1: to stop probes, take detection out of the policies")
	}
	return o, nil
}
