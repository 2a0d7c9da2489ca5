package kured_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
)

const image = "example.invalid/kubereboot/kured:1.23.0"

type (
	container   = corev1.Container
	annotations = map[string]string
)

func daemonSet(namespace, name string, a annotations, containers ...container) appsv1.DaemonSet {
	ds := appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: a}}
	ds.Spec.Template.Spec.Containers = containers
	return ds
}

// find also checks that the cache's stripping changes no answer.
func find(all ...appsv1.DaemonSet) kured.Found {
	GinkgoHelper()
	var stripped []appsv1.DaemonSet
	for i := range all {
		stripped = append(stripped, *kured.Strip(kured.Strip(&all[i])))
	}
	found := kured.Find(all)
	Expect(kured.Find(stripped)).To(Equal(found))
	return found
}

func lockedBy(node string) string { return `{"nodeID":"` + node + `"}` }

func beHeldBy(nodes ...string) OmegaMatcher {
	return WithTransform(func(f kured.Found) (held []string) {
		for _, h := range f.Holders {
			held = append(held, h.Node)
		}
		return held
	}, ConsistOf(nodes))
}

var _ = Describe("Finding kured", func() {
	DescribeTable("goes by what runs, not by names", func(c container, runs bool) {
		Expect(find(daemonSet("ops", "agent", nil, container{Image: "proxy"}, c)).Runs()).To(Equal(runs))
		Expect(find(daemonSet("kube-system", "kured", nil, c)).Runs()).To(Equal(runs))
	},
		Entry("its image", container{Image: "mirror.invalid:5000/kured@sha256:abc"}, true),
		Entry("its command", container{Image: "tools", Command: []string{"/opt/kured"}}, true),
		Entry("its variable", container{Image: "rebooter", Env: []corev1.EnvVar{{Name: "KURED_NODE_ID"}}}, true),
		Entry("a shell that starts it", container{Image: "tools", Command: []string{"sh", "-c", "exec /usr/bin/kured --period=1m"}}, true),
		Entry("an image of a like name", container{Image: "kured/kured-silencer:1.0"}, false),
		Entry("a script that speaks of it", container{Image: "tools", Command: []string{"sh", "-c", "kubectl -n kured get pods"}}, false),
	)

	It("counts neither a DaemonSet without pods nor its lock, until the last pod is gone", func() {
		ds := daemonSet("kube-system", "kured", annotations{kured.LockAnnotation: lockedBy("a")}, container{Image: image})
		ds.Status = appsv1.DaemonSetStatus{ObservedGeneration: 2, NumberMisscheduled: 1}
		Expect(find(ds)).To(beHeldBy("a"))
		ds.Status.NumberMisscheduled = 0
		Expect(find(ds)).To(BeZero())
	})

	It("reads the lock where the flags and variables put it, and once for two that share it", func() {
		c := container{Image: image, Args: []string{"--ds-name", "other", "--lock-annotation=example.org/lock", "--of-a-later-release"},
			Env: []corev1.EnvVar{{Name: "KURED_DS_NAMESPACE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}}}}
		found := find(
			daemonSet("ops", "b", annotations{kured.LockAnnotation: lockedBy("stale")}, c), daemonSet("ops", "a", nil, c),
			daemonSet("ops", "other", annotations{"example.org/lock": lockedBy("holder"), kured.LockAnnotation: lockedBy("stale")}),
		)
		Expect(found).To(And(beHeldBy("holder"), HaveField("DaemonSets", Equal([]string{"ops/a", "ops/b"}))))
	})

	It("reads its own if the one that it names is missing", func() {
		Expect(find(daemonSet("ops", "a", annotations{kured.LockAnnotation: lockedBy("holder")}, container{Image: image}))).To(beHeldBy("holder"))
	})

	It("takes all that looks like a lock if its place cannot be told", func() {
		c := container{Image: image, EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{}}}}
		found := find(daemonSet("ops", "a", annotations{"note": "{}"}, c), daemonSet("ops", "other", annotations{"example.org/lock": lockedBy("holder")}))
		Expect(found).To(And(beHeldBy("holder"), HaveField("Unreadable", BeEmpty())))
	})

	It("keeps nothing of another DaemonSet but its annotations", func() {
		ds := daemonSet("ops", "proxy", annotations{"a": "b", corev1.LastAppliedConfigAnnotation: "{}"}, container{Image: "proxy"})
		Expect(*kured.Strip(&ds)).To(Equal(daemonSet("ops", "proxy", annotations{"a": "b"})))
	})
})

var _ = Describe("A lock", func() {
	with := func(lock string) kured.Found {
		return find(daemonSet("kube-system", "kured", annotations{kured.LockAnnotation: lock}, container{Image: image}))
	}

	DescribeTable("is read in both shapes", func(lock string, nodes ...string) {
		Expect(with(lock)).To(And(beHeldBy(nodes...), HaveField("Unreadable", BeEmpty())))
	},
		Entry("one holder", `{"nodeID":"a","metadata":{"unschedulable":false},"created":"2027-03-01T10:00:00.5Z","TTL":0}`, "a"),
		Entry("by hand", lockedBy("manual"), "manual"),
		Entry("several", `{"maxOwners":3,"locks":[{"nodeID":"a"},{"nodeID":"b"}]}`, "a", "b"),
		Entry("all released", `{"maxOwners":3,"locks":[]}`),
		Entry("never taken", `{"maxOwners":3,"locks":null}`),
	)

	DescribeTable("is never taken to be free if it cannot be read", func(lock string) {
		Expect(with(lock).Unreadable).To(ConsistOf(kured.Lock{DaemonSet: "kube-system/kured", Annotation: kured.LockAnnotation}))
	},
		Entry(nil, ""), Entry(nil, "manual"), Entry(nil, "{}"), Entry(nil, "null"),
		Entry(nil, `{"nodeID":"a","TTL":"1h"}`), Entry(nil, `{"maxOwners":2,"locks":[{}]}`),
	)

	It("ends at the instant that its own TTL has passed, and never without one", func() {
		holders := with(`{"maxOwners":2,"locks":[{"nodeID":"a","created":"2027-03-01T10:00:00Z","TTL":60000000000},{"nodeID":"b","created":"2001-01-01T00:00:00Z"}]}`).Holders
		end := time.Date(2027, 3, 1, 10, 1, 0, 0, time.UTC)
		Expect([]bool{holders[0].Holds(end.Add(-1)), holders[0].Holds(end), holders[1].Holds(end)}).To(Equal([]bool{true, false, true}))
	})
})
