// Package locked makes the writes that land only on the version of an object that was read.
package locked

import "sigs.k8s.io/controller-runtime/pkg/client"

// On makes a patch that fails with a conflict if the object has changed since it was read as old.
func On(old client.Object) client.Patch {
	return client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{})
}
