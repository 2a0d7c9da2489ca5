// Package lab runs the add-on on one Linux machine, with no Docker and no root.
//
// These are real, each in a process of its own: etcd; kube-apiserver and kube-controller-manager for
// the management cluster; those two and kube-scheduler for each workload cluster; Cluster API's core
// manager; and our manager, with the RBAC and the webhook configurations in config/. Machines and
// their kubelets (package simnode) and the providers (package provider) are simulated in this process.
//
//	l, err := lab.Start(ctx, lab.Options{})
//	defer l.Stop()
//	c, err := l.CreateCluster(ctx, lab.ClusterSpec{Workers: []lab.Workers{{Name: "md-0", Replicas: 3}}})
//	defer c.Remove(ctx)
//
// For faults, Manager.Kill, Freeze and Resume act on the process, and the lab and each cluster have StopAPIServer.
// Manager.OpenTap and ClusterSpec.Tapped put a proxy (package tap) between our manager and an API server, which
// records requests and can hold, drop or throttle them. Cluster.RotateKubeconfig revokes the manager's credentials.
//
// A context that is passed in bounds only that call, never the life of what it starts.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/pki"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/race"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// Options configure a lab. The zero value is a complete one.
type Options struct {
	// Dir takes logs, keys and kubeconfigs, and is left in place. If it is empty, the lab makes a
	// directory under out/ and removes it at Stop, unless starting failed or KeepLogs was called.
	Dir string
	// Progress is told what the lab is doing.
	Progress io.Writer
	// DeferManager installs our kinds, RBAC and webhook configurations, but leaves
	// building and starting our manager to Manager.Start.
	DeferManager bool
	// NoAddon leaves the add-on out, for a test that installs it: see package clusterctl. Manager is nil until AdoptAddon.
	NoAddon bool
	// ExtraSANs and PodTunnel are as in kube.Spec, for the management cluster's API server.
	ExtraSANs []string
	PodTunnel string
	// ManagerFlags are passed to our manager at every start.
	ManagerFlags []string
	// ClusterAPIFlags are passed to Cluster API's core manager, for example Unthrottled.
	ClusterAPIFlags []string
	// Audit has every API server keep a log of the managers' requests: see API.AuditLog.
	Audit bool
	// BuildEtcd runs the etcd that hack/tools/etcd pins. With the packaged ones, which are older than 3.4.31, an API
	// server cannot answer a list from its cache, and reads every object of the kind instead.
	BuildEtcd bool
	// ReuseAPIServers has a cluster that is removed pass its API server on to the next, emptied, which saves the
	// seconds of a start. The server's logs stay in the first cluster's directory. Clusters whose specs ask for
	// other settings take no part.
	ReuseAPIServers bool
}

// Unthrottled is a flag for Cluster API. Without it, it reconciles each object at most once a second
// and each MachineHealthCheck once in 15 seconds, as it does in production.
const Unthrottled = "--feature-gates=ReconcilerRateLimiting=false"

// Lab is a running management cluster.
type Lab struct {
	// Dir holds a log for each program. Those of the simulated parts are in lab.log.
	Dir string
	// Management reaches the management cluster as an administrator.
	Management API
	// Manager is our manager. The webhooks are sent to it.
	Manager *Manager
	// Kubectl is the path of that program.
	Kubectl string

	options    Options
	programs   map[string]string
	etcd       *kube.Etcd
	management *kube.ControlPlane
	clusterAPI *process.Process
	// authority signs the certificate of all webhook servers.
	authority *pki.Authority
	addon     *manifests.Set
	// background lasts until Stop, and logs to lab.log.
	background context.Context
	keepLogs   atomic.Bool
	metal3     struct {
		once sync.Once
		err  error
	}

	mu       sync.Mutex
	clusters map[client.ObjectKey]*Cluster
	spare    *spare
	cleanups []func()
}

