package hostapply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const (
	journalFile = layout.StateDir + "/journal.json"
	// keptDir has the old files, each named by its digest.
	keptDir = layout.StateDir + "/kept"
	// reserveFile holds room for a roll-back on a disk that fills up.
	reserveFile  = layout.StateDir + "/reserve"
	reserveBytes = 1 << 20

	journalVersion = 1
	// maxAnswers is ample: an order that is older has passed its deadline, and so is not acted on either.
	maxAnswers = 100
)

// journal is all that a host knows of its updates. It is replaced whole, and that is what commits one.
type journal struct {
	Version int          `json:"version"`
	Applied applied      `json:"applied,omitzero"`
	Pending *transaction `json:"pending,omitempty"`
	// Dirs are the directories that updates have created.
	Dirs    []string `json:"dirs,omitempty"`
	Answers []answer `json:"answers,omitempty"`
}

// applied is a bundle as a host has it.
type applied struct {
	Checksum      string          `json:"checksum,omitempty"`
	Files         []fileClaim     `json:"files,omitempty"`
	Units         []unitClaim     `json:"units,omitempty"`
	KubeletConfig json.RawMessage `json:"kubeletConfig,omitempty"`
	KubeletArgs   []string        `json:"kubeletArgs,omitempty"`
}

// fileClaim is a file that the bundle has made.
type fileClaim struct {
	// Key is that under which its drift is reported.
	Key string `json:"key"`
	// Path has no link in its directories.
	Path string `json:"path"`
	// Spec is a digest of what the bundle asked for.
	Spec     string     `json:"spec"`
	Made     disk.Entry `json:"made"`
	Original disk.Entry `json:"original,omitzero"`
	// NewUnit means that it is the file of a unit that the host did not have.
	NewUnit bool `json:"newUnit,omitempty"`
}

// unitClaim is a unit that the bundle has enabled or disabled.
type unitClaim struct {
	Name     string    `json:"name"`
	Enabled  bool      `json:"enabled"`
	Original unitState `json:"original"`
}

type unitState struct {
	Enabled bool `json:"enabled"`
	Active  bool `json:"active"`
}

// phase is the step that a transaction is about to take, or has taken in part. Each can be taken again.
type phase string

const (
	// preparing keeps the old files and arms the timer.
	preparing phase = "Preparing"
	writing   phase = "Writing"
	staged    phase = "Staged"
	starting  phase = "Starting"
	checking  phase = "Checking"
	// undoing, restarting and rechecking are writing, starting and checking for the old state.
	undoing    phase = "Undoing"
	restarting phase = "Restarting"
	rechecking phase = "Rechecking"
)

// transaction is one order, with all that it takes to finish it or to take it back.
type transaction struct {
	ID    string `json:"id"`
	Phase phase  `json:"phase"`
	// BootID is the boot in which it was last worked on.
	BootID       string       `json:"bootID"`
	CheckSeconds int32        `json:"checkSeconds"`
	Next         applied      `json:"next,omitzero"`
	Files        []fileChange `json:"files,omitempty"`
	Units        []unitChange `json:"units,omitempty"`
	// Started means that units may run with the new files, and BootedIn names a boot that began with them.
	// Rebooted is true after any boot.
	Started  bool   `json:"started,omitempty"`
	Rebooted bool   `json:"rebooted,omitempty"`
	BootedIn string `json:"bootedIn,omitempty"`
	// Boots counts those in which a check has begun.
	Boots int `json:"boots,omitempty"`
	// Outcome and Message say why it is being undone.
	Outcome hostspec.Outcome `json:"outcome,omitempty"`
	Message string           `json:"message,omitempty"`
}

type fileChange struct {
	Path string     `json:"path"`
	Old  disk.Entry `json:"old,omitzero"`
	New  disk.Entry `json:"new,omitzero"`
}

type unitChange struct {
	Name string    `json:"name"`
	Old  unitState `json:"old"`
	New  unitState `json:"new"`
	// Relink means that it is enabled or disabled afresh.
	Relink  bool `json:"relink,omitempty"`
	Restart bool `json:"restart,omitempty"`
	// Required means that it is to run after a boot too.
	Required bool `json:"required,omitempty"`
	// WasUp and Invocation are from before the update.
	WasUp      bool   `json:"wasUp,omitempty"`
	Invocation string `json:"invocation,omitempty"`
}

// answer is what became of an order.
type answer struct {
	ID      string           `json:"id"`
	Outcome hostspec.Outcome `json:"outcome"`
	Message string           `json:"message,omitempty"`
	// TaintedBoot began with what was then rolled back.
	TaintedBoot string `json:"taintedBoot,omitempty"`
}

var errDamaged = fmt.Errorf("%s is damaged; restore it, or remove %s to make the present files the host's own", journalFile, layout.StateDir)

func loadJournal(d disk.Disk) (journal, error) {
	content, err := d.Read(journalFile)
	if hostfs.Absent(err) {
		return journal{Version: journalVersion}, nil
	} else if err != nil {
		return journal{}, err
	}
	// A field of the wrong type does not keep the version from being read.
	var j journal
	switch err := json.Unmarshal(content, &j); {
	case j.Version > journalVersion:
		return journal{}, fmt.Errorf("%s has format %d, and this helper knows only %d; use a newer image", journalFile, j.Version, journalVersion)
	case err != nil || j.Version < 1:
		return journal{}, errDamaged
	default:
		return j, nil
	}
}

func (j *journal) save(ctx context.Context, d disk.Disk) error {
	content, err := json.Marshal(j)
	if err != nil {
		return err
	}
	content = append(content, '\n')
	err = d.Write(ctx, journalFile, 0o600, content)
	if errors.Is(err, syscall.ENOSPC) && d.Remove(ctx, reserveFile) == nil {
		return d.Write(ctx, journalFile, 0o600, content)
	}
	return err
}

func (j *journal) answerTo(id string) (answer, bool) {
	return find(j.Answers, func(a answer) bool { return a.ID == id })
}

// note keeps an answer, unless its order has one.
func (j *journal) note(a answer) {
	if _, answered := j.answerTo(a.ID); !answered {
		j.Answers = append(j.Answers[max(0, len(j.Answers)+1-maxAnswers):], a)
	}
}

func (a applied) fileByKey(key string) (fileClaim, bool) {
	return find(a.Files, func(c fileClaim) bool { return c.Key == key })
}

func (a applied) fileAt(path string) (fileClaim, bool) {
	return find(a.Files, func(c fileClaim) bool { return c.Path == path })
}

func (a applied) unit(name string) (unitClaim, bool) {
	return find(a.Units, func(c unitClaim) bool { return c.Name == name })
}

func find[T any](list []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return found, false
}
