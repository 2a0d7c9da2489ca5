package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/pki"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

// Spec describes a control plane.
type Spec struct {
	// Name is the cluster's name in kubeconfigs.
	Name string
	// Dir takes its keys and logs.
	Dir string
	// Programs is what programs.Find returned.
	Programs map[string]string
	Etcd     *Etcd
	// ExtraSANs are further names and addresses for the API server's certificate.
	ExtraSANs []string
	// PodSecurity is the level that is enforced in namespaces that name none.
	PodSecurity string
	// Controllers are those that kube-controller-manager runs.
	Controllers []string
	// NodeGracePeriod is how long a Node may be silent before it is marked Unknown.
	// Zero means a cluster without Nodes, which needs no scheduler.
	NodeGracePeriod time.Duration
	// PodTunnel, if set, is the Unix socket of an HTTP CONNECT proxy. The API server then reaches every pod and node
	// through it, as it would through Konnectivity.
	PodTunnel string
	// Audit has the API server write AuditLog.
	Audit bool
}

// ControlPlane is an API server with its controller manager and scheduler.
type ControlPlane struct {
	// Port is the API server's.
	Port process.Port
	// Admin connects as an administrator.
	Admin *rest.Config

	spec         Spec
	prefix       string
	authority    *pki.Authority
	releasePorts func()
	// guest means that the API server is another control plane's.
	guest bool

	apiServer, controllerManager, scheduler *process.Process
}

// New prepares a control plane's port and keys, and starts nothing.
func New(spec Spec) (*ControlPlane, error) {
	authority, err := pki.NewAuthority(spec.Name)
	if err != nil {
		return nil, err
	}
	ports, release, err := process.ReservePorts(1)
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Port: ports[0], spec: spec, prefix: "/" + rand.String(12), authority: authority, releasePorts: release}
	if c.Admin, err = c.User("lab-admin", "system:masters"); err == nil {
		err = c.writeFiles()
	}
	if err != nil {
		release()
		return nil, err
	}
	return c, nil
}

// Guest returns a control plane that runs further controllers and a scheduler against this one's API server, which
// it neither starts nor stops.
func (c *ControlPlane) Guest(spec Spec) (*ControlPlane, error) {
	guest := &ControlPlane{Port: c.Port, Admin: c.Admin, spec: spec, authority: c.authority, releasePorts: func() {}, guest: true}
	return guest, guest.writeFiles()
}

