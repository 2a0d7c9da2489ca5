// Package systembus opens connections to a host's D-Bus, and names its errors.
package systembus

import (
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/godbus/dbus/v5"
)

const (
	// Socket is the system bus, as the host has it.
	Socket = "/run/dbus/system_bus_socket"
	// Standard begins the names of the errors that D-Bus itself defines.
	Standard = "org.freedesktop.DBus.Error."
)

// OpenPeer authenticates as this process's user, on a stream that leads straight to a service.
func OpenPeer(stream io.ReadWriteCloser, options ...dbus.ConnOption) (*dbus.Conn, error) {
	conn, err := dbus.NewConn(stream, options...)
	if err != nil {
		return nil, err
	}
	return conn, conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
}

// Open is OpenPeer for a stream that leads to a bus, which must be greeted.
func Open(stream io.ReadWriteCloser, options ...dbus.ConnOption) (*dbus.Conn, error) {
	conn, err := OpenPeer(stream, options...)
	if err != nil {
		return nil, err
	}
	return conn, conn.Hello()
}

// ErrorName is that of an error which came as a reply. It is empty for any other.
func ErrorName(err error) string {
	reply, _ := errors.AsType[dbus.Error](err)
	return reply.Name
}
