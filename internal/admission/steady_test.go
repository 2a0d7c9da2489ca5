package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

// rewordings reboots all that is asked for, and counts how often a waiting Machine is told something else.
// Each is a write to the Machine and another to its record.
func (f *fleet) rewordings() int {
	changes, told := 0, map[string]string{}
	f.rebootAll(func() {
		for _, v := range f.decide().Verdicts {
			if v.Outcome != admission.Wait {
				continue
			}
			if before, known := told[v.Machine.Name]; known && before != v.Message {
				changes++
			}
			told[v.Machine.Name] = v.Message
		}
	})
	return changes
}

var _ = DescribeTable("While others take their turns, a waiting Machine's message changes no more than once or twice", func(groups int, arrange func(*fleet)) {
	const size = 24
	f := newFleet()
	for _, name := range []string{"a", "b", "c"}[:groups] {
		f.addDeployment(name, size)
	}
	// The queue goes round the groups, as it does when probes find the needs.
	for i := range f.Machines {
		trigger(&f.Machines[i], anHourAgo.Add(time.Duration(i%size*groups+i/size)*time.Second))
	}
	arrange(f)
	Expect(f.rewordings()).To(BeNumerically("<=", 2*len(f.Machines)))
	Expect(f.decide().Requests).To(BeEmpty())
},
	Entry("in one group", 1, func(f *fleet) { f.limit("3") }),
	Entry("in groups of one slot", 3, func(*fleet) {}),
	Entry("in groups of several slots", 3, func(f *fleet) { f.limit("3") }),
	Entry("under a limit for the cluster", 3, func(f *fleet) { f.limit("2"); f.clusterLimit("3") }),
	Entry("in domains, with one slot", 1, func(f *fleet) { f.racks("x", "y", "z") }),
	Entry("in domains, with several slots", 1, func(f *fleet) { f.limit("3"); f.racks("x", "y", "z") }),
	Entry("in groups and domains", 2, func(f *fleet) { f.racks("x", "y", "z") }),
)