// Start installs and builds what is missing, and brings up a management cluster with no Clusters.
func Start(ctx context.Context, options Options) (*Lab, error) {
	options.Progress = cmp.Or(options.Progress, io.Discard)
	l := &Lab{options: options, clusters: map[client.ObjectKey]*Cluster{}}
	steps := []func(context.Context) error{
		l.findPrograms, l.openDir, l.startAPIServer, l.installAddon, l.startClusterAPI, l.startProvider, l.startManager,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			l.keepLogsUnlessInterrupted(ctx)
			l.Stop()
			return nil, fmt.Errorf("starting the lab: %w", err)
		}
	}
	return l, nil
}

// KeepLogs makes Stop leave Dir in place. Call it when a test has failed.
func (l *Lab) KeepLogs() { l.keepLogs.Store(true) }

func (l *Lab) keepLogsUnlessInterrupted(ctx context.Context) {
	if !errors.Is(ctx.Err(), context.Canceled) {
		l.KeepLogs()
	}
}

// Stop ends all that the lab has started. It may be called more than once.
func (l *Lab) Stop() {
	l.mu.Lock()
	clusters, spare, cleanups := l.clusters, l.spare, l.cleanups
	l.clusters, l.spare, l.cleanups = map[client.ObjectKey]*Cluster{}, nil, nil
	l.mu.Unlock()

	for _, cluster := range clusters {
		cluster.halt()
	}
	if spare != nil {
		spare.plane.Close()
	}
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// Err reports the management cluster's programs that have ended without being told to, such as a manager that
// crashed, and the data races that any manager has had.
func (l *Lab) Err() error {
	err := errors.Join(l.etcd.Err(), l.management.Err(), l.clusterAPI.Err(), race.Reports(l.Dir))
	if l.Manager != nil {
		err = errors.Join(err, l.Manager.Err())
	}
	return err
}

func (l *Lab) onStop(cleanup func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, cleanup)
}

func (l *Lab) say(format string, args ...any) {
	_, _ = fmt.Fprintf(l.options.Progress, format+"\n", args...)
}

func (l *Lab) findPrograms(ctx context.Context) (err error) {
	l.programs, err = programs.Find(ctx, l.options.Progress,
		programs.Etcd, programs.APIServer, programs.ControllerManager, programs.Scheduler, programs.Kubectl)
	l.Kubectl = l.programs[programs.Kubectl]
	if err == nil && l.options.BuildEtcd {
		l.programs[programs.Etcd], err = workspace.BuildTool(ctx, l.options.Progress, programs.Etcd, "go.etcd.io/etcd/server/v3")
	}
	return err
}

func (l *Lab) openDir(context.Context) (err error) {
	if l.Dir, err = makeDir(l.options.Dir); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(l.Dir, "lab.log"))
	if err != nil {
		return err
	}
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log)))
	// Only a process's first call counts. Without any, controller-runtime prints a stack trace.
	ctrllog.SetLogger(logger)
	background, cancel := context.WithCancel(klog.NewContext(context.Background(), logger))
	l.background = background
	l.onStop(func() {
		cancel()
		_ = log.Close()
		if l.options.Dir == "" && !l.keepLogs.Load() {
			_ = os.RemoveAll(l.Dir)
		} else {
			l.say("The lab's logs are in %s", l.Dir)
		}
	})
	return nil
}

func makeDir(chosen string) (string, error) {
	if chosen != "" {
		dir, err := filepath.Abs(chosen)
		return dir, errors.Join(err, os.MkdirAll(chosen, 0o700))
	}
	root, err := workspace.Root()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(root, "out"), 0o750); err != nil {
		return "", err
	}
	return os.MkdirTemp(filepath.Join(root, "out"), "lab-")
}

func (l *Lab) startProvider(context.Context) error {
	return l.keepProvider(provider.Start(l.background, l.Management.Config, Scheme, hardware{l}))
}

// keepProvider lets one that has started run until Stop.
func (l *Lab) keepProvider(stop func() error, err error) error {
	if err != nil {
		return err
	}
	l.onStop(func() {
		if err := stop(); err != nil {
			l.say("The simulated provider had failed: %v", err)
		}
	})
	return nil
}
