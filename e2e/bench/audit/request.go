// Package audit reads what the manager has asked of the API servers from their audit logs.
package audit

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// Kind is how a request is counted.
type Kind string

const (
	// Write is any attempt to change an object that is of no other kind. Refused attempts and dry runs are among them.
	Write Kind = "write"
	// Read is a get, a list or a watch.
	Read Kind = "read"
	// Event is an attempt to make one.
	Event Kind = "event"
	// Eviction is an attempt to evict a pod.
	Eviction Kind = "eviction"
	// Renewal is a write of a Lease in the management cluster, as the leader makes whatever else it does.
	Renewal Kind = "Lease renewal"
	// Review asks who a user is or what they may do. It is sent as a create, but stores nothing.
	Review Kind = "review"
)

// Management names the management cluster's API server. The others go by the names that Logs.Add is given.
const Management = "management"

// Request is one that an API server has answered.
type Request struct {
	Server    string    `json:"-"`
	Verb      string    `json:"verb"`
	URI       string    `json:"requestURI"`
	UserAgent string    `json:"userAgent"`
	Received  time.Time `json:"requestReceivedTimestamp"`
	Answered  time.Time `json:"stageTimestamp"`
	Object    struct {
		Group       string `json:"apiGroup"`
		Resource    string `json:"resource"`
		Subresource string `json:"subresource"`
		Namespace   string `json:"namespace"`
	} `json:"objectRef"`
	Response struct {
		Code int `json:"code"`
	} `json:"responseStatus"`
}

// Kind takes whatever it does not know for a Write.
func (r Request) Kind() Kind {
	switch o := r.Object; {
	case r.Verb == "get" || r.Verb == "list" || r.Verb == "watch":
		return Read
	case o.Resource == "events":
		return Event
	case o.Subresource == "eviction":
		return Eviction
	case o.Resource == "leases" && r.Server == Management:
		return Renewal
	case o.Group == "authentication.k8s.io" || o.Group == "authorization.k8s.io":
		return Review
	default:
		return Write
	}
}

// Requests are in the order in which they were received.
type Requests []Request

// Where returns those that pass a test.
func (rs Requests) Where(keep func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !keep(r) })
}

// Of returns those of the given kinds.
func (rs Requests) Of(kinds ...Kind) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(kinds, r.Kind()) })
}

// Refused returns those that failed, by a conflict or otherwise.
func (rs Requests) Refused() Requests {
	return rs.Where(func(r Request) bool { return r.Response.Code >= 400 })
}

// Print lists them, each with when it was received, counted from a time, and how long it took.
func (rs Requests) Print(out io.Writer, from time.Time) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AT MS\tTOOK MS\tSERVER\tCODE\tVERB\tWHAT")
	for _, r := range rs {
		fmt.Fprintf(table, "%.1f\t%.1f\t%s\t%d\t%s\t%s\n",
			r.Received.Sub(from).Seconds()*1000, r.Answered.Sub(r.Received).Seconds()*1000, r.Server, r.Response.Code, r.Verb, r.what())
	}
	return table.Flush()
}

// what is the address from the resource on.
func (r Request) what() string {
	address, err := url.QueryUnescape(r.URI)
	if err != nil {
		address = r.URI
	}
	return address[strings.Index(address, "/"+r.Object.Resource)+1:]
}
