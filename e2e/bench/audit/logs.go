package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// clusterAPI is in the user agent of Cluster API's manager, which shares our user in a workload cluster.
const clusterAPI = "cluster-api-controller-manager"

// Logs reads the logs of several API servers as they grow, and only when asked. The zero value has none.
type Logs struct {
	mu       sync.Mutex
	files    []*file
	requests Requests
}

type file struct {
	server, path string
	offset       int64
}

// Add takes in a server's log, from its beginning.
func (l *Logs) Add(server, path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = append(l.files, &file{server: server, path: path})
}

// Between returns the manager's requests that were received from one time until another, and have been answered.
func (l *Logs) Between(from, until time.Time) (Requests, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.files {
		if err := l.readOn(f); err != nil {
			return nil, fmt.Errorf("reading the audit log of %s: %w", f.server, err)
		}
	}
	var found Requests
	for i := range l.requests {
		if at := l.requests[i].Received; !at.Before(from) && at.Before(until) {
			found = append(found, l.requests[i])
		}
	}
	slices.SortStableFunc(found, func(a, b Request) int { return a.Received.Compare(b.Received) })
	return found, nil
}

// readOn leaves a line that is half written for the next time.
func (l *Logs) readOn(f *file) error {
	opened, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	if _, err := opened.Seek(f.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(opened); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		request := Request{Server: f.server}
		if err := errors.Join(err, json.Unmarshal(line, &request)); err != nil {
			return err
		}
		f.offset += int64(len(line))
		if !strings.Contains(request.UserAgent, clusterAPI) {
			l.requests = append(l.requests, request)
		}
	}
}
