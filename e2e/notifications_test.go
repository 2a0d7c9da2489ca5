package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const receiverToken = "hunter2hunter2"

type notice struct{ Event, Namespace, Cluster, Machine, Reason, Message string }

// addReceiver serves a webhook, and puts its URL in a Secret. The function lists what has arrived.
func (c *cluster) addReceiver(secret string, answer http.HandlerFunc) (rebootv1.Notification, func() []notice) {
	var mutex sync.Mutex
	var arrived []notice
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var n notice
		_ = json.NewDecoder(r.Body).Decode(&n)
		mutex.Lock()
		arrived = append(arrived, n)
		mutex.Unlock()
		answer(w, r)
	}))
	DeferCleanup(func() {
		_ = server.Listener.Close()
		server.CloseClientConnections()
	})
	address := map[string]string{rebootv1.NotificationURLKey: server.URL + "/" + receiverToken + "\n"}
	Expect(c.management.Create(ctx, &corev1.Secret{ObjectMeta: c.named(secret), StringData: address})).To(Succeed())
	return rebootv1.Notification{SecretRef: corev1.LocalObjectReference{Name: secret}}, func() []notice {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(arrived)
	}
}

func accept(http.ResponseWriter, *http.Request) {}

var _ = Describe("Notifications", func() {
	It("tell of a start, a failure, a blocked queue and a finish, while a dead receiver delays nothing", func() {
		c := newCluster(withWorkers(2))
		first, second := c.w[0], c.w[1]
		chat, chatted := c.addReceiver("chat", accept)
		chat.Events = []rebootv1.NotificationEvent{rebootv1.NotifyStarted, rebootv1.NotifyFailed, rebootv1.NotifyFinished}
		pager, paged := c.addReceiver("pager", accept)
		pager.Events, pager.BlockedAfterSeconds = []rebootv1.NotificationEvent{rebootv1.NotifyBlocked}, new(int32(1))
		dead, tried := c.addReceiver("dead", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		dead.Events = chat.Events
		c.addPolicy(rebootv1.RebootPolicySpec{Notifications: []rebootv1.Notification{dead, chat, pager}})
		// A receiver that two policies name is told once.
		c.addPolicy(rebootv1.RebootPolicySpec{Notifications: []rebootv1.Notification{chat}})
		stranger, strayed := c.addReceiver("stranger", accept)
		c.addPolicy(rebootv1.RebootPolicySpec{
			MachineSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"no": "machine"}}, Notifications: []rebootv1.Notification{stranger},
		})

		mend := c.keepNotReady(first)
		c.failBoot(c.request(first, func(spec *rebootv1.MachineRebootSpec) { spec.Reason = "a new kernel" }))
		c.request(second)
		Eventually(paged).Should(ContainElement(SatisfyAll(HaveField("Reason", rebootv1.BudgetExhaustedReason), HaveField("Message", say(second, "blocked")))))
		mend()
		c.awaitRebooted(first, second)

		told := func(event, machine string, phrases ...string) OmegaMatcher {
			return SatisfyAll(HaveField("Event", event), HaveField("Machine", machine), HaveField("Namespace", c.Namespace), HaveField("Cluster", c.Name),
				HaveField("Message", say(append(phrases, machine)...)))
		}
		Eventually(chatted).Should(ConsistOf(
			told("Started", first, "a new kernel"), told("Failed", first), told("Finished", first, "succeeded"), told("Started", second), told("Finished", second, "succeeded")))
		Expect(paged()).To(HaveEach(HaveField("Event", "Blocked")))
		Expect(strayed()).To(BeEmpty())
		Expect(tried()).To(HaveEach(HaveField("Machine", first)), "both reboots are over while the dead receiver has yet to take the first")
	})

	It("come once from two replicas, show a failure on the policy without the URL, and can be forbidden", Label("slow"), func() {
		restartManager("--leader-elect")
		c := newCluster(withWorkers(2))
		standby := startManager("standby-notifier", "--leader-elect")
		chat, chatted := c.addReceiver("chat", accept)
		broken, _ := c.addReceiver("broken", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		broken.Events = []rebootv1.NotificationEvent{rebootv1.NotifyStarted}
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Notifications: []rebootv1.Notification{chat, broken}})

		c.request(c.w[0])
		c.awaitRebooted(c.w[0])
		Eventually(c.eventsOn(policy)).Should(ConsistOf(SatisfyAll(say("Warning NotificationFailed", "broken"), Not(say(receiverToken)))))
		Eventually(chatted).Should(HaveExactElements(HaveField("Event", "Started"), HaveField("Event", "Finished")))
		Expect(os.ReadFile(theLab.Manager.Log)).To(SatisfyAll(ContainSubstring("Could not notify"), Not(ContainSubstring(receiverToken))))

		standby.Kill()
		restartManager("--forbid-notifications")
		c.request(c.w[1])
		c.awaitRebooted(c.w...)
		Consistently(chatted).Should(HaveLen(2))
	})
})
