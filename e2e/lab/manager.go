package lab

import (
	"context"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/race"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// Manager is one process of our manager. It keeps its ports and its log across restarts.
type Manager struct {
	// Log is the path of its log.
	Log string
	// HealthAddress serves the probes over HTTP, and DiagnosticsAddress the metrics over HTTPS.
	HealthAddress, DiagnosticsAddress string
	// Config connects as its ServiceAccount.
	Config *rest.Config
	// Namespace is where its Deployment would run it.
	Namespace string
	// Tap stands between it and the management cluster. It is nil until OpenTap.
	Tap *tap.Tap

	lab        *Lab
	webhook    process.Port
	kubeconfig string

	mu      sync.Mutex
	binary  string
	process *process.Process
}

func (l *Lab) startManager(ctx context.Context) (err error) {
	if l.options.NoAddon {
		return nil
	}
	if l.Manager, err = l.NewManager(ctx, "manager"); err != nil {
		return err
	}
	if err := l.Manager.ServeWebhooks(ctx); err != nil || l.options.DeferManager {
		return err
	}
	return l.Manager.Start(ctx)
}

// AdoptAddon does for an add-on that a test has installed or upgraded what a kubelet and cert-manager would. It runs
// Manager anew, with the installed Deployment's account and arguments, and has the installed webhooks call it.
func (l *Lab) AdoptAddon(ctx context.Context) (err error) {
	if l.addon, err = manifests.Installed(ctx, l.Management.Client, "addon-reboot"); err != nil {
		return err
	}
	if l.Manager == nil {
		l.Manager, err = l.NewManager(ctx, "manager")
	} else {
		l.Manager.Stop()
		err = l.Manager.signIn(ctx)
	}
	if err != nil {
		return err
	}
	if err := l.Manager.ServeWebhooks(ctx); err != nil {
		return err
	}
	if err := l.Manager.Start(ctx); err != nil {
		return err
	}
	return l.Manager.current().WaitReady(ctx, func(ctx context.Context) error {
		probe := &rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "probe-"}}
		return l.Management.Client.Create(ctx, probe, client.DryRunAll)
	})
}

// NewManager prepares a further process of our manager, which Start then runs. The name is that of its log.
func (l *Lab) NewManager(ctx context.Context, name string) (*Manager, error) {
	if l.addon == nil || l.addon.Deployment == nil {
		return nil, errors.New("the lab knows no Deployment of the add-on: with NoAddon, install it and call AdoptAddon")
	}
	ports, release, err := process.ReservePorts(3)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		Log:           filepath.Join(l.Dir, name+".log"),
		HealthAddress: ports[0].Address(), DiagnosticsAddress: ports[1].Address(),
		lab: l, webhook: ports[2], kubeconfig: filepath.Join(l.Dir, name+".kubeconfig"),
	}
	l.onStop(func() {
		m.Kill()
		release()
	})
	return m, m.signIn(ctx)
}

func (m *Manager) signIn(ctx context.Context) (err error) {
	m.Namespace = m.lab.addon.Deployment.Namespace
	if m.Config, err = m.lab.Management.SignInAs(ctx, m.Namespace, m.lab.addon.Deployment.Spec.Template.Spec.ServiceAccountName); err != nil {
		return err
	}
	return m.writeKubeconfig()
}

func (m *Manager) writeKubeconfig() error {
	return kube.WriteKubeconfig(m.kubeconfig, "management", through(m.Tap, m.Config))
}

// ServeWebhooks has the API server send our webhooks to this process. It takes a moment to notice.
func (m *Manager) ServeWebhooks(ctx context.Context) error {
	return m.lab.addon.PointWebhooks(ctx, m.lab.Management.Client, m.webhook.Address(), m.lab.authority.PEM)
}

// Start runs the manager and waits until it is ready. The flags hold for this run only and win over
// the lab's own. Leader election is off unless they ask for it.
func (m *Manager) Start(ctx context.Context, flags ...string) error {
	started, err := m.launch(ctx, flags)
	if err != nil {
		return err
	}
	if err := started.WaitReady(ctx, process.Answers(http.DefaultClient, "http://"+m.HealthAddress+"/readyz")); err != nil {
		return err
	}
	// The metrics come only once their certificate is made, which readiness does not wait for.
	return started.WaitReady(ctx, func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", m.DiagnosticsAddress)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

func (m *Manager) launch(ctx context.Context, flags []string) (_ *process.Process, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process.Running() {
		return nil, errors.New("the manager is already running: stop it first, or use Restart")
	}
	if m.binary == "" {
		if m.binary, err = workspace.Build(ctx, m.lab.options.Progress, "manager", "."); err != nil {
			return nil, err
		}
	}
	m.lab.say("Starting the add-on's manager")
	m.process, err = process.Command{
		Path: m.binary,
		Args: slices.Concat(m.args(), m.lab.options.ManagerFlags, flags),
		Env:  m.env(),
		Log:  m.Log,
	}.Start()
	return m.process, err
}

// Args are the flags that Start would give the manager, for a caller that runs the process itself.
func (m *Manager) Args() []string {
	return slices.Concat(m.args(), m.lab.options.ManagerFlags)
}

// args are the shipped Deployment's, overridden where a local process differs from a pod.
func (m *Manager) args() []string {
	shipped := slices.DeleteFunc(slices.Clone(m.lab.addon.Deployment.Spec.Template.Spec.Containers[0].Args), func(arg string) bool {
		return arg == "--leader-elect" || strings.HasPrefix(arg, "--leader-elect=")
	})
	return append(shipped,
		"--kubeconfig="+m.kubeconfig,
		"--leader-election-namespace="+m.Namespace,
		"--health-addr="+m.HealthAddress,
		"--diagnostics-address="+m.DiagnosticsAddress,
		"--webhook-host="+process.Loopback,
		"--webhook-port="+m.webhook.String(),
		"--webhook-cert-dir="+m.lab.webhookCertDir(),
	)
}

// env is what the shipped Deployment spells out. The garbage collector runs as in a pod, not as in the lab's other programs.
func (m *Manager) env() []string {
	env := []string{"GOGC=", race.Env(m.lab.Dir)}
	for _, variable := range m.lab.addon.Deployment.Spec.Template.Spec.Containers[0].Env {
		if variable.ValueFrom == nil {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	return env
}

// Restart is Kill and then Start.
func (m *Manager) Restart(ctx context.Context, flags ...string) error {
	m.Kill()
	return m.Start(ctx, flags...)
}

// Stop sends SIGTERM and waits for the process to end. It does nothing if none runs.
func (m *Manager) Stop() { m.end((*process.Process).Stop) }

// Kill is Stop with SIGKILL.
func (m *Manager) Kill() { m.end((*process.Process).Kill) }

func (m *Manager) end(how func(*process.Process)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	how(m.process)
	m.process = nil
}

// Running reports whether the process is there.
func (m *Manager) Running() bool { return m.current().Running() }

// Memory returns how many bytes of the manager are resident, and the most that have been since it started.
func (m *Manager) Memory() (resident, peak int64, err error) { return m.current().Memory() }

// Err is not nil if the process has ended by itself.
func (m *Manager) Err() error { return m.current().Err() }

func (m *Manager) current() *process.Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process
}
