package stored_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestStored(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Stored")
}
