package stored_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// These are as released. A later release adds texts of its own, and edits none.
const (
	hostStateV1 = `{"applied":{"checksum":"a1","host":"h1","revisions":{"base":"r1"},"items":{"file:/etc/a":{"profile":"base","value":"d1","action":"Restart","restart":["a.service"]}}},
		"lost":true,"wanted":{"checksum":"a2","action":"Drain","changed":{"base":"r2"},"since":"T1","retryAt":"T2"},"trouble":{"reason":"InvalidProfile","message":"why"},
		"update":{"id":"u2","step":"Sent","reboot":"request","bootID":"boot","deadline":"T1","overdue":"T2","target":{"checksum":"a2"},"repair":["file:/etc/a"],"trouble":"pull","fault":"start","blamed":true},
		"last":{"id":"u1","reboot":"earlier","checksum":"a1","changed":{"base":"r1"},"since":"T1","outcome":"RolledBack","message":"why","at":"T2","misses":1,"partial":true,"bootID":"boot","blamed":true,"taintedBoot":"boot"},
		"drift":{"host":["file:/etc/a"],"checkedAt":"T1","problem":"none","node":["label:a"],"foundAt":"T2"}}`
	rolloutV1      = `{"proven":[{"revision":"r1","machine":"w1","at":"T1","from":"r0"}],"failed":[{"revision":"-r1","machine":"w2","at":"T2","id":"u1","message":"why"}],"turn":"w3","deleted":true}`
	profileJobV1   = `{"machine":"w1","job":"apply","id":"u1","startedAt":"T1"}`
	profileMarksV1 = `{"label:a":{"value":"new","prior":"old"},"taint:b:NoSchedule":{}}`
)

var _ = Describe("What HostProfiles store", func() {
	timed := strings.NewReplacer("T1", minute(1).Format(time.RFC3339), "T2", minute(2).Format(time.RFC3339)).Replace

	It("opens whole on a Machine", func() {
		const key = "reboot.cluster.x-k8s.io/host-profile"
		state, err := stored.HostStateOf(&clusterv1.Machine{ObjectMeta: annotated(key, timed(hostStateV1))})
		Expect(err).NotTo(HaveOccurred())
		Expect(state.Update.Step).To(Equal(stored.UpdateSent))
		var machine clusterv1.Machine
		state.WriteTo(&machine)
		Expect(machine.Annotations[key]).To(MatchJSON(timed(hostStateV1)))
		stored.HostState{}.WriteTo(&machine)
		Expect(machine.Annotations).To(BeEmpty())
	})

	It("opens whole on a profile", func() {
		const key = "reboot.cluster.x-k8s.io/rollout"
		rollout, err := stored.RolloutOf(&rebootv1.HostProfile{ObjectMeta: annotated(key, timed(rolloutV1))})
		Expect(err).NotTo(HaveOccurred())
		Expect(rollout.Failed[0].Revision).To(Equal(stored.Removal("r1")))
		var profile rebootv1.HostProfile
		rollout.WriteTo(&profile)
		Expect(profile.Annotations[key]).To(MatchJSON(timed(rolloutV1)))
	})

	It("opens whole on a pod and a Node", func() {
		const jobKey, marksKey = "reboot.cluster.x-k8s.io/profile-job", "reboot.cluster.x-k8s.io/profile-marks"
		job := stored.ProfileJobOf(&corev1.Pod{ObjectMeta: annotated(jobKey, timed(profileJobV1))})
		Expect(job.Annotations()[jobKey]).To(MatchJSON(timed(profileJobV1)))
		var node corev1.Node
		stored.ProfileMarksOf(&corev1.Node{ObjectMeta: annotated(marksKey, profileMarksV1)}).WriteTo(&node)
		Expect(node.Annotations[marksKey]).To(MatchJSON(profileMarksV1))
	})

	It("keeps one trial of each revision, and only the latest revisions", func() {
		var trials []stored.Trial
		for i := range 40 {
			trials = stored.WithTrial(trials, stored.Trial{Revision: fmt.Sprint(i / 2), At: minute(i)})
		}
		Expect(trials).To(HaveLen(16))
		Expect(trials[0]).To(Equal(stored.Trial{Revision: "4", At: minute(9)}))
	})
})
