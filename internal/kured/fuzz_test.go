package kured_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func lockedWith(value string) kured.Found {
	return kured.Find([]appsv1.DaemonSet{daemonSet("kube-system", "kured", annotations{kured.LockAnnotation: value}, container{Image: image})})
}

func FuzzLock(f *testing.F) {
	for _, seed := range []string{
		lockedBy("w1"), `{"nodeID":"w1","created":"2027-03-01T00:00:00Z","TTL":60000000000}`, `{"maxOwners":2,"locks":[{"nodeID":"w1"},{}]}`,
		`{"maxOwners":2,"locks":[]}`, `{"nodeID":"w1","created":"9999-12-31T23:59:59Z","TTL":9223372036854775807}`, "null", "", prosetest.Hostile(100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		g := NewWithT(t)
		found := lockedWith(value)
		if lower := strings.ToLower(value); len(found.Holders)+len(found.Unreadable) == 0 && !strings.ContainsAny(lower, `\ſ`) {
			g.Expect(lower).To(Or(ContainSubstring("locks"), ContainSubstring("maxowners")), "only an empty list leaves the lock free")
		}
		for _, holder := range found.Holders {
			g.Expect(holder.Node).NotTo(BeEmpty())
			g.Expect(json.Marshal(holder.Expires.UTC())).Error().NotTo(HaveOccurred())
		}
		g.Expect(lockedWith(" " + value + "\r\n")).To(Equal(found))
	})
}

var _ = Describe("A container that is made to be costly", func() {
	faultsOf := func(c container) error {
		ds := daemonSet("kube-system", "kured", nil, c)
		return errors.Join(kured.Read(&ds, &c, nil).Faults...)
	}

	It("is read up to 1000 arguments and variables", func() {
		args := slices.Repeat([]string{"--period=1m"}, 1000)
		Expect(faultsOf(container{Image: image, Args: args})).To(Succeed())
		Expect(faultsOf(container{Image: image, Args: args, Env: []corev1.EnvVar{{Name: "A"}}})).To(MatchError(ContainSubstring("more than 1000")))
	})

	It("is expanded up to 1 MiB", func() {
		env := []corev1.EnvVar{{Name: "A", Value: strings.Repeat("a", 1<<10)}, {Name: "B", Value: strings.Repeat("$(A)", 1<<10)}, {Name: "C", Value: "c"}}
		Expect(faultsOf(container{Image: image, Env: env})).To(Succeed())
		Expect(faultsOf(container{Image: image, Env: env, Args: []string{"--node-id=$(C)"}})).To(MatchError(ContainSubstring("more than 1 MiB")))
	})

	It("still shows its lock, though its variables would double sixty times", func() {
		env := append([]corev1.EnvVar{{Name: "A", Value: "a"}}, slices.Repeat([]corev1.EnvVar{{Name: "A", Value: "$(A)$(A)"}}, 60)...)
		c := container{Image: image, Env: env, Args: []string{strings.Repeat("$($$", 250000)}}
		Expect(find(daemonSet("kube-system", "kured", annotations{kured.LockAnnotation: lockedBy("w1")}, c))).To(beHeldBy("w1"))
	})
})
