package follow

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

const (
	retryAfter = time.Second
	// A connection that is dead without a word must not stop the wait for good.
	listTimeout  = time.Minute
	watchTimeout = 5 * time.Minute
)

// news is one thing that a feed has learnt: an error, all objects of its kind, or a change to one.
type news struct {
	kind target.Kind
	err  error
	// complete means that any other object of the kind is gone.
	complete, deleted bool
	objects           []runtime.Object
}

// feed keeps up with one kind. It lists afresh after any break, so it misses no outcome.
type feed struct {
	client    client.WithWatch
	namespace string
	kind      target.Kind
	newList   func() client.ObjectList
	out       chan<- news
}

func (f feed) run(ctx context.Context) {
	for ctx.Err() == nil {
		if version, err := f.list(ctx); err != nil {
			f.send(ctx, news{err: err})
		} else {
			f.watch(ctx, version)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryAfter):
		}
	}
}

func (f feed) list(ctx context.Context) (version string, err error) {
	bounded, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list := f.newList()
	if err := f.client.List(bounded, list, client.InNamespace(f.namespace)); err != nil {
		return "", err
	}
	objects, err := meta.ExtractList(list)
	if err == nil {
		f.send(ctx, news{complete: true, objects: objects})
	}
	return list.GetResourceVersion(), err
}

// watch leaves errors to the list that follows. For a user who may list but not watch, that amounts to polling.
func (f feed) watch(ctx context.Context, version string) {
	bounded, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	watcher, err := f.client.Watch(bounded, f.newList(), &client.ListOptions{Namespace: f.namespace, Raw: &metav1.ListOptions{ResourceVersion: version}})
	if err != nil {
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return
		}
		f.send(ctx, news{deleted: event.Type == watch.Deleted, objects: []runtime.Object{event.Object}})
	}
}

func (f feed) send(ctx context.Context, n news) {
	n.kind = f.kind
	if ctx.Err() != nil {
		return
	}
	select {
	case f.out <- n:
	case <-ctx.Done():
	}
}
