package target_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

var _ = Describe("The requests of a target", func() {
	pass := func(name, group string, age time.Duration, phase rebootv1.RollingPhase) rebootv1.RollingReboot {
		return rebootv1.RollingReboot{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, CreationTimestamp: metav1.NewTime(time.Now().Add(-age))},
			Spec:       rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "MachineDeployment", Name: group}},
			Status:     rebootv1.RollingRebootStatus{Phase: phase},
		}
	}
	group := func(name string) target.Target {
		return target.Target{Kind: target.Deployment, Namespace: "shop", Name: name, Cluster: "prod"}
	}

	It("are the unfinished ones or, for a wait, the latest", func() {
		set := &manifest.Set{Passes: []rebootv1.RollingReboot{
			pass("a-old", "a", time.Hour, rebootv1.RollingSucceeded), pass("a-new", "a", time.Minute, rebootv1.RollingFailed),
			pass("b-old", "b", time.Hour, rebootv1.RollingRunning), pass("b-new", "b", time.Minute, rebootv1.RollingCancelled),
		}}
		requests, idle := target.Requests([]target.Target{group("a"), group("b")}, set)
		Expect(requests).To(ConsistOf(HaveField("Name", "b-old")))
		Expect(target.AddLatest(requests, idle, set)).To(ConsistOf(HaveField("Name", "b-old"), HaveField("Name", "a-new")))
		Expect(target.AddLatest(nil, []target.Target{group("c")}, set)).Error().To(MatchError(ContainSubstring("shop/c has no request")))
	})
})
