package lab_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/labtest"
)

// These specs test the lab itself, so the add-on's manager does not run.
var theLab *lab.Lab

func TestLab(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	SetDefaultConsistentlyDuration(2 * time.Second)
	SetDefaultConsistentlyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Lab")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	theLab = labtest.Start(ctx, lab.Options{DeferManager: true, ReuseAPIServers: true})
})

var _ = AfterEach(func() {
	if CurrentSpecReport().Failed() {
		theLab.KeepLogs()
		AddReportEntry("Logs", theLab.Dir)
	}
})

func createCluster(ctx context.Context, spec lab.ClusterSpec) *lab.Cluster {
	GinkgoHelper()
	cluster, err := theLab.CreateCluster(ctx, spec)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Remove)
	return cluster
}
