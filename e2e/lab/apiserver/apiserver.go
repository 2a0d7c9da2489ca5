// Package apiserver starts a real etcd and kube-apiserver, for tests that need no controllers.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
)

// Server is a running API server. RBAC is on; the ServiceAccount admission plugin is off.
type Server struct {
	// Config connects as an administrator.
	Config *rest.Config
	// Environment gives access to the rest of envtest, such as AddUser and the webhook options.
	Environment *envtest.Environment
}

// Start starts a server that has the CustomResourceDefinitions in crdDirs.
func Start(ctx context.Context, crdDirs ...string) (*Server, error) {
	return StartEnvironment(ctx, &envtest.Environment{CRDDirectoryPaths: crdDirs, ErrorIfCRDPathMissing: true})
}

// StartEnvironment is Start for a caller that sets up more, such as webhooks or API server flags.
func StartEnvironment(ctx context.Context, env *envtest.Environment) (*Server, error) {
	paths, err := programs.Find(ctx, os.Stderr, programs.Etcd, programs.APIServer, programs.Kubectl)
	if err != nil {
		return nil, err
	}
	// USE_EXISTING_CLUSTER must not aim tests at the developer's own cluster.
	env.UseExistingCluster = ptr.To(false)
	env.ControlPlaneStartTimeout = 2 * time.Minute
	env.ControlPlaneStopTimeout = time.Minute
	env.CRDInstallOptions.MaxTime = time.Minute
	if env.ControlPlane.Etcd == nil {
		env.ControlPlane.Etcd = &envtest.Etcd{}
	}
	env.ControlPlane.Etcd.Path = paths[programs.Etcd]
	env.ControlPlane.KubectlPath = paths[programs.Kubectl]
	server := env.ControlPlane.GetAPIServer()
	server.Path = paths[programs.APIServer]
	server.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s")

	config, err := env.Start()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting an API server: %w", err), env.Stop())
	}
	return &Server{Config: config, Environment: env}, nil
}

// Stop ends the server and removes its data.
func (s *Server) Stop() error {
	return s.Environment.Stop()
}
