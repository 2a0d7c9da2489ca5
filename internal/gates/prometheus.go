package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	prometheus            = "Prometheus"
	defaultTimeoutSeconds = 5
)

var errMalformed = noAnswer(prometheus, "the reply is malformed, or is not from Prometheus' API")

// checkPrometheus returns why the gate is closed, or nil.
func (c *Checker) checkPrometheus(ctx context.Context, cluster client.ObjectKey, namespace string, gate rebootv1.PrometheusGate) error {
	if errs := validatePrometheus(nil, gate); len(errs) > 0 {
		return invalid(errs)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(ptr.Deref(gate.TimeoutSeconds, defaultTimeoutSeconds))*time.Second)
	defer cancel()

	var server *exchange
	var err error
	if gate.Service != nil {
		server, err = c.throughProxy(ctx, cluster, gate.Service)
	} else {
		server, err = c.byURL(ctx, namespace, gate)
	}
	switch {
	case err != nil:
		return err
	case gate.Alerts != nil:
		rules, err := promv1.NewAPI(server).Rules(ctx)
		if err != nil {
			return cmp.Or(server.fault, errMalformed)
		}
		return judgeAlerts(gate.Alerts, rules)
	}
	// With no time given, Prometheus goes by its own clock.
	value, _, err := promv1.NewAPI(server).Query(ctx, gate.Query, time.Time{})
	if err != nil {
		return cmp.Or(server.fault, errMalformed)
	}
	return judgeQuery(value)
}

func (c *Checker) byURL(ctx context.Context, namespace string, gate rebootv1.PrometheusGate) (*exchange, error) {
	if c.ForbidURLs {
		return nil, errors.New(URLsForbidden)
	}
	address, err := ParseURL(gate.URL)
	if err != nil {
		return nil, err
	}
	var own credentials
	if gate.SecretRef != nil {
		if own, err = c.readCredentials(ctx, client.ObjectKey{Namespace: namespace, Name: gate.SecretRef.Name}, address); err != nil {
			return nil, err
		}
	}
	return newExchange(address, guarded(own.transport()), own)
}

func (c *Checker) throughProxy(ctx context.Context, cluster client.ObjectKey, service *rebootv1.ServiceReference) (*exchange, error) {
	config, httpClient, err := c.connectWorkload(ctx, cluster)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	target := utilnet.JoinSchemeNamePort(cmp.Or(service.Scheme, "http"), service.Name, strconv.Itoa(int(service.Port)))
	address := server.JoinPath("/api/v1/namespaces", service.Namespace, "services", target, "proxy", strings.TrimSpace(service.Path))
	return newExchange(address, httpClient, credentials{})
}

func newExchange(address *url.URL, httpClient *http.Client, own credentials) (*exchange, error) {
	inner, err := api.NewClient(api.Config{Address: address.String(), Client: httpClient})
	return &exchange{Client: inner, credentials: own}, err
}

func judgeQuery(value model.Value) error {
	switch result := value.(type) {
	case model.Vector:
		return judgeSamples(result)
	case *model.Scalar:
		return judgeSamples(model.Vector{{Value: result.Value, Timestamp: result.Timestamp}})
	case model.Matrix:
		return errors.New("its query gives a range of values: reduce it to one, as min_over_time does")
	}
	return errMalformed
}

func judgeSamples(samples model.Vector) error {
	if len(samples) == 0 {
		return noAnswer(prometheus, "the query's result is empty")
	}
	var unsafe []string
	for _, sample := range samples {
		switch {
		case sample == nil || sample.Timestamp == 0:
			return errMalformed
		case sample.Value == 0 || math.IsNaN(float64(sample.Value)):
			unsafe = append(unsafe, sample.Metric.String())
		}
	}
	switch {
	case len(unsafe) == 0:
		return nil
	case len(samples) == 1 && len(samples[0].Metric) == 0:
		return errors.New("its query gives 0 or NaN")
	}
	return fmt.Errorf("its query gives 0 or NaN for %s", prose.Names(unsafe))
}
