package follow

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

func TestFollow(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Follow")
}

var _ = Describe("Progress on a terminal", func() {
	var out *strings.Builder
	var b *board
	pass := func(name, phase string, result Result) *request {
		return &request{Target: target.Target{Kind: target.RollingReboot, Namespace: "n", Name: name}, state: state{phase: phase, result: result}}
	}
	BeforeEach(func() {
		out = &strings.Builder{}
		b = &board{out: out, size: func() (int, int, error) { return 40, 5, nil }}
	})

	It("writes over itself, and only when something has changed", func() {
		running := pass("a", "Running", Unfinished)
		running.machines = map[string]machine{"r1": {"w1", state{phase: "Draining", message: "\x1b[2J" + strings.Repeat("x", 50)}}, "r2": {"w2", state{phase: "Succeeded"}}}
		b.draw([]*request{running})
		b.draw([]*request{running})
		b.finish([]*request{pass("a", "Succeeded", Succeeded)})
		Expect(out.String()).To(Equal("RollingReboot n/a Running\n  Machine w1 Draining: [2Jxxxxxxxxxxxxx\n\r\x1b[2A\x1b[JRollingReboot n/a Succeeded\n"))
	})

	It("stays shorter than the screen", func() {
		requests := []*request{pass("a", "Succeeded", Succeeded)}
		for _, name := range []string{"b", "c", "d", "e"} {
			requests = append(requests, pass(name, "Running", Unfinished))
		}
		b.draw(requests)
		Expect(out.String()).To(Equal("1 succeeded, 4 unfinished\nRollingReboot n/b Running\nRollingReboot n/c Running\nand 2 more lines\n"))
	})
})
