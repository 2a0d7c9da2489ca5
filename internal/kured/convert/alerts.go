package convert

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// alerts uses a query, because a gate's own list of alerts has no patterns and passes over those that are pending.
func (c *conversion) alerts() {
	if c.PrometheusURL == "" {
		if c.Given("alert-filter-regexp") || c.AlertFiringOnly || c.AlertFilterMatchOnly {
			c.noEqual("--alert-filter-regexp, --alert-filter-match-only and --alert-firing-only: they have no effect without --prometheus-url")
		}
		return
	}
	gate := rebootv1.PrometheusGate{Name: "alerts", Query: c.alertQuery()}
	address, err := url.Parse(strings.TrimSpace(c.PrometheusURL))
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "" {
		c.refuse("--prometheus-url is no URL%s: start it with http:// or https://", quotesHint(c.PrometheusURL))
		return
	}
	host := strings.ToLower(address.Hostname())
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		c.refuse("--prometheus-url is in kured's own pod or node, which the manager cannot reach: in a copy, give the Service or URL of the Prometheus behind it")
		return
	}
	if address.User != nil || address.RawQuery != "" {
		c.toDo("--prometheus-url: its credentials and parameters are left out; if Prometheus needs them, give the gate a url and a secretRef")
	}
	prefix := strings.TrimRight(address.Path, "/")
	if gate.Service = c.serviceOf(host); gate.Service == nil {
		gate.URL = (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: prefix}).String()
		c.differs("--prometheus-url: it is asked from the management cluster, and while it cannot be reached from there, nothing reboots")
	} else {
		port, err := strconv.ParseUint(cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]), 10, 16)
		if err != nil || port == 0 {
			c.refuse("--prometheus-url has no such port: give one from 1 to 65535")
		}
		gate.Service.Scheme, gate.Service.Port, gate.Service.Path = address.Scheme, int32(port), prefix
		c.differs("--prometheus-url: it is taken to be the Service %s/%s, and is asked through the workload cluster's API server", gate.Service.Namespace, gate.Service.Name)
	}
	c.gates().Prometheus = []rebootv1.PrometheusGate{gate}
}

// alertQuery gives 1 while no alert would block kured, and else 0.
func (c *conversion) alertQuery() string {
	var matchers []string
	if c.Given("alert-filter-regexp") {
		// kured searches the name, where PromQL matches all of it.
		pattern := ".*(?:" + c.AlertFilter + ").*"
		_, err := regexp.Compile(c.AlertFilter)
		if _, wrapped := regexp.Compile(pattern); err != nil || wrapped != nil {
			c.refuse("--alert-filter-regexp cannot be used: %w", cmp.Or(err, wrapped))
		}
		operator := "!~"
		if c.AlertFilterMatchOnly {
			operator = "=~"
		}
		matchers = append(matchers, "alertname"+operator+strconv.Quote(pattern))
	}
	if c.AlertFiringOnly {
		matchers = append(matchers, `alertstate="firing"`)
	}
	query := "(count(ALERTS{" + strings.Join(matchers, ",") + "}) or vector(0)) == bool 0"
	if len(query) > 4096 {
		c.refuse("--alert-filter-regexp is too long for a query of 4096 bytes: shorten it")
	}
	return query
}

// serviceOf returns nil for a host that the cluster's own DNS would not take to be a Service.
func (c *conversion) serviceOf(host string) *rebootv1.ServiceReference {
	parts := strings.Split(strings.TrimSuffix(host, "."), ".")
	if i := slices.Index(parts, "svc"); i >= 2 {
		return &rebootv1.ServiceReference{Name: parts[i-2], Namespace: parts[i-1]}
	}
	switch {
	case net.ParseIP(host) != nil:
	case len(parts) == 1:
		return &rebootv1.ServiceReference{Name: host, Namespace: cmp.Or(c.namespace, c.LockNamespace)}
	case len(parts) == 2 && !topLevelDomain.MatchString(parts[1]):
		return &rebootv1.ServiceReference{Name: parts[0], Namespace: parts[1]}
	}
	return nil
}

// topLevelDomain tells prometheus.lan from prometheus.monitoring. If it errs, the gate stays closed.
var topLevelDomain = regexp.MustCompile(`^(?:[a-z]{2}|com|net|org|lan|local|internal|corp|home|example|test)$`)
