package lab

import (
	"context"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

// Scheme has the kinds of Kubernetes, Cluster API, the add-on and the lab's provider.
var Scheme = newScheme()

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme, rebootv1.AddToScheme, provider.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// API reaches one API server as one user. No client caches or is rate-limited.
type API struct {
	Config    *rest.Config
	Client    client.WithWatch
	Clientset kubernetes.Interface
	// Kubeconfig is the path of a file for the same user. Only the administrator has one.
	Kubeconfig string
	// AuditLog is the path of the server's log, in a lab with Options.Audit. Only the administrator has it.
	AuditLog string
}

func newAPI(config *rest.Config) (API, error) {
	c, err := client.NewWithWatch(config, client.Options{Scheme: Scheme})
	if err != nil {
		return API{}, err
	}
	clientset, err := kubernetes.NewForConfig(config)
	return API{Config: config, Client: c, Clientset: clientset}, err
}

// As impersonates a user, who may do only what RBAC grants.
func (a API) As(user string, groups ...string) (API, error) {
	config := rest.CopyConfig(a.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return newAPI(config)
}

// WithWarnings returns clients for the same user that collect the server's warnings.
func (a API) WithWarnings() (API, *Warnings, error) {
	warnings := &Warnings{}
	config := rest.CopyConfig(a.Config)
	config.WarningHandlerWithContext = warnings
	api, err := newAPI(config)
	return api, warnings, err
}

// Warnings collects what an API server and its webhooks warn of.
type Warnings struct {
	mu    sync.Mutex
	texts []string
}

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (w *Warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

// All returns the warnings so far.
func (w *Warnings) All() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.texts)
}

// Take returns the warnings so far, and forgets them.
func (w *Warnings) Take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	texts := w.texts
	w.texts = nil
	return texts
}
