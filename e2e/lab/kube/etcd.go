// Package kube runs real Kubernetes control planes as local processes.
package kube

import (
	"context"
	"net/http"
	"os"
	"path/filepath"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
)

// Etcd is one etcd member. Several control planes share it, each under its own prefix.
type Etcd struct {
	// URL is where clients connect.
	URL string

	data         string
	process      *process.Process
	releasePorts func()
}

// StartEtcd runs the program at path, with its data and log in dir.
func StartEtcd(ctx context.Context, path, dir string) (*Etcd, error) {
	data := filepath.Join(dir, "etcd")
	if err := os.RemoveAll(data); err != nil {
		return nil, err
	}
	ports, release, err := process.ReservePorts(2)
	if err != nil {
		return nil, err
	}
	e := &Etcd{URL: "http://" + ports[0].Address(), data: data, releasePorts: release}
	peer := "http://" + ports[1].Address()
	e.process, err = process.Command{Path: path, Log: filepath.Join(dir, "etcd.log"), Args: []string{
		"--data-dir=" + data,
		"--listen-client-urls=" + e.URL,
		"--advertise-client-urls=" + e.URL,
		"--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=default=" + peer,
		"--unsafe-no-fsync",
	}}.Start()
	if err == nil {
		err = e.process.WaitReady(ctx, process.Answers(http.DefaultClient, e.URL+"/health"))
	}
	if err != nil {
		e.Stop()
		return nil, err
	}
	return e, nil
}

// Err is not nil if etcd has ended.
func (e *Etcd) Err() error { return e.process.Err() }

// Stop ends etcd and drops its data.
func (e *Etcd) Stop() {
	e.process.Kill()
	e.releasePorts()
	_ = os.RemoveAll(e.data) // The next start reports what cannot be removed.
}
