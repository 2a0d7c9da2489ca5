package cleanup

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Result is what became of one thing.
type Result string

const (
	// Changed is done.
	Changed Result = "Changed"
	// WouldChange is Changed without Options.Apply.
	WouldChange Result = "WouldChange"
	// Kept stays on purpose, and a person should know.
	Kept Result = "Kept"
	// Left is not safe to remove yet.
	Left Result = "Left"
	// Error could not be read or written.
	Error Result = "Error"
)

// Change is one thing that was done, or not. An object of a workload cluster has its Cluster's namespace, and its
// own before its name.
type Change struct {
	target.Target `json:",inline"`
	Result        Result `json:"result"`
	Message       string `json:"message"`
}

// journal makes the writes for one Cluster, or for none, and lists them.
type journal struct {
	Options
	key     client.ObjectKey
	changes []Change
}

// retries last a few seconds.
var retries = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Factor: 1.2, Jitter: 1}

// passing reports a race with Cluster API, whose writes to a Machine follow each of ours, or with an API server
// that has yet to notice that our webhooks are gone.
func passing(err error) bool {
	return apierrors.IsConflict(err) || (apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook"))
}

// note adds a change. Several to one object in a row are one.
func (j *journal) note(object client.Object, result Result, message string) {
	t := target.Target{Kind: target.Kind(reflect.TypeOf(object).Elem().Name()), Namespace: j.key.Namespace, Name: object.GetName(), Cluster: j.key.Name}
	switch {
	case t.Kind == "Pod" || t.Kind == "Job" || (t.Kind == "Secret" && t.Cluster != ""):
		t.Name = object.GetNamespace() + "/" + t.Name
	case t.Namespace == "":
		t.Namespace = object.GetNamespace()
	}
	if last := len(j.changes) - 1; last >= 0 && j.changes[last].Target == t && j.changes[last].Result == result {
		j.changes[last].Message += "; " + message
		return
	}
	j.changes = append(j.changes, Change{Target: t, Result: result, Message: message})
}

// do makes one write, and reports whether what rests on it may follow.
func (j *journal) do(object client.Object, what string, write func() error) bool {
	if !j.Apply {
		j.changed(object, what)
		return true
	}
	return j.outcome(object, what, write())
}

func (j *journal) outcome(object client.Object, what string, err error) bool {
	switch {
	case apierrors.IsNotFound(err):
	case err != nil && j.key.Name != "" && inWorkload(object):
		j.note(object, Error, "could not "+what+": "+prose.Failure(err))
		return false
	case err != nil:
		j.note(object, Error, "could not "+what+": "+management.Cure(err).Error())
		return false
	case what != "":
		j.changed(object, what)
	}
	return true
}

func (j *journal) changed(object client.Object, what string) {
	if j.Apply {
		j.note(object, Changed, what)
	} else {
		j.note(object, WouldChange, what)
	}
}

// inWorkload goes by the only objects of a Cluster that have Kubernetes' own kinds.
func inWorkload(object client.Object) bool {
	return strings.HasPrefix(reflect.TypeOf(object).Elem().PkgPath(), "k8s.io/api/")
}

// edit changes an object and stores it, locked on what was read. The change returns its words for all but labels
// and annotations. It reports whether what rests on it may follow.
func (j *journal) edit(ctx context.Context, c client.Client, object client.Object, change func() []string) bool {
	return j.rewrite(ctx, c, object, change, func(patch client.Patch) error { return c.Patch(ctx, object, patch) })
}

// editStatus is edit for the status.
func (j *journal) editStatus(ctx context.Context, c client.Client, object client.Object, change func() []string) bool {
	return j.rewrite(ctx, c, object, change, func(patch client.Patch) error { return c.Status().Patch(ctx, object, patch) })
}

func (j *journal) rewrite(ctx context.Context, c client.Reader, object client.Object, change func() []string, store func(client.Patch) error) bool {
	var what string
	stale := false
	err := retry.OnError(retries, passing, func() error {
		if stale {
			if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
				return err
			}
		}
		old, _ := object.DeepCopyObject().(client.Object)
		words := change()
		if what, stale = "", true; equality.Semantic.DeepEqual(old, object) {
			return nil
		}
		what = strings.Join(slices.Concat(words, difference("label", old.GetLabels(), object.GetLabels()),
			difference("annotation", old.GetAnnotations(), object.GetAnnotations())), "; ")
		if !j.Apply {
			return nil
		}
		return store(locked.On(old))
	})
	return j.outcome(object, what, err)
}

func difference(noun string, before, after map[string]string) []string {
	var removed, set []string
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[key]; !stays {
			removed = append(removed, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[key]; !had || old != after[key] {
			set = append(set, key)
		}
	}
	return slices.Concat(saying(len(removed) > 0, "remove "+noun+" "+strings.Join(removed, ", ")), saying(len(set) > 0, "set "+noun+" "+strings.Join(set, ", ")))
}

// saying returns the words if they apply.
func saying(applies bool, words string) []string {
	if !applies {
		return nil
	}
	return []string{words}
}
