package helper

import (
	"context"
	"net"
	"path/filepath"

	"github.com/godbus/dbus/v5"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/systembus"
)

const managerInterface = "org.freedesktop.login1.Manager."

// DialLogind implements Host.
func (l Linux) DialLogind(ctx context.Context) (LoginManager, error) {
	socket, err := resolve(l.Files(), systembus.Socket)
	if err != nil {
		return nil, err
	}
	stream, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(l.Root, socket))
	if err != nil {
		return nil, err
	}
	// The end of ctx closes the connection, which fails whatever waits on it.
	bus, err := systembus.Open(stream, dbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	return busManager{bus.Object("org.freedesktop.login1", "/org/freedesktop/login1")}, nil
}

type busManager struct{ object dbus.BusObject }

func (m busManager) Inhibitors() (inhibitors []Inhibitor, err error) {
	err = m.object.Call(managerInterface+"ListInhibitors", 0).Store(&inhibitors)
	return inhibitors, err
}

func (m busManager) Call(method string, argument any) error {
	return m.object.Call(managerInterface+method, 0, argument).Err
}
