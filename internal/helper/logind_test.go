package helper_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// peer plays the bus and logind to one client, on a socket under the host's root.
type peer struct {
	inhibitors []helper.Inhibitor
	// refusals holds an error's name and text for a method. The name hangUp closes the connection.
	refusals map[string][2]string
	// reboots gets each call that asks for one.
	reboots chan string
}

const hangUp = "hang up"

func (p *peer) listen(host *fakeHost) {
	// A socket's path must be short, which that of a spec's own directory is not.
	root, err := os.MkdirTemp("", "host")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(os.RemoveAll, root)
	host.Root, p.reboots = root, make(chan string, 2)
	listener, err := net.Listen("unix", host.at("/run/dbus/system_bus_socket"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	go func() {
		if client, err := listener.Accept(); err == nil {
			p.serve(client)
			_ = client.Close()
		}
	}()
}

func (p *peer) serve(client net.Conn) {
	in := bufio.NewReader(client)
	for line, err := in.ReadString('\n'); err == nil && line != "BEGIN\r\n"; line, err = in.ReadString('\n') {
		answer := "REJECTED EXTERNAL"
		if strings.HasPrefix(line, "AUTH EXTERNAL") {
			answer = "OK " + strings.Repeat("a", 32)
		}
		_, _ = fmt.Fprint(client, answer, "\r\n")
	}
	for {
		call, err := dbus.DecodeMessage(in)
		if err != nil {
			return
		}
		if reply := p.reply(call); reply == nil || reply.EncodeTo(client, binary.LittleEndian) != nil {
			return
		}
	}
}

func (p *peer) reply(call *dbus.Message) *dbus.Message {
	reply := &dbus.Message{Type: dbus.TypeMethodReply, Headers: map[dbus.HeaderField]dbus.Variant{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}}
	method, _ := call.Headers[dbus.FieldMember].Value().(string)
	switch method {
	case "Hello":
		reply.Body = []any{":1.7"}
	case "ListInhibitors":
		reply.Body = []any{p.inhibitors}
	default:
		p.reboots <- fmt.Sprintf("%s(%s %v)", method, dbus.SignatureOf(call.Body...), call.Body[0])
	}
	if refusal, refused := p.refusals[method]; refusal[0] == hangUp {
		return nil
	} else if refused {
		reply.Type, reply.Body = dbus.TypeError, []any{refusal[1]}
		reply.Headers[dbus.FieldErrorName] = dbus.MakeVariant("org.freedesktop." + refusal[0])
	}
	if len(reply.Body) > 0 {
		reply.Headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(reply.Body...))
	}
	return reply
}

func (p *peer) calls() (calls []string) {
	for len(p.reboots) > 0 {
		calls = append(calls, <-p.reboots)
	}
	return calls
}

var _ = Describe("The method Logind", func() {
	const withFlags = "RebootWithFlags(t 1)"
	order := helper.Order{Method: helper.Logind}
	holding := func(what, mode string) peer {
		return peer{inhibitors: []helper.Inhibitor{{What: what, Who: "backup", Mode: mode}}}
	}
	refusing := func(method, name, text string) peer {
		return peer{refusals: map[string][2]string{method: {name, text}}}
	}

	DescribeTable("meets a logind",
		func(p peer, want helper.Outcome, message string, calls ...string) {
			host := newHost()
			p.listen(host)
			Expect(host.reboot(order)).To(outcome(want, message))
			Expect(p.calls()).To(HaveExactElements(calls))
			Expect(host.signals).To(BeEmpty())
		},
		Entry("with no lock", peer{}, helper.Signalled, "asked logind", withFlags),
		Entry("with a delay", holding("shutdown", "delay"), helper.Signalled, "", withFlags),
		Entry("with a block of other things", holding("sleep:handle-reboot-key", "block"), helper.Signalled, "", withFlags),
		Entry("with root's own block", holding("sleep:shutdown", "block"), helper.Busy, "inhibitor of backup"),
		Entry("with a weak block", holding("shutdown", "block-weak"), helper.Busy, "inhibitor of backup"),
		Entry("with a block taken just now", refusing("RebootWithFlags", "login1.BlockedByInhibitorLock", "denied"), helper.Busy, "inhibitor", withFlags),
		Entry("with the same in older words", refusing("RebootWithFlags", "DBus.Error.AccessDenied", "active block inhibitor"), helper.Busy, "inhibitor", withFlags),
		Entry("too old for flags", refusing("RebootWithFlags", "DBus.Error.UnknownMethod", "?"), helper.Signalled, "", withFlags, "Reboot(b false)"),
		Entry("that denies access", refusing("RebootWithFlags", "DBus.Error.AccessDenied", "denied"), helper.Failed, "denied", withFlags),
		Entry("that is not there", refusing("ListInhibitors", "DBus.Error.ServiceUnknown", "no login1"), helper.Failed, "no login1"),
		Entry("that is shutting down already", refusing("RebootWithFlags", "login1.OperationInProgress", "in progress"), helper.Unconfirmed, "in progress", withFlags),
		Entry("that does not reply", refusing("RebootWithFlags", "DBus.Error.NoReply", "timeout"), helper.Unconfirmed, "timeout", withFlags),
		Entry("that goes away before it replies", refusing("RebootWithFlags", hangUp, ""), helper.Unconfirmed, "did not confirm", withFlags),
	)

	It("asks for nothing once the deadline has passed", func() {
		host, p := newHost(), peer{}
		host.readTakes = time.Second
		p.listen(host)
		Expect(host.reboot(order)).To(outcome(helper.Expired, "has passed"))
		Expect(p.calls()).To(BeEmpty())
	})

	It("fails on a host without a system bus", func() {
		Expect(newHost().reboot(order)).To(outcome(helper.Failed, "cannot reach the host's system bus"))
	})
})
