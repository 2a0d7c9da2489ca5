package instant_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestInstant(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Instant")
}
