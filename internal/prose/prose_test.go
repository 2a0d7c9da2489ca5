package prose_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

var _ = Describe("Names", func() {
	DescribeTable("are sorted and capped", func(names, want string) {
		Expect(prose.Names(strings.Fields(names))).To(Equal(want))
	},
		Entry("none", "", ""),
		Entry("each once", "b a b", "a, b"),
		Entry("five", "e d c b a", "a, b, c, d, e"),
		Entry("more", "g f e d c b a a", "a, b, c, d, e and 2 more"),
	)

	It("leave the caller's list alone", func() {
		names := []string{"b", "a"}
		Expect(prose.Names(names)).To(Equal("a, b"))
		Expect(names).To(Equal([]string{"b", "a"}))
	})
})

var _ = Describe("Time", func() {
	It("is in UTC, to the second", func() {
		Expect(prose.Time(time.Date(2027, 3, 1, 0, 30, 0, 5, time.FixedZone("", 3600)))).To(Equal("2027-02-28T23:30:00Z"))
	})
})

var _ = DescribeTable("Text from outside", func(text, want string) {
	Expect(prose.Text(text)).To(Equal(want))
},
	Entry("keeps its words", `Wartung für "db" 100%s`, `Wartung für "db" 100%s`),
	Entry("becomes one line", "  disk\r\n\tswap\u2028today ", "disk swap today"),
	Entry("loses control characters", "a\x1b[2Jb\x00c\u202ed", "a [2Jb c d"),
	Entry("becomes valid UTF-8", "a\xffb", "a\ufffdb"),
	Entry("is whole up to the limit", strings.Repeat("ü", 512), strings.Repeat("ü", 512)),
	Entry("is cut between characters", strings.Repeat("ü", 513), strings.Repeat("ü", 512)+"..."),
)

var _ = DescribeTable("A person's reason", func(reason, want string) {
	Expect(prose.Because("Held", reason)).To(Equal(want))
},
	Entry("follows the statement", "disk\nswap", "Held: disk swap"),
	Entry("is left out if blank", " \r\n", "Held"),
)

var _ = Describe("An event's note", func() {
	It("is whole if it fits", func() {
		Expect(prose.Note("short")).To(Equal("short"))
	})

	It("is valid text within the API server's 1024 bytes", func() {
		note := prose.Note(strings.Repeat("再", 512))
		Expect(len(note)).To(BeNumerically("<=", 1024))
		Expect(note).To(HaveSuffix("再..."))
	})
})

var _ = DescribeTable("A failure", func(err error, want string) {
	Expect(prose.Failure(err)).To(Equal(want))
},
	Entry("is one line", errors.New("bad\nanswer"), "bad answer"),
	Entry("is the same for every timeout", fmt.Errorf("after 10.002s: %w", context.DeadlineExceeded), "no answer came in time"),
	Entry("loses the port that differs at each try", errors.New("read tcp 127.0.0.1:51234->127.0.0.1:9090: reset"), "read tcp 127.0.0.1:9090: reset"),
	Entry("does so for IPv6 too", errors.New("read tcp [::1]:51234->[::1]:9090: reset"), "read tcp [::1]:9090: reset"),
)
