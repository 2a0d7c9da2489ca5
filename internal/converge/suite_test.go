package converge_test

import (
	"flag"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestConverge(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Converge")
}

// Properties try the same cases in every run, unless -rapid.seed or -rapid.checks asks for others.
var _ = BeforeSuite(func() {
	unset := map[string]string{"rapid.seed": "1", "rapid.checks": "150", "rapid.nofailfile": "true"}
	flag.Visit(func(f *flag.Flag) { delete(unset, f.Name) })
	for name, value := range unset {
		Expect(flag.Set(name, value)).To(Succeed())
	}
})