func (c *ControlPlane) writeFiles() error {
	serving, err := c.authority.Server(append([]string{process.Loopback, "localhost", "kubernetes.default.svc"}, c.spec.ExtraSANs...)...)
	if err != nil {
		return err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(
		serving.Write(c.spec.Dir),
		os.WriteFile(c.path("ca.crt"), c.authority.PEM, 0o600),
		os.WriteFile(c.path("tokens.key"), tokenKey, 0o600),
		os.WriteFile(c.path("admission.yaml"), []byte(admissionConfiguration+c.spec.PodSecurity+"\n"), 0o600),
		os.WriteFile(c.path("egress.yaml"), fmt.Appendf(nil, egressConfiguration, c.spec.PodTunnel), 0o600),
		os.WriteFile(c.path("audit.yaml"), []byte(auditPolicy), 0o600),
		WriteKubeconfig(c.Kubeconfig(), c.spec.Name, c.Admin),
	)
}

const admissionConfiguration = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults:
        enforce: `

const egressConfiguration = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// Kubeconfig is the path of an administrator's kubeconfig.
func (c *ControlPlane) Kubeconfig() string { return c.path("admin.kubeconfig") }

// User issues a certificate, and returns a configuration that connects with it.
func (c *ControlPlane) User(name string, groups ...string) (*rest.Config, error) {
	pair, err := c.authority.Client(name, groups...)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            "https://" + c.Port.Address(),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.PEM, CertData: pair.Certificate, KeyData: pair.Key},
		QPS:             -1,
	}, nil
}

// Tap opens one in front of the API server, for the user agent. Its certificate has the same authority.
func (c *ControlPlane) Tap(agent string) (*tap.Tap, error) {
	serving, err := c.authority.Server(process.Loopback)
	if err != nil {
		return nil, err
	}
	return tap.Open(c.Admin, serving, agent)
}

// StartAPIServer starts the API server, unless it runs, and waits until it is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	if c.guest {
		return nil
	}
	client, err := rest.HTTPClientFor(c.Admin)
	if err != nil {
		return err
	}
	if err := c.ensure(&c.apiServer, programs.APIServer, c.apiServerArgs()); err != nil {
		return err
	}
	return c.apiServer.WaitReady(ctx, process.Answers(client, c.Admin.Host+"/readyz"))
}

func (c *ControlPlane) apiServerArgs() []string {
	args := []string{
		"--etcd-servers=" + c.spec.Etcd.URL,
		"--etcd-prefix=" + c.prefix,
		"--bind-address=" + process.Loopback,
		"--advertise-address=" + process.Loopback,
		"--secure-port=" + c.Port.String(),
		"--tls-cert-file=" + c.path("tls.crt"),
		"--tls-private-key-file=" + c.path("tls.key"),
		"--client-ca-file=" + c.path("ca.crt"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("tokens.key"),
		"--service-account-signing-key-file=" + c.path("tokens.key"),
		"--service-cluster-ip-range=10.96.0.0/24",
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
		"--admission-control-config-file=" + c.path("admission.yaml"),
		"--allow-privileged",
		// The reconciler refuses a loopback address.
		"--endpoint-reconciler-type=none",
		"--enable-priority-and-fairness=false",
		"--profiling=false",
	}
	if c.spec.PodTunnel != "" {
		args = append(args, "--egress-selector-config-file="+c.path("egress.yaml"))
	}
	return append(args, c.auditArgs()...)
}

// StartControllers starts the controller manager and, for a cluster with Nodes, the scheduler.
// Custom kinds should exist by then: the garbage collector looks for new ones only twice a minute.
func (c *ControlPlane) StartControllers() error {
	shared := []string{
		"--kubeconfig=" + c.Kubeconfig(), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=1000",
	}
	args := append([]string{"--controllers=" + strings.Join(c.spec.Controllers, ","), "--root-ca-file=" + c.path("ca.crt")}, shared...)
	if c.spec.NodeGracePeriod > 0 {
		if err := c.ensure(&c.scheduler, programs.Scheduler, shared); err != nil {
			return err
		}
		args = append(args, "--node-monitor-period=1s", "--node-monitor-grace-period="+c.spec.NodeGracePeriod.String())
	}
	return c.ensure(&c.controllerManager, programs.ControllerManager, args)
}

func (c *ControlPlane) ensure(p **process.Process, program string, args []string) (err error) {
	if !(*p).Running() {
		*p, err = process.Command{Path: c.spec.Programs[program], Args: args, Log: c.path(program + ".log")}.Start()
	}
	return err
}

// Err reports the programs that have ended without being stopped.
func (c *ControlPlane) Err() error {
	return errors.Join(c.apiServer.Err(), c.controllerManager.Err(), c.scheduler.Err())
}

// Stop kills the programs. The data and the port are kept, so they can be started again.
func (c *ControlPlane) Stop() {
	c.StopControllers()
	c.apiServer.Kill()
	c.apiServer = nil
}

// StopControllers is Stop for all but the API server.
func (c *ControlPlane) StopControllers() {
	c.scheduler.Kill()
	c.controllerManager.Kill()
	c.controllerManager, c.scheduler = nil, nil
}

// Serving reports whether the API server runs.
func (c *ControlPlane) Serving() bool { return c.apiServer.Running() }

// Close stops the control plane for good.
func (c *ControlPlane) Close() {
	c.Stop()
	c.releasePorts()
}

func (c *ControlPlane) path(name string) string { return filepath.Join(c.spec.Dir, name) }
