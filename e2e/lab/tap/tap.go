// Package tap is a proxy in front of an API server that records one client's requests, and lets a test meddle with them.
//
// It ends TLS, so a client must sign in with a bearer token, which the API server itself judges.
//
//	remove := t.Intercept(func(c *tap.Call) {
//		if c.Write() {
//			c.Forward() // The write lands,
//			c.Drop()    // but its sender never learns of it.
//		}
//	})
package tap

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/pki"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
)

// Tap is a running proxy. Its methods may be called from any goroutine.
type Tap struct {
	// URL is what a client's kubeconfig names in place of the API server.
	URL string

	agent       string
	upstream    http.RoundTripper
	server      *http.Server
	releasePort func()
	lag         atomic.Int64

	mu           sync.Mutex
	requests     []Request
	interceptors []*func(*Call)
}

// Open serves a tap with the given certificate until Close. It uses none of the credentials in server. Requests whose
// user agent does not contain agent pass through, unrecorded and untouched.
func Open(server *rest.Config, serving pki.Pair, agent string) (*Tap, error) {
	target, targetErr := url.Parse(server.Host)
	certificate, certificateErr := tls.X509KeyPair(serving.Certificate, serving.Key)
	anonymous := rest.AnonymousClientConfig(server)
	anonymous.DisableCompression = true
	upstream, upstreamErr := rest.TransportFor(anonymous)
	if err := errors.Join(targetErr, certificateErr, upstreamErr); err != nil {
		return nil, err
	}
	ports, release, err := process.ReservePorts(1)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", ports[0].Address())
	if err != nil {
		release()
		return nil, err
	}

	t := &Tap{URL: "https://" + ports[0].Address(), agent: agent, upstream: upstream, releasePort: release}
	// Clients and servers that vanish in mid-request are what a tap is for.
	quiet := log.New(io.Discard, "", 0)
	t.server = &http.Server{
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		ErrorLog:  quiet,
		Handler: &httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: roundTripper(t.carry),
			ErrorLog:  quiet,
			// The client gets a broken stream and no status, as from a server that is gone.
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		},
	}
	go func() { _ = t.server.ServeTLS(listener, "", "") }()
	return t, nil
}

// Close ends every connection. It does nothing on a nil Tap.
func (t *Tap) Close() {
	if t != nil {
		_ = t.server.Close()
		t.releasePort()
	}
}

// Requests returns those that have been answered or have broken off, in that order. A watch counts once it has begun.
func (t *Tap) Requests() []Request { return t.Since(time.Time{}) }

// Since is Requests for those that arrived at or after a time.
func (t *Tap) Since(from time.Time) []Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []Request
	for _, r := range t.requests {
		if !r.Time.Before(from) {
			found = append(found, r)
		}
	}
	return found
}

// Intercept has each request shown to see, on the request's own goroutine, until remove is called. The request waits
// for as long as see takes, which is how to hold or delay it. Unless see settles it otherwise, it is then forwarded.
func (t *Tap) Intercept(see func(*Call)) (remove func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.interceptors = append(t.interceptors, &see)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.interceptors = slices.DeleteFunc(t.interceptors, func(other *func(*Call)) bool { return other == &see })
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (t *Tap) carry(r *http.Request) (*http.Response, error) {
	if !strings.Contains(r.UserAgent(), t.agent) {
		return t.upstream.RoundTrip(r)
	}
	call, err := newCall(r, t.upstream)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	interceptors := slices.Clone(t.interceptors)
	t.mu.Unlock()
	for _, see := range interceptors {
		(*see)(call)
	}
	call.Forward()

	call.Took = time.Since(call.Time)
	t.mu.Lock()
	t.requests = append(t.requests, call.Request)
	t.mu.Unlock()
	if call.err == nil && call.Verb == "watch" {
		call.answer.Body = t.lagging(call.answer.Body)
	}
	return call.answer, call.err
}
