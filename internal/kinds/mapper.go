// Package kinds finds the API versions of kinds whose providers may be installed while the manager runs.
package kinds

import (
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// rediscoverEvery keeps a reference to a kind that does not exist from asking for discovery at every pass.
const rediscoverEvery = 5 * time.Second

// mapper makes up for controller-runtime's, which never looks for a further version of a group that it knows.
// Cluster API's providers share their groups, each at a version of its own.
type mapper struct {
	meta.RESTMapper
	fresh   func() (meta.RESTMapper, error)
	limiter *rate.Limiter
}

// NewMapper is a manager's MapperProvider.
func NewMapper(config *rest.Config, httpClient *http.Client) (meta.RESTMapper, error) {
	fresh := func() (meta.RESTMapper, error) { return apiutil.NewDynamicRESTMapper(config, httpClient) }
	known, err := fresh()
	return &mapper{RESTMapper: known, fresh: fresh, limiter: rate.NewLimiter(rate.Every(rediscoverEvery), 1)}, err
}

// RESTMapping implements meta.RESTMapper.
func (m *mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if !meta.IsNoMatchError(err) || strings.Join(versions, "") != "" || !m.limiter.Allow() {
		return mapping, err
	}
	fresh, err := m.fresh()
	if err != nil {
		return nil, err
	}
	if mapping, err = fresh.RESTMapping(kind); err != nil {
		return nil, err
	}
	// Asked for by name, the version is known from now on.
	return m.RESTMapper.RESTMapping(kind, mapping.GroupVersionKind.Version)
}
