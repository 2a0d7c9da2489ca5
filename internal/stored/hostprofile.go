package stored

import (
	"reflect"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// HostState is all that is known of the profiles of one Machine. It holds no content of a file.
type HostState struct {
	Applied Manifest `json:"applied,omitzero"`
	// Lost means that the host has been found with something other than Applied.
	Lost bool `json:"lost,omitempty"`
	// Wanted is the change that is due, if one is, and Trouble says why that cannot be worked out. Neither changes
	// during an Update.
	Wanted  *Wanted `json:"wanted,omitempty"`
	Trouble Cause   `json:"trouble,omitzero"`
	Update  *Update `json:"update,omitempty"`
	Last    Result  `json:"last,omitzero"`
	Drift   Drift   `json:"drift,omitzero"`
}

// Manifest lists what a Machine's profiles add up to. It is zero for nothing.
type Manifest struct {
	// Checksum stands for all of it, and Host for the bundle alone.
	Checksum string `json:"checksum,omitempty"`
	Host     string `json:"host,omitempty"`
	// Revisions are the profiles' own checksums, by name.
	Revisions map[string]string `json:"revisions,omitempty"`
	// Items are by their keys, as hostspec has them.
	Items map[string]Item `json:"items,omitempty"`
}

// Owns reports whether a key that has drifted covers an item of a profile.
func (m Manifest) Owns(profile, drifted string) bool {
	for key, item := range m.Items {
		if item.Profile == profile && hostspec.Covers(drifted, key) {
			return true
		}
	}
	return false
}

// Item is one thing that a profile claims, with all that it takes to put it back once the profile is silent.
type Item struct {
	Profile string `json:"profile"`
	// Value is that of a label or a taint, and a digest for all else.
	Value string `json:"value,omitempty"`
	// Action is what a change or a removal needs, with the profile's minimum. Empty means None.
	Action rebootv1.HostAction `json:"action,omitempty"`
	// Restart names the units that either restarts.
	Restart []string `json:"restart,omitempty"`
}

// Wanted is a change that a Machine is to get.
type Wanted struct {
	// Checksum is the desired one.
	Checksum string              `json:"checksum,omitempty"`
	Action   rebootv1.HostAction `json:"action"`
	// Changed has the profiles that differ, each with its new revision or that of its Removal.
	Changed map[string]string `json:"changed,omitempty"`
	// Since is the time of its trigger. It is renewed with any of the above.
	Since time.Time `json:"since"`
	// RetryAt is the latest retry-at of those profiles. A newer one renews Since after a failure or a cancel.
	RetryAt time.Time `json:"retryAt,omitzero"`
}

// Removal is the revision under which another is taken back.
func Removal(revision string) string {
	return "-" + revision
}

// Update is one try at the Wanted change. It is written before its pod exists.
type Update struct {
	ID   string     `json:"id"`
	Step UpdateStep `json:"step"`
	// Reboot names the MachineReboot that has made the node ready for it. The action None has none.
	Reboot string `json:"reboot,omitempty"`
	BootID string `json:"bootID"`
	// Nothing is begun from Deadline on. With no word by Overdue, the update counts as failed.
	Deadline time.Time `json:"deadline"`
	Overdue  time.Time `json:"overdue,omitzero"`
	// Target is what it applies, and Repair the drift that it mends. Both are set when it is sent.
	Target Manifest `json:"target,omitzero"`
	Repair []string `json:"repair,omitempty"`
	// Trouble is the latest fault of its pods or its writes. Fault is one that it cannot get past: that of an apply
	// pod which seems never to have run or, while Marking, the API server's refusal.
	Trouble string `json:"trouble,omitempty"`
	Fault   string `json:"fault,omitempty"`
	// Blamed means that its revisions have been stopped although the host has given no word.
	Blamed bool `json:"blamed,omitempty"`
}

// UpdateStep is how far an update has come.
type UpdateStep string

const (
	// UpdateAsked means that the node is ready for it.
	UpdateAsked UpdateStep = "Asked"
	// UpdateSent means that the host may have been changed.
	UpdateSent UpdateStep = "Sent"
	// UpdateRefused means that its pod was not accepted.
	UpdateRefused UpdateStep = "Refused"
	// UpdateStaged means that the host has the files, and waits for its reboot.
	UpdateStaged UpdateStep = "Staged"
	// UpdateConfirming follows that reboot.
	UpdateConfirming UpdateStep = "Confirming"
	// UpdateDiscarding follows its undo.
	UpdateDiscarding UpdateStep = "Discarding"
	// UpdateMarking means that the host's part is done, and the Node's labels and taints remain.
	UpdateMarking UpdateStep = "Marking"
)

// Result is how the last update ended.
type Result struct {
	ID     string `json:"id"`
	Reboot string `json:"reboot,omitempty"`
	// BootID is the boot in which it began.
	BootID string `json:"bootID,omitempty"`
	// Checksum, Changed and Since are as in the Wanted that it served.
	Checksum string            `json:"checksum,omitempty"`
	Changed  map[string]string `json:"changed,omitempty"`
	Since    time.Time         `json:"since,omitzero"`
	Outcome  hostspec.Outcome  `json:"outcome"`
	Message  string            `json:"message,omitempty"`
	At       time.Time         `json:"at"`
	// Partial means that the host has its part, and only the Node's was refused.
	Partial bool `json:"partial,omitempty"`
	// Misses counts the tries in a row that left the host as it was, through no fault of the profile's.
	Misses int `json:"misses,omitempty"`
	// Blamed means that its revisions have been stopped, because the Machine then failed its checks.
	Blamed bool `json:"blamed,omitempty"`
	// TaintedBoot is a boot that began with what was then rolled back.
	TaintedBoot string `json:"taintedBoot,omitempty"`
}

// Drift is what is no longer as it was made.
type Drift struct {
	// Host has the keys that the last probe found, at CheckedAt, and Problem says why it gave no answer.
	Host      []string  `json:"host,omitempty"`
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	Problem   string    `json:"problem,omitempty"`
	// Node has the keys of labels and taints.
	Node []string `json:"node,omitempty"`
	// FoundAt is when either list last grew.
	FoundAt time.Time `json:"foundAt,omitzero"`
}

// HostStateOf reads it from a Machine.
func HostStateOf(m *clusterv1.Machine) (s HostState, err error) {
	if text, found := m.Annotations[rebootv1.HostProfileAnnotation]; !found || s.scan(text) {
		return s, nil
	}
	return read[HostState](m.Annotations, rebootv1.HostProfileAnnotation)
}

// WriteTo stores it on a Machine. The zero value removes the annotation.
func (s HostState) WriteTo(m *clusterv1.Machine) {
	writeUnless(reflect.ValueOf(s).IsZero(), &m.ObjectMeta, rebootv1.HostProfileAnnotation, s)
}

// Has reports whether the host has, or may have, something of a profile.
func (s HostState) Has(profile string) bool {
	return s.Applied.Revisions[profile] != "" || (s.Update != nil && s.Update.Target.Revisions[profile] != "")
}
