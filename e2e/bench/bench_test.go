package main

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestBench(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Benchmark")
}

var _ = Describe("The flags", func() {
	It("still need 200 samples when fewer are taken", func() {
		o, err := parseFlags([]string{"--samples=20", "--only=webhook"})
		Expect(err).NotTo(HaveOccurred())
		Expect([]int{o.samples, o.minSamples}).To(Equal([]int{20, 200}))
		Expect([]bool{o.wants(webhook), o.wants(writes)}).To(Equal([]bool{true, false}))
	})

	It("mark the short form, which makes every measurement", func() {
		o, err := parseFlags([]string{"--short"})
		Expect(err).NotTo(HaveOccurred())
		Expect(o.title).To(HavePrefix("SHORT FORM"))
		Expect(o.only).To(Equal(measurements))
	})

	DescribeTable("refuse what would measure nothing",
		func(arg, complaint string) {
			Expect(parseFlags([]string{arg})).Error().To(MatchError(ContainSubstring(complaint)))
		},
		Entry(nil, "--only=speed", "give some of"), Entry(nil, "--only=", "give some of"),
		Entry(nil, "webhook", "with --only"), Entry(nil, "--samples=-1", "negative"),
	)
})

var _ = Describe("The timeline", func() {
	It("sees a Machine come back once, when it is both Available and in another boot", func() {
		version := func(boot string, available metav1.ConditionStatus) *clusterv1.Machine {
			return &clusterv1.Machine{Status: clusterv1.MachineStatus{
				NodeInfo:   &corev1.NodeSystemInfo{BootID: boot},
				Conditions: []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: available}},
			}}
		}
		t, before := &timeline{boots: map[string]string{}}, version("a", "True")
		var returns []int
		for _, after := range []*clusterv1.Machine{
			version("a", "False"), version("a", "True"), version("b", "False"), version("b", "True"), version("b", "True"), version("c", "True"),
		} {
			t.machineChanged(before, after)
			before, returns = after, append(returns, len(t.available))
		}
		Expect(returns).To(Equal([]int{0, 0, 0, 1, 1, 2}))
	})
})
