package locked

import (
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cacheLag is how long a replaced version is remembered. After that the API server gives the same answer.
const cacheLag = 10 * time.Second

// Versions remembers which versions of objects our own writes have replaced. A cache shows those for a moment longer.
type Versions struct {
	once     sync.Once
	replaced *expiring.Expiring
}

type version struct {
	uid             types.UID
	resourceVersion string
}

// Replaced reports whether this version of an object is known to be out of date.
func (v *Versions) Replaced(object client.Object) bool {
	v.once.Do(func() { v.replaced = expiring.NewExpiring() })
	_, found := v.replaced.Get(version{object.GetUID(), object.GetResourceVersion()})
	return found
}

// Replace makes a write of next that is locked on old. If that is bound to fail, it spares the API server and gives
// the conflict itself.
func (v *Versions) Replace(old, next client.Object, write func(client.Patch) error) error {
	if v.Replaced(old) {
		return apierrors.NewConflict(schema.GroupResource{}, old.GetName(), errors.New("the cache has yet to show the last write"))
	}
	err := write(On(old))
	if err == nil && next.GetResourceVersion() != old.GetResourceVersion() {
		v.replaced.Set(version{old.GetUID(), old.GetResourceVersion()}, true, cacheLag)
	}
	return err
}
