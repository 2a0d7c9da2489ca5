// Package tilt_test runs the real tilt on our Tiltfile and on Cluster API's, with no Docker.
package tilt_test

import (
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
	RunSpecs(t, "Tilt")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
