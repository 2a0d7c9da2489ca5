// Package installed names what the add-on has in a management cluster, for those who make it and those who look for it.
package installed

const (
	// Provider is the value of Cluster API's provider label on all of it, and clusterctl's name for its repository.
	Provider = "addon-reboot"
	// LeasePrefix starts the name of each leader's Lease.
	LeasePrefix = "controller-leader-election-capi-reboot"
)
