package notify_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func TestNotify(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	notify.BoundDefaultClient()
	RunSpecs(t, "Notifications")
}

// request is what a receiver got.
type request struct{ URL, ContentType, Authorization, Body string }

// internet is a server on loopback that takes every connection, whatever its host.
type internet struct {
	mutex    sync.Mutex
	requests []request
}

func newInternet(answer http.HandlerFunc) *internet {
	n := &internet{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n.mutex.Lock()
		n.requests = append(n.requests, request{r.Host + r.URL.RequestURI(), r.Header.Get("Content-Type"), r.Header.Get("Authorization"), string(body)})
		n.mutex.Unlock()
		answer(w, r)
	}))
	before := http.DefaultTransport
	http.DefaultTransport = &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	DeferCleanup(func() {
		server.Close()
		http.DefaultTransport = before
	})
	return n
}

func (n *internet) got() []request {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return append([]request(nil), n.requests...)
}

func agree(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }
