package replace_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestReplace(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Replace")
}
