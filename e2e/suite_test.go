// Package e2e_test runs the add-on end to end on the lab: one lab for each process, and a fresh Cluster,
// watched by the promise checker, for each spec.
//
// The files named frame_*_test.go hold the vocabulary. The others hold specs, by behavior. CI leaves out
// those that are labelled slow, to stay within its time. Those in chaos_*_test.go run only in `make chaos`.
package e2e_test

import (
	"context"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/labtest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

const (
	// patience is generous because it only bounds a failure: several labs share a small machine.
	patience = 3 * time.Minute
	// aWhile is how long Consistently watches, which is many passes of the manager.
	aWhile = 3 * time.Second
)

var (
	ctx    = context.Background()
	theLab *lab.Lab
)

func TestEndToEnd(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	SetDefaultConsistentlyDuration(aWhile)
	SetDefaultConsistentlyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "End to end")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	theLab = labtest.Start(ctx, lab.Options{ReuseAPIServers: true, ClusterAPIFlags: []string{lab.Unthrottled, lab.Topology}})
})

// The first clean-up to be registered runs last, and so sees the checker's verdict too.
var _ = BeforeEach(func() { showLogOnFailure(theLab) })

// The manager is back before the checker's last look, since only it can clean up and give reasons.
var _ = AfterEach(func() {
	crashed := theLab.Err()
	if !theLab.Manager.Running() {
		Expect(theLab.Manager.Restart(ctx)).To(Succeed())
	}
	Expect(crashed).NotTo(HaveOccurred())

	var clusters clusterv1.ClusterList
	Expect(theLab.Management.Client.List(ctx, &clusters)).To(Succeed())
	for _, found := range clusters.Items {
		Expect(watched).To(HaveKey(client.ObjectKeyFromObject(&found)), "make each Cluster with newCluster, so that the checker watches it")
	}
})

// stopManager kills the manager, as a crash would. It is started again at the end of the spec.
func stopManager() {
	GinkgoHelper()
	crashed := theLab.Manager.Err() // A kill would hide it.
	theLab.Manager.Kill()
	Expect(crashed).NotTo(HaveOccurred())
}

// stopManagerAtFirstSignal is for OnSignal, which calls it on a simulated node's goroutine.
func stopManagerAtFirstSignal() func(simnode.Event) {
	var once sync.Once
	return func(simnode.Event) {
		defer GinkgoRecover()
		once.Do(stopManager)
	}
}

// retireManager is stopManager in good order, so that a leader gives its Lease up.
func retireManager() {
	GinkgoHelper()
	Expect(theLab.Manager.Err()).To(Succeed())
	theLab.Manager.Stop()
}

// restartManager kills the manager if it runs, and starts it. The flags last until the end of the spec.
func restartManager(flags ...string) {
	GinkgoHelper()
	stopManager()
	Expect(theLab.Manager.Start(ctx, flags...)).To(Succeed())
	if len(flags) > 0 {
		DeferCleanup(func() { restartManager() })
	}
}
