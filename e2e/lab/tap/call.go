package tap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

// Request is what a tap records.
type Request struct {
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Resource is empty for discovery and probes. Name is empty for a list, and for a name that the server makes up.
	Group, Resource, Subresource, Namespace, Name string
	DryRun                                        bool
	// Time is when it arrived, and Took how long its answer took to begin.
	Time time.Time
	Took time.Duration
	// Status is the answer's, even if that was dropped. It is zero if there was none.
	Status int
}

// Write reports whether it asks to store or delete something, which a dry run does not.
func (r Request) Write() bool {
	return !r.DryRun && slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

// Succeeded reports whether the API server did what was asked.
func (r Request) Succeeded() bool {
	return r.Status >= http.StatusOK && r.Status < http.StatusMultipleChoices
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s: %d", r.Verb, path.Join(r.Resource, r.Subresource), path.Join(r.Namespace, r.Name), r.Status)
}

// Call is a request on its way. Of Forward, Throttle and Drop the first counts, except that Drop may follow Forward.
type Call struct {
	Request
	// Body is what the client sent: JSON, or for Kubernetes' own kinds perhaps Protobuf.
	Body []byte

	outgoing *http.Request
	upstream http.RoundTripper
	answer   *http.Response
	err      error
}

var paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func newCall(r *http.Request, upstream http.RoundTripper) (*Call, error) {
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		return nil, err
	}
	c := &Call{outgoing: r, upstream: upstream, Request: Request{
		Verb: info.Verb, Group: info.APIGroup, Resource: info.Resource, Subresource: info.Subresource,
		Namespace: info.Namespace, Name: info.Name, DryRun: r.URL.Query().Has("dryRun"), Time: time.Now(),
	}}
	if r.Body == nil {
		return c, nil
	}
	if c.Body, err = io.ReadAll(r.Body); err != nil {
		return nil, err
	}
	// A write that has been sent lands whatever becomes of its sender.
	c.outgoing = r.WithContext(context.WithoutCancel(r.Context()))
	c.outgoing.Body = io.NopCloser(bytes.NewReader(c.Body))
	if c.Verb == "create" && c.Name == "" {
		c.Name = nameIn(c.Body)
	}
	return c, nil
}

func nameIn(body []byte) string {
	var custom metav1.PartialObjectMetadata
	if json.Unmarshal(body, &custom) == nil {
		return custom.Name
	}
	builtIn, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if named, ok := builtIn.(metav1.Object); ok {
		return named.GetName()
	}
	return ""
}

// Forward sends the request to the API server, and sets Status. The client gets the answer when the interceptor returns.
func (c *Call) Forward() {
	if c.settled() {
		return
	}
	if c.answer, c.err = c.upstream.RoundTrip(c.outgoing); c.err == nil { //nolint:bodyclose // Drop or the proxy closes it.
		c.Status = c.answer.StatusCode
	}
}

// Throttle answers 429 in the API server's place, and like it asks the client to try again in a second.
func (c *Call) Throttle() {
	if c.settled() {
		return
	}
	c.Status = http.StatusTooManyRequests
	c.answer = &http.Response{
		StatusCode: c.Status,
		Header:     http.Header{"Retry-After": {"1"}, "Content-Type": {"text/plain; charset=utf-8"}},
		Body:       io.NopCloser(strings.NewReader("The tap throttles this request.\n")),
	}
}

// Drop breaks the request off with no answer. It has landed only if Forward came first.
func (c *Call) Drop() {
	if c.answer != nil {
		_ = c.answer.Body.Close()
	}
	c.answer, c.err = nil, errors.New("dropped")
}

func (c *Call) settled() bool { return c.answer != nil || c.err != nil }
