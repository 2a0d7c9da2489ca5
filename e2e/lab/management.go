package lab

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/pki"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

var managementControllers = []string{
	"clusterrole-aggregation-controller", "garbage-collector-controller", "namespace-controller",
}

func (l *Lab) startAPIServer(ctx context.Context) (err error) {
	l.say("Starting etcd and the management cluster's API server")
	if l.etcd, err = kube.StartEtcd(ctx, l.programs[programs.Etcd], l.Dir); err != nil {
		return err
	}
	l.onStop(l.etcd.Stop)
	l.management, err = kube.New(kube.Spec{
		Name: "management", Dir: filepath.Join(l.Dir, "management"), Programs: l.programs, Etcd: l.etcd,
		PodSecurity: "baseline", Controllers: managementControllers, ExtraSANs: l.options.ExtraSANs, PodTunnel: l.options.PodTunnel,
		Audit: l.options.Audit,
	})
	if err != nil {
		return err
	}
	l.onStop(l.management.Close)
	if err := l.management.StartAPIServer(ctx); err != nil {
		return err
	}
	if l.Management, err = newAPI(l.management.Admin); err != nil {
		return err
	}
	l.Management.Kubeconfig, l.Management.AuditLog = l.management.Kubeconfig(), l.management.AuditLog()
	return l.writeWebhookCertificate()
}

func (l *Lab) webhookCertDir() string { return filepath.Join(l.Dir, "webhooks") }

func (l *Lab) writeWebhookCertificate() (err error) {
	if l.authority, err = pki.NewAuthority("webhooks"); err != nil {
		return err
	}
	pair, err := l.authority.Server(process.Loopback)
	if err != nil {
		return err
	}
	return pair.Write(l.webhookCertDir())
}

func (l *Lab) installAddon(ctx context.Context) error {
	if l.options.NoAddon {
		return nil
	}
	l.say("Installing the add-on's kinds and RBAC from config/default")
	root, err := workspace.Root()
	if err != nil {
		return err
	}
	if l.addon, err = manifests.Kustomize(Scheme, filepath.Join(root, "config", "default")); err != nil {
		return err
	}
	return l.addon.Install(ctx, l.Management.Client)
}

func (l *Lab) startClusterAPI(ctx context.Context) error {
	module, err := workspace.ClusterAPI(ctx)
	if err != nil {
		return err
	}
	binary, err := workspace.BuildOnce(ctx, l.options.Progress, "cluster-api-"+module.Version, workspace.ClusterAPIModule+"/core")
	if err != nil {
		return err
	}
	l.say("Starting Cluster API %s", module.Version)
	config := filepath.Join(module.Dir, "core", "config")
	core, err := manifests.Read(Scheme, filepath.Join(config, "crd", "bases", "*.yaml"), filepath.Join(config, "webhook", "manifests.yaml"))
	if err != nil {
		return err
	}
	core.KeepStorageVersions()
	core.CRDs = append(core.CRDs, provider.CRDs()...)
	if err := core.Install(ctx, l.Management.Client); err != nil {
		return err
	}
	if err := l.management.StartControllers(); err != nil {
		return err
	}
	return l.runClusterAPI(ctx, binary, core)
}

func (l *Lab) runClusterAPI(ctx context.Context, binary string, core *manifests.Set) error {
	ports, release, err := process.ReservePorts(2)
	if err != nil {
		return err
	}
	l.onStop(release)
	webhook, health := ports[0], ports[1]
	if err := core.PointWebhooks(ctx, l.Management.Client, webhook.Address(), l.authority.PEM); err != nil {
		return err
	}
	l.clusterAPI, err = process.Command{Path: binary, Log: filepath.Join(l.Dir, "cluster-api.log"), Args: slices.Concat([]string{
		"--kubeconfig=" + l.Management.Kubeconfig,
		"--webhook-port=" + webhook.String(),
		"--webhook-cert-dir=" + l.webhookCertDir(),
		"--health-addr=" + health.Address(),
		"--diagnostics-address=0", "--insecure-diagnostics",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
		"--kube-api-qps=500", "--kube-api-burst=1000",
		"--clustercache-client-qps=200", "--clustercache-client-burst=400",
	}, l.options.ClusterAPIFlags)}.Start()
	if err != nil {
		return err
	}
	l.onStop(l.clusterAPI.Kill)
	if err := l.clusterAPI.WaitReady(ctx, process.Answers(http.DefaultClient, "http://"+health.Address()+"/readyz")); err != nil {
		return err
	}
	return l.clusterAPI.WaitReady(ctx, l.probeDefaulting)
}

// probeDefaulting proves that the API server calls Cluster API's webhooks, without which its controllers panic.
func (l *Lab) probeDefaulting(ctx context.Context) error {
	deployment := machineDeployment(client.ObjectKey{Namespace: "default", Name: "probe"}, Workers{Name: "probe"})
	if err := l.Management.Client.Create(ctx, deployment, client.DryRunAll); err != nil {
		return err
	}
	if deployment.Spec.Rollout.Strategy.Type != clusterv1.RollingUpdateMachineDeploymentStrategyType {
		return fmt.Errorf("a MachineDeployment was given the strategy %q by default", deployment.Spec.Rollout.Strategy.Type)
	}
	return nil
}
