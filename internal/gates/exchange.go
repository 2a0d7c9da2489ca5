package gates

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

// exchange carries one question to Prometheus. It is stricter than the client above it, which takes a reply
// with no status for a success and drops the warnings that come with rules.
type exchange struct {
	api.Client
	credentials credentials
	// fault is what was wrong with the last reply, in words for a message.
	fault error
}

// envelope is the outside of a reply: Prometheus' own, or the Status of an API server that could not pass it on.
type envelope struct {
	Status    string           `json:"status"`
	ErrorType promv1.ErrorType `json:"errorType"`
	Error     string           `json:"error"`
	Warnings  []string         `json:"warnings"`

	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// Do returns the response even with an error, so that the client can follow a refused POST with a GET.
func (e *exchange) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	if e.credentials.authorization != "" {
		request.Header.Set("Authorization", e.credentials.authorization)
	}
	response, body, err := e.Client.Do(ctx, request)
	if err != nil {
		e.fault = failure(ctx, prometheus, err)
	} else {
		e.fault = e.inspect(response.StatusCode, body)
	}
	return response, body, e.fault
}

// inspect quotes a server only where its words stay the same. Warnings and most errors hold times and addresses.
func (e *exchange) inspect(code int, body []byte) error {
	var reply envelope
	readable := json.Unmarshal(body, &reply) == nil
	switch {
	case reply.Kind == "Status" && strings.HasPrefix(reply.Message, "error trying to reach service"):
		return unreachable(prometheus, "the API server cannot connect to the Service's pods")
	case reply.Kind == "Status" && reply.Message != "":
		return unreachable(prometheus, e.credentials.conceal(reply.Message))
	case reply.ErrorType == promv1.ErrBadData:
		return noAnswer(prometheus, "it refused the question: "+e.credentials.conceal(reply.Error))
	case reply.Status == "error":
		return noAnswer(prometheus, fmt.Sprintf("it failed to work one out (HTTP %d); ask it by hand to see why", code))
	case code/100 != 2:
		return refusal(code)
	case len(body) == 0:
		return noAnswer(prometheus, "the reply is empty")
	case !readable || reply.Status != "success":
		return errMalformed
	case len(reply.Warnings) > 0:
		return noAnswer(prometheus, "the reply came with warnings, and so may be partial; ask it by hand to see them")
	}
	return nil
}

func refusal(code int) error {
	status := fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		status += "; check the credentials in secretRef"
	case code == http.StatusNotFound || code == http.StatusBadRequest:
		status += "; check the scheme, port and route prefix"
	case code/100 == 3:
		status += "; redirects are not followed, so give the final address"
	}
	return unreachable(prometheus, status)
}
