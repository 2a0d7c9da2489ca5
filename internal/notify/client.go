package notify

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	sendTimeout  = 10 * time.Second
	longestReply = 64 << 10
)

// BoundDefaultClient limits how long a receiver may take and how much it may answer. shoutrrr sends through
// http.DefaultClient, which has no limits, and takes no other. Call it before anything is sent.
func BoundDefaultClient() {
	http.DefaultClient.Timeout = sendTimeout
	http.DefaultClient.Transport = shortReplies{}
	// Most redirects turn the POST into a GET, whose success would hide that nothing arrived.
	http.DefaultClient.CheckRedirect = func(*http.Request, []*http.Request) error {
		return errors.New("the receiver answered with a redirect: give the URL that it leads to")
	}
}

type shortReplies struct{}

func (shortReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(response.Body, longestReply), response.Body}
	return response, nil
}
