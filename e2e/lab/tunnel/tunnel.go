// Package tunnel stands in for the network by which an API server reaches pods and Services.
package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

// Tunnel is an HTTP CONNECT proxy.
type Tunnel struct {
	// Socket is what to give a lab or a cluster as its PodTunnel.
	Socket string

	server *http.Server
}

// Dial connects to whatever stands for the host:port that the API server has asked for.
type Dial func(ctx context.Context, address string) (net.Conn, error)

// Open serves a tunnel until Close.
func Open(dial Dial) (*Tunnel, error) {
	// A socket's path must be shorter than those of a test's own directories.
	dir, err := os.MkdirTemp("", "tunnel")
	if err != nil {
		return nil, err
	}
	t := &Tunnel{Socket: filepath.Join(dir, "socket"), server: &http.Server{Handler: dial}}
	listener, err := net.Listen("unix", t.Socket)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	go func() { _ = t.server.Serve(listener) }()
	return t, nil
}

// Close stops taking connections, and removes the socket.
func (t *Tunnel) Close() error {
	return errors.Join(t.server.Close(), os.RemoveAll(filepath.Dir(t.Socket)))
}

func (dial Dial) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	pod, err := dial(r.Context(), r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = pod.Close() }()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = caller.Close() }()
	// Either side's end of the connection ends the copying, and is no fault.
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(pod, caller) }()
	_, _ = io.Copy(caller, pod)
}
