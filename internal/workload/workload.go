// Package workload reaches the workload clusters.
package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/controllers/remote"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lean"
)

// syncTimeout bounds the first cached read of a cluster, which waits for its informer.
const syncTimeout = 5 * time.Second

// Options say which clusters are reached, and how hard.
type Options struct {
	// Namespace and WatchFilter are empty for all clusters.
	Namespace, WatchFilter string
	// HostProfiles means that their hosts are given profiles, and not only rebooted.
	HostProfiles       bool
	UserAgent          string
	QPS                float32
	Burst, Concurrency int
}

// Clusters holds a connection to each workload cluster that this manager looks after.
type Clusters struct {
	clustercache.ClusterCache
	options Options
	// refusals holds the clusters that would not list their DaemonSets.
	refusals *expiring.Expiring
}

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

// Connect starts to keep the connections. It does so on every replica, leader or not, so that the webhooks
// see what the admitter sees.
func Connect(ctx context.Context, mgr ctrl.Manager, options Options) (*Clusters, error) {
	// A kubeconfig is read once for each connection, so Secrets need no cache and no right to list them.
	secrets := kubeconfigs{Reader: mgr.GetAPIReader(), ownToken: mgr.GetConfig().BearerTokenFile}
	clusters, err := clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient:     secrets,
		WatchFilterValue: options.WatchFilter,
		Cache: clustercache.CacheOptions{
			DefaultTransform: lean.Transform,
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Pod{}:       {Namespaces: map[string]cache.Config{rebootv1.HostNamespace: {}}},
				&appsv1.DaemonSet{}: {Transform: stripDaemonSet},
			},
		},
		Client: clustercache.ClientOptions{
			UserAgent: remote.DefaultClusterAPIUserAgent(options.UserAgent),
			QPS:       options.QPS,
			Burst:     options.Burst,
		},
	}, controller.Options{MaxConcurrentReconciles: options.Concurrency, NeedLeaderElection: new(false)})
	if err != nil {
		return nil, fmt.Errorf("setting up the connections to workload clusters: %w", err)
	}
	return &Clusters{ClusterCache: clusters, options: options, refusals: expiring.NewExpiring()}, nil
}

// Namespace is the one that this manager watches, or empty for all.
func (c *Clusters) Namespace() string {
	return c.options.Namespace
}

// HostProfiles reports whether this manager applies HostProfiles.
func (c *Clusters) HostProfiles() bool {
	return c.options.HostProfiles
}

// InNamespace reports whether this manager watches a namespace.
func (c *Clusters) InNamespace(namespace string) bool {
	return c.options.Namespace == "" || c.options.Namespace == namespace
}

// Ours reports whether this manager looks after a Cluster. Only the Cluster needs the watch-filter label.
func (c *Clusters) Ours(cluster *clusterv1.Cluster) bool {
	return c.InNamespace(cluster.Namespace) &&
		(c.options.WatchFilter == "" || cluster.Labels[clusterv1.WatchLabel] == c.options.WatchFilter)
}

// Connecting reports whether the first attempt to reach a Cluster has yet to end. To call it unreachable
// meanwhile would rewrite every condition at each start of the manager.
func (c *Clusters) Connecting(ctx context.Context, cluster *clusterv1.Cluster) bool {
	provisioned := cluster.Status.Initialization.InfrastructureProvisioned
	return provisioned != nil && *provisioned && c.GetHealthCheckingState(ctx, client.ObjectKeyFromObject(cluster)).LastProbeTime.IsZero()
}

// Cached returns a reader of a cluster's Nodes and DaemonSets, and of our pods. It fails as soon as a probe has, since
// the cache itself would go on giving stale answers for a minute.
func (c *Clusters) Cached(ctx context.Context, cluster client.ObjectKey) (client.Reader, error) {
	if c.GetHealthCheckingState(ctx, cluster).ConsecutiveFailures > 0 {
		return nil, errors.New("its API server does not answer")
	}
	return c.GetReader(ctx, cluster)
}

// ClusterKey names a Machine's Cluster.
func ClusterKey(machine *clusterv1.Machine) client.ObjectKey {
	return client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.ClusterName}
}

// Live returns a client of a cluster that has no cache.
func (c *Clusters) Live(ctx context.Context, cluster *clusterv1.Cluster) (client.Client, error) {
	return c.GetUncachedClient(ctx, client.ObjectKeyFromObject(cluster))
}
