package display_test

import (
	"errors"
	"io"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
)

const steering = "Größe 🙂 \x1b[2J\u009b2J\x7f\r\a end"

var _ = DescribeTable("Text from outside reaches the terminal without its controls",
	func(write func(io.Writer) error, reversible bool) {
		var out strings.Builder
		Expect(write(&out)).To(Succeed())
		Expect(out.String()).To(And(ContainSubstring("Größe"), Not(MatchRegexp(`[\x00-\x09\x0b-\x1f\x7f-\x9f]`))))
		if reversible {
			var read []string
			Expect(yaml.Unmarshal([]byte(out.String()), &read)).To(Succeed())
			Expect(read).To(Equal([]string{steering}))
		}
	},
	Entry("in JSON", func(w io.Writer) error { return display.JSON(w, []string{steering}) }, true),
	Entry("in YAML", func(w io.Writer) error { return display.YAML(w, []string{steering}) }, true),
	Entry("in a table", func(w io.Writer) error { return display.Table(w, [][]string{{steering, steering}}) }, false),
	Entry("in a warning", func(w io.Writer) error { display.Warnings(w, steering); return nil }, false),
	Entry("in an error", func(w io.Writer) error { display.Error(w, errors.New(steering)); return nil }, false),
)
