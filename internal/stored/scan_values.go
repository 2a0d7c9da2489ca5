package stored

import (
	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// Each scan method reports whether it has read all of a text. If not, what it leaves behind means nothing.

func (b *LastBoot) scan(text string) bool {
	s := scan(text)
	b.BootID, b.After = s.text("bootID"), s.instant("after")
	b.Cancelled, b.CancelledNeed = s.instant("cancelled"), s.instant("cancelledNeed")
	b.Skipped, b.CancelledProfile = s.text("skipped"), s.instant("cancelledProfile")
	b.Attempts, b.AttemptedAt = s.count("attempts"), s.instant("attemptedAt")
	return s.done()
}

func (d *Detection) scan(text string) bool {
	s := scan(text)
	d.BootID, d.BootedAt = s.text("bootID"), s.instant("bootedAt")
	if p := &d.Probe; s.enter("probe") {
		p.At, p.Checks, p.Pod = s.instant("at"), s.text("checks"), s.text("pod")
		p.Need, p.Message, p.Busy = s.text("need"), s.text("message"), s.text("busy")
		p.Stamp, p.ChangedAt, p.RestlessSince = s.text("stamp"), s.instant("changedAt"), s.instant("restlessSince")
		p.Failures = s.count("failures")
		s.leave()
	}
	d.NeededSince, d.Need = s.instant("neededSince"), s.text("need")
	return s.done()
}

// scan knows the keys of a record that waits. Few records are under way, and finished ones are not read.
func (p *Progress) scan(text string) bool {
	s := scan(text)
	p.QueuedAt, p.Policies = s.instant("queuedAt"), s.texts("policies")
	p.Declines, p.Faults, p.Misfires = s.count("declines"), s.count("faults"), s.count("misfires")
	p.Cause, p.NotBefore, p.GaveUp = s.cause("cause"), s.instant("notBefore"), s.flag("gaveUp")
	p.FellBack, p.KernelBefore = s.flag("fellBack"), s.text("kernelBefore")
	return s.done()
}

// scan knows the keys of a Machine with no update under way.
func (h *HostState) scan(text string) bool {
	s := scan(text)
	if m := &h.Applied; s.enter("applied") {
		m.Checksum, m.Host = s.text("checksum"), s.text("host")
		m.Revisions, m.Items = entries(&s, "revisions", (*scanner).text), entries(&s, "items", (*scanner).item)
		s.leave()
	}
	if h.Lost = s.flag("lost"); s.enter("wanted") {
		h.Wanted = &Wanted{Checksum: s.text("checksum"), Action: rebootv1.HostAction(s.text("action")),
			Changed: entries(&s, "changed", (*scanner).text), Since: s.instant("since"), RetryAt: s.instant("retryAt")}
		s.leave()
	}
	if h.Trouble = s.cause("trouble"); s.enter("last") {
		h.Last = Result{ID: s.text("id"), Reboot: s.text("reboot"), BootID: s.text("bootID"), Checksum: s.text("checksum"),
			Changed: entries(&s, "changed", (*scanner).text), Since: s.instant("since"), Outcome: hostspec.Outcome(s.text("outcome")),
			Message: s.text("message"), At: s.instant("at"), Partial: s.flag("partial"), Misses: s.count("misses"),
			Blamed: s.flag("blamed"), TaintedBoot: s.text("taintedBoot")}
		s.leave()
	}
	if s.enter("drift") {
		h.Drift = Drift{Host: s.texts("host"), CheckedAt: s.instant("checkedAt"), Problem: s.text("problem"), Node: s.texts("node"), FoundAt: s.instant("foundAt")}
		s.leave()
	}
	return s.done()
}

func (s *scanner) cause(key string) (cause Cause) {
	if s.enter(key) {
		cause = Cause{Reason: s.text("reason"), Message: s.text("message")}
		s.leave()
	}
	return cause
}

func (s *scanner) item(key string) (item Item) {
	if s.enter(key) {
		item = Item{Profile: s.text("profile"), Value: s.text("value"), Action: rebootv1.HostAction(s.text("action")), Restart: s.texts("restart")}
		s.leave()
	}
	return item
}
