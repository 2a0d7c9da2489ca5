package helper

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/systembus"
)

const (
	logindTimeout = time.Minute

	// rootCheckInhibitors is logind's flag SD_LOGIND_ROOT_CHECK_INHIBITORS. A soft reboot would take other flags.
	rootCheckInhibitors = uint64(1)

	blockedError = "org.freedesktop.login1.BlockedByInhibitorLock"
)

// LoginManager is logind's object on the system bus.
type LoginManager interface {
	// Inhibitors lists the locks that are held.
	Inhibitors() ([]Inhibitor, error)
	// Call calls a method that returns nothing. An error that came as a reply is a dbus.Error.
	Call(method string, argument any) error
}

// Inhibitor is a lock of logind's, with its fields in the order in which they are sent.
type Inhibitor struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

func (o Order) askLogind(h Host) Result {
	ctx, cancel := context.WithTimeout(context.Background(), logindTimeout)
	defer cancel()
	logind, err := h.DialLogind(ctx)
	if err != nil {
		return report(Failed, "cannot reach the host's system bus: %v", err)
	}
	// Even with the flag, older versions of logind pass over the locks of the caller's own user, which is root.
	inhibitors, err := logind.Inhibitors()
	if err != nil {
		return report(Failed, "cannot ask logind for its inhibitors: %v", err)
	}
	if holders := blockers(inhibitors); len(holders) > 0 {
		return report(Busy, "the shutdown is blocked by an inhibitor of %s", prose.Text(prose.Names(holders)))
	}
	return o.inTime(h, func(Host) Result {
		err := logind.Call("RebootWithFlags", rootCheckInhibitors)
		if systembus.ErrorName(err) != systembus.Standard+"UnknownMethod" {
			return o.logindResult(err)
		}
		// Before systemd 248.
		return o.inTime(h, func(Host) Result { return o.logindResult(logind.Call("Reboot", false)) })
	})
}

// blockers counts the modes block and block-weak. A delay is for logind to wait out.
func blockers(inhibitors []Inhibitor) (holders []string) {
	for _, i := range inhibitors {
		if strings.HasPrefix(i.Mode, "block") && slices.Contains(strings.Split(i.What, ":"), "shutdown") {
			holders = append(holders, i.Who)
		}
	}
	return holders
}

// logindResult takes only the replies that come before logind acts for proof that it did not.
func (o Order) logindResult(err error) Result {
	switch name := systembus.ErrorName(err); {
	case err == nil:
		return report(Signalled, "asked logind to end boot %s", o.BootID)
	case name == blockedError, name == systembus.Standard+"AccessDenied" && strings.Contains(err.Error(), "inhibitor"):
		return report(Busy, "the shutdown is blocked by an inhibitor")
	case name == systembus.Standard+"AccessDenied", name == systembus.Standard+"InteractiveAuthorizationRequired",
		name == systembus.Standard+"UnknownMethod", name == systembus.Standard+"InvalidArgs", name == systembus.Standard+"ServiceUnknown":
		return report(Failed, "logind refused: %v", err)
	default:
		return report(Unconfirmed, "logind was asked, and did not confirm: %v", err)
	}
}
