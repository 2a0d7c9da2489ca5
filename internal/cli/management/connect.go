// Package management is the command's connection to a management cluster.
package management

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

const userAgent = "clusterctl-reboot"

// ErrNoKubeconfig means that nothing names a cluster.
var ErrNoKubeconfig = errors.New("no kubeconfig names a cluster: give the management cluster's with --kubeconfig or KUBECONFIG, and if it has no current context, --context")

// Cluster is a management cluster. It caches nothing.
type Cluster struct {
	client.WithWatch
	// Namespace is that of the kubeconfig's context.
	Namespace string
}

// Connect prepares a client, and sends nothing yet. The server's warnings go to warnings, each once.
func Connect(flags *genericclioptions.ConfigFlags, warnings io.Writer) (*Cluster, error) {
	loader := flags.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err), err == nil && fellBack(flags, config):
		return nil, ErrNoKubeconfig
	case err != nil && *flags.ClusterName != "":
		return nil, fmt.Errorf("%w: --cluster names an entry of the kubeconfig, and --cluster-name a Cluster", err)
	case err != nil:
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w; check --kubeconfig, KUBECONFIG and --context", err)
	}
	// The server has its own limits, and a fleet takes a request for each Cluster.
	config.QPS, config.UserAgent = -1, userAgent
	config.WarningHandlerWithContext = &warner{out: warnings}
	c := &Cluster{}
	if c.Namespace, _, err = loader.Namespace(); err != nil {
		c.Namespace = metav1.NamespaceDefault
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), rebootv1.AddToScheme(scheme), metal3.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	return c, err
}

// fellBack reports whether the host is only the library's guess at one, which nobody has asked for.
func fellBack(flags *genericclioptions.ConfigFlags, config *rest.Config) bool {
	if config.Host != clientcmd.ClusterDefaults.Server || *flags.APIServer != "" {
		return false
	}
	raw, err := flags.ToRawKubeConfigLoader().RawConfig()
	for _, cluster := range raw.Clusters {
		if err == nil && cluster.Server == config.Host {
			return false
		}
	}
	return true
}

type warner struct {
	out  io.Writer
	seen sync.Map
}

type subjectKey struct{}

// About makes the warnings of a request say what they are about.
func About(ctx context.Context, subject fmt.Stringer) context.Context {
	return context.WithValue(ctx, subjectKey{}, subject.String()+": ")
}

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (w *warner) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	subject, _ := ctx.Value(subjectKey{}).(string)
	if _, seen := w.seen.LoadOrStore(subject+text, true); !seen && strings.TrimSpace(text) != "" {
		display.Warnings(w.out, subject+text)
	}
}
