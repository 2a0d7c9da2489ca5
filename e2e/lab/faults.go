package lab

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

// managerAgent tells our manager's requests from those of Cluster API, which reads the same kubeconfig Secret.
const managerAgent = "capi-reboot-controller-manager"

// StopAPIServer kills the management cluster's API server, with its controller manager. The managers run on.
func (l *Lab) StopAPIServer() { l.management.Stop() }

// StartAPIServer brings them back, at the same address and with the same data.
func (l *Lab) StartAPIServer(ctx context.Context) error {
	if err := l.management.StartAPIServer(ctx); err != nil {
		return err
	}
	return l.management.StartControllers()
}

// OpenTap sets Tap, unless it is set. The manager goes through it from its next Start on.
func (m *Manager) OpenTap() (err error) {
	if m.Tap != nil {
		return nil
	}
	if m.Tap, err = m.lab.management.Tap(""); err != nil {
		return err
	}
	m.lab.onStop(m.Tap.Close)
	return m.writeKubeconfig()
}

// Pid is the ID of the running process, or zero.
func (m *Manager) Pid() int { return m.current().Pid() }

// Freeze stops the process where it is, with its connections open, as a node that hangs would. Kill still ends it.
func (m *Manager) Freeze() error { return m.current().Freeze() }

// Resume lets a frozen process go on.
func (m *Manager) Resume() error { return m.current().Resume() }

// through copies a configuration that has a bearer token, and sends it by way of the tap if there is one.
func through(t *tap.Tap, config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	if t != nil {
		config.Host = t.URL
	}
	return config
}

// RotateKubeconfig writes other credentials into the kubeconfig Secret of a Tapped cluster, and revokes the old ones,
// which it returns. Watches that are open stay so, as on any cluster.
func (c *Cluster) RotateKubeconfig(ctx context.Context) (old *rest.Config, err error) {
	if c.Tap == nil {
		return nil, fmt.Errorf("the cluster %s signs in with a certificate, which cannot be revoked: set ClusterSpec.Tapped", c.Key())
	}
	revoked := c.account
	secret, err := c.kubeconfigSecret(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.management.Patch(ctx, secret, client.Merge); err != nil {
		return nil, err
	}
	return revoked.config, errors.Join(c.Workload.Client.Delete(ctx, revoked.binding), c.Workload.Client.Delete(ctx, revoked.identity))
}

// account is an administrator of a workload cluster who has a token.
type account struct {
	identity *corev1.ServiceAccount
	binding  *rbacv1.ClusterRoleBinding
	config   *rest.Config
}

// signIn gives the credentials for a kubeconfig Secret: a token, where they may have to be revoked.
func (c *Cluster) signIn(ctx context.Context) (*rest.Config, error) {
	if c.Tap == nil && !c.reusable {
		return c.plane.User("kubernetes-admin", "system:masters")
	}
	name := "admin-" + rand.String(5)
	identity := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}}
	c.account = account{identity: identity, binding: bind(identity, "cluster-admin")}
	err := createAll(ctx, c.Workload.Client, c.account.identity, c.account.binding)
	if err == nil {
		c.account.config, err = c.Workload.SignInAs(ctx, metav1.NamespaceSystem, name)
	}
	if err != nil {
		return nil, err
	}
	return through(c.Tap, c.account.config), nil
}
