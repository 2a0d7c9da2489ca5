package linux_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simbus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/linux"
)

func TestLinux(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Linux")
}

// listen plays systemd on a socket, and tells of each call to it. It hangs up on the unit "hangup.service",
// and the system bus also on "dbus.service".
func listen(socket string) chan string {
	calls, onBus := make(chan string, 20), strings.HasSuffix(socket, "system_bus_socket")
	listener, err := simbus.Listen(socket, func(method string, arguments []any) simbus.Reply {
		text := fmt.Sprint(method, arguments)
		if strings.Contains(text, "hangup.service") || (onBus && strings.Contains(text, "dbus.service")) {
			return simbus.Reply{HangUp: true}
		}
		if calls <- text; strings.Contains(text, "none.service") {
			return simbus.Reply{Error: "org.freedesktop.systemd1.NoSuchUnit", Body: []any{"Unit none.service not loaded."}}
		}
		return simbus.Reply{Body: bodyFor(method)}
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	return calls
}

func bodyFor(method string) []any {
	type job struct {
		ID   uint32
		Path dbus.ObjectPath
	}
	type change struct{ Type, File, Target string }
	v := dbus.MakeVariant
	return map[string][]any{
		"Get":       {v("starting")},
		"StartUnit": {dbus.ObjectPath("/job/1")}, "StopUnit": {dbus.ObjectPath("/job/2")}, "RestartUnit": {dbus.ObjectPath("/job/3")},
		"EnableUnitFiles": {true, []change{}}, "DisableUnitFiles": {[]change{}},
		"GetAll": {map[string]dbus.Variant{
			"LoadState": v("loaded"), "ActiveState": v("active"), "UnitFileState": v("enabled"), "Type": v("oneshot"),
			"MainPID": v(uint32(812)), "InvocationID": v([]byte{1, 171}), "Job": v(job{7, "/job/7"}),
			"ConditionTimestamp": v(uint64(0)), "ConditionResult": v(false),
			"FragmentPath": v("/lib/a.service"), "DropInPaths": v([]string{"/etc/b.conf"}),
		}},
	}[method]
}

var _ = Describe("The real host", func() {
	var root string
	var host *linux.Host
	BeforeEach(func() {
		// A socket's path must be short, which that of a spec's own directory is not.
		var err error
		root, err = os.MkdirTemp("", "host")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(os.RemoveAll, root)
		host = linux.New(root+"/proc", root)
		DeferCleanup(host.Close)
	})

	DescribeTable("drives systemd", func(ctx SpecContext, socket string) {
		calls := listen(root + socket)
		Expect(host.SystemState(ctx)).To(Equal("starting"))
		Expect(host.Unit(ctx, "a.service")).To(Equal(hostapply.Unit{
			LoadState: "loaded", ActiveState: "active", UnitFileState: "enabled", Busy: true, Oneshot: true,
			Invocation: "01ab", MainPID: 812, Files: []string{"/lib/a.service", "/etc/b.conf"},
		}))
		_, _ = <-calls, <-calls

		By("connecting afresh after the bus has gone")
		Expect(host.Start(ctx, "hangup.service")).NotTo(Succeed())
		Expect([]error{
			host.Reload(ctx), host.Enable(ctx, "a.service"), host.Restart(ctx, "a.service"),
			host.Stop(ctx, "none.service"), host.Disable(ctx, "none.service"), host.ResetFailed(ctx, "none.service"),
		}).To(HaveEach(Succeed()))
		Expect(host.Start(ctx, "none.service")).To(MatchError(ContainSubstring("not loaded")))
		for _, call := range []string{
			"Reload[]", "EnableUnitFiles[[a.service] false false]", "RestartUnit[a.service replace]", "StopUnit[none.service replace]",
			"DisableUnitFiles[[none.service] false]", "ResetFailedUnit[none.service]", "StartUnit[none.service replace]",
		} {
			Expect(calls).To(Receive(Equal(call)))
		}
	},
		Entry("over the system bus", "/run/dbus/system_bus_socket"),
		Entry("over its own socket if there is no bus", "/run/systemd/private"),
	)

	It("asks systemd itself when the bus goes in mid-call", func(ctx SpecContext) {
		listen(root + "/run/dbus/system_bus_socket")
		calls := listen(root + "/run/systemd/private")
		Expect(host.Restart(ctx, "dbus.service")).To(Succeed())
		Expect(calls).To(Receive(Equal("RestartUnit[dbus.service replace]")))
	})

	It("takes only OK from the health endpoint", func(ctx SpecContext) {
		statuses := make(chan int, 2)
		statuses <- http.StatusOK
		statuses <- http.StatusInternalServerError
		mux := http.NewServeMux()
		mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-statuses) })
		server := httptest.NewServer(mux)
		DeferCleanup(server.Close)
		Expect(host.Healthz(ctx, server.Listener.Addr().String())).To(Succeed())
		Expect(host.Healthz(ctx, server.Listener.Addr().String())).To(MatchError("status 500"))
	})

	It("reads a command line", func() {
		Expect(os.MkdirAll(root+"/proc/812", 0o755)).To(Succeed())
		Expect(os.WriteFile(root+"/proc/812/cmdline", []byte("kubelet\x00--a=b c\x00"), 0o644)).To(Succeed())
		Expect(host.CommandLine(812)).To(Equal([]string{"kubelet", "--a=b c"}))
	})
})
