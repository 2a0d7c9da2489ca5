package kured_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestKured(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Kured")
}
