// Package tilt_test runs the real tilt on our Tiltfile and on Cluster API's, with no Docker.
package tilt_test

import (
	"cmp"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestTilt(t *testing.T) {
	RegisterFailHandler(Fail)
	// A wait may take in a build from an empty cache.
	SetDefaultEventuallyTimeout(8 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	suite, _ := GinkgoConfiguration()
	// go test runs this suite among the packages, and cannot give a flag to just one of them.
	suite.LabelFilter = cmp.Or(suite.LabelFilter, os.Getenv("E2E_SPECS"))
	RunSpecs(t, "Tilt", suite)
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
