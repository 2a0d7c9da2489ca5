package simnode

import (
	"context"
	"syscall"

	"github.com/godbus/dbus/v5"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// logind is that of Debian 12, which lets root past root's own inhibitors whatever the flags.
type logind struct{ *host }

func (h *host) DialLogind(context.Context) (helper.LoginManager, error) {
	if mountOf(h.pod, systemBus) == nil {
		return nil, syscall.ENOENT
	}
	return logind{h}, nil
}

func (l logind) Inhibitors() ([]helper.Inhibitor, error) {
	inhibitors := []helper.Inhibitor{{What: "shutdown", Who: "kubelet", Mode: "delay"}}
	if l.state.Inhibitor != "" {
		inhibitors = append(inhibitors, helper.Inhibitor{What: "shutdown:sleep", Who: l.state.Inhibitor, Mode: "block"})
	}
	return inhibitors, nil
}

func (l logind) Call(method string, _ any) error {
	switch {
	case method != "Reboot" && method != "RebootWithFlags":
		return dbus.Error{Name: "org.freedesktop.DBus.Error.UnknownMethod"}
	case !isRoot(l.pod):
		return dbus.Error{Name: "org.freedesktop.DBus.Error.AccessDenied"}
	default:
		l.tell(Event{Method: "Logind"}, l.node.Reboot)
		return nil
	}
}
