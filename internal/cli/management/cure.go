package management

import (
	"errors"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
)

// cured is an error from the cluster, on one line and with what to do about it.
type cured struct {
	cause error
	text  string
}

func (c cured) Error() string { return c.text }
func (c cured) Unwrap() error { return c.cause }

// Cure adds to a client's error what to do about it. It leaves nil as it is.
func Cure(err error) error {
	if err == nil || errors.As(err, new(cured)) {
		return err
	}
	text := err.Error()
	switch {
	case meta.IsNoMatchError(err) && strings.Contains(text, rebootv1.Group):
		text = "the add-on's CRDs are not installed in this cluster, or are older than this command: install it with `clusterctl init --addon reboot`, or upgrade it (" + text + ")"
	case meta.IsNoMatchError(err):
		text = "this cluster lacks Cluster API's v1beta2 CRDs, or a provider's: choose the management cluster with --kubeconfig or --context (" + text + ")"
	case apierrors.IsUnauthorized(err):
		text += "; the cluster does not accept your credentials: log in again, or check --context"
	case apierrors.IsForbidden(err) && strings.Contains(text, "at the cluster scope") && !strings.Contains(text, "impersonate"):
		text += "; ask an administrator for that right, or use -n in place of -A"
	case apierrors.IsForbidden(err) && strings.Contains(text, " cannot "):
		text += "; ask an administrator for that right, or check -n and --context"
	case strings.Contains(text, "failed calling webhook"):
		text += "; the manager that serves the webhook may be down: look at its pods, which for this add-on are in capi-reboot-system"
	case errors.As(err, new(*url.Error)):
		text = "the management cluster does not answer: " + text + "; check the network, --kubeconfig, --context and --request-timeout"
	}
	return cured{err, display.OneLine(text)}
}
