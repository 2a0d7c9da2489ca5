package snapshot

import clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

// StripMachine drops from a Machine that is to be cached the bulk of what we never read. Cached Machines are patched,
// and a patch replaces a list whole and may remove a map that looks empty, so nothing goes from inside either.
func StripMachine(cached any) (any, error) {
	if machine, ok := cached.(*clusterv1.Machine); ok {
		machine.ManagedFields = nil
		machine.Status.Addresses, machine.Status.Deprecated = nil, nil
	}
	return cached, nil
}
