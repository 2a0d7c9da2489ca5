// Package simbus plays a D-Bus and the services on it, on a socket, for the tests of the host helper.
package simbus

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/godbus/dbus/v5"
)

// Reply is the answer to one call.
type Reply struct {
	Body []any
	// Error names the error that the body explains, if it is one.
	Error string
	// HangUp closes the connection in place of an answer.
	HangUp bool
}

// Listen answers each call on a new socket until that is closed. It takes the calls to the bus itself.
func Listen(socket string, answer func(method string, arguments []any) Reply) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client, answer)
		}
	}()
	return listener, nil
}

func serve(client net.Conn, answer func(string, []any) Reply) {
	defer func() { _ = client.Close() }()
	in := bufio.NewReader(client)
	authenticate(in, client)
	for call, err := dbus.DecodeMessage(in); err == nil; call, err = dbus.DecodeMessage(in) {
		var reply Reply
		switch method, _ := call.Headers[dbus.FieldMember].Value().(string); {
		case method == "Hello":
			reply.Body = []any{":1.7"}
		case !strings.HasSuffix(method, "AddMatch"):
			reply = answer(method, call.Body)
		}
		if reply.HangUp || reply.to(call).EncodeTo(client, binary.LittleEndian) != nil {
			return
		}
	}
}

// authenticate lets in any client that offers its user's ID.
func authenticate(in *bufio.Reader, out io.Writer) {
	for line, err := in.ReadString('\n'); err == nil && line != "BEGIN\r\n"; line, err = in.ReadString('\n') {
		answer := "REJECTED EXTERNAL"
		if strings.HasPrefix(line, "AUTH EXTERNAL") {
			answer = "OK " + strings.Repeat("a", 32)
		}
		fmt.Fprint(out, answer, "\r\n")
	}
}

func (r Reply) to(call *dbus.Message) *dbus.Message {
	message := &dbus.Message{Type: dbus.TypeMethodReply, Body: r.Body, Headers: map[dbus.HeaderField]dbus.Variant{
		dbus.FieldReplySerial: dbus.MakeVariant(call.Serial()),
	}}
	if r.Error != "" {
		message.Type, message.Headers[dbus.FieldErrorName] = dbus.TypeError, dbus.MakeVariant(r.Error)
	}
	if len(r.Body) > 0 {
		message.Headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(r.Body...))
	}
	return message
}
