package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

// sliceSeconds is the length of each CPU profile. A measurement's length is not known ahead, and pprof adds them up.
const sliceSeconds = 3

// profiled does some work and, if that was asked for, saves the manager's CPU profiles during it and its heap after.
func (r *rig) profiled(ctx context.Context, name string, work func() error) error {
	if r.profiles == "" {
		return work()
	}
	web, err := r.profiler(ctx)
	if err != nil {
		return err
	}
	dir := filepath.Join(r.profiles, name)
	save := func(file, page string) error {
		profile, err := r.pprof(ctx, web, page)
		if err != nil {
			return err
		}
		return write(dir, file, profile)
	}
	// Slices of an earlier, longer run would be added to these.
	earlier, err := filepath.Glob(filepath.Join(dir, "cpu-*.pprof"))
	for _, path := range earlier {
		err = errors.Join(err, os.Remove(path))
	}
	var done atomic.Bool
	ended := make(chan error)
	go func() {
		for i := 0; err == nil && !done.Load(); i++ {
			err = save(fmt.Sprintf("cpu-%03d.pprof", i), fmt.Sprint("profile?seconds=", sliceSeconds))
		}
		ended <- err
	}()
	failure := work()
	done.Store(true)
	return errors.Join(failure, <-ended, save("heap.pprof", "heap"))
}

// settle asks the manager for the collections that an idle Go program makes by itself every two minutes, and leaves it
// time to give back what they free.
func (r *rig) settle(ctx context.Context) error {
	web, err := r.profiler(ctx)
	for range 2 {
		if err == nil {
			_, err = r.pprof(ctx, web, "heap?gc=1")
		}
		err = errors.Join(err, pause.For(ctx, r.idleFor/10))
	}
	return err
}

func (r *rig) pprof(ctx context.Context, web *http.Client, page string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.lab.Manager.DiagnosticsAddress+"/debug/pprof/"+page, http.NoBody)
	if err != nil {
		return nil, err
	}
	return fetch(web, request)
}

// profiler signs in with an account that may read the profiles.
func (r *rig) profiler(ctx context.Context) (*http.Client, error) {
	const name = "profiler"
	for _, object := range lab.Account(name, rbacv1.PolicyRule{NonResourceURLs: []string{"/debug/pprof/*"}, Verbs: []string{"get"}}) {
		if err := r.management.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return nil, err
		}
	}
	signedIn, err := r.lab.Management.SignInAs(ctx, metav1.NamespaceDefault, name)
	if err != nil {
		return nil, err
	}
	// The diagnostics endpoint makes up a certificate at each start.
	return rest.HTTPClientFor(&rest.Config{BearerToken: signedIn.BearerToken, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
}

func fetch(web *http.Client, request *http.Request) ([]byte, error) {
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %s", request.URL, response.Status, body)
	}
	return body, errors.Join(err, response.Body.Close())
}
