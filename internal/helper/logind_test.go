package helper_test

import (
	"fmt"
	"os"
	"time"

	"github.com/godbus/dbus/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simbus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// peer plays logind on a socket under the host's root.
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
	listener, err := simbus.Listen(host.at("/run/dbus/system_bus_socket"), p.reply)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
}

func (p *peer) reply(method string, arguments []any) (reply simbus.Reply) {
	if method == "ListInhibitors" {
		reply.Body = []any{p.inhibitors}
	} else {
		p.reboots <- fmt.Sprintf("%s(%s %v)", method, dbus.SignatureOf(arguments...), arguments[0])
	}
	if refusal, refused := p.refusals[method]; refused {
		return simbus.Reply{Error: "org.freedesktop." + refusal[0], Body: []any{refusal[1]}, HangUp: refusal[0] == hangUp}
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
