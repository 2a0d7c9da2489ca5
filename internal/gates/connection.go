package gates

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	maxReplyMiB     = 16
	workloadCluster = "the workload cluster"
)

// guarded makes a client that bounds replies and follows no redirect, so credentials go to one address only.
func guarded(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     bounded{transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyMiB<<20)
	}
	return response, err
}

// connectWorkload returns a client with the cluster's own credentials. It is for that cluster's API server alone.
func (c *Checker) connectWorkload(ctx context.Context, cluster client.ObjectKey) (*rest.Config, *http.Client, error) {
	config, err := c.Workloads.GetRESTConfig(ctx, cluster)
	if err != nil {
		return nil, nil, unreachable(workloadCluster, "there is no connection to it")
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, nil, unreachable(workloadCluster, "its kubeconfig cannot be used")
	}
	config = rest.CopyConfig(config)
	config.Timeout, config.WarningHandlerWithContext = 0, rest.NoWarnings{}
	return config, guarded(transport), nil
}

func unreachable(who, why string) error {
	return fmt.Errorf("%s is unreachable: %s", who, why)
}

func noAnswer(who, why string) error {
	return fmt.Errorf("%s gave no answer that can be used: %s", who, why)
}

// failure words an exchange that broke off. It leaves out addresses and times, which differ at every try.
func failure(ctx context.Context, who string, err error) error {
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%s gave no answer in time", who)
	case errors.As(err, new(*http.MaxBytesError)):
		return noAnswer(who, fmt.Sprintf("the reply is larger than %d MiB", maxReplyMiB))
	case errors.As(err, new(*net.DNSError)):
		return unreachable(who, "its name cannot be resolved")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return unreachable(who, "its certificate "+certificateFault(err))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return unreachable(who, "the connection was closed")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return unreachable(who, errno.Error())
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return unreachable(who, prose.Failure(err))
}

func certificateFault(err error) string {
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "is signed by an unknown authority; see ca.crt"
	case errors.As(err, new(x509.HostnameError)):
		return "is for another name"
	}
	return "has expired, or is otherwise not valid"
}
