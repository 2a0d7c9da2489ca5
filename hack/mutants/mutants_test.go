package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestMutants(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Mutants")
}

const door = `package door

type Door struct{ Locked, Alarmed bool }

func (d *Door) Opens() bool {
	return !d.Locked && !d.Alarmed
}
`

const doorTest = `package door

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestDoor(t *testing.T) { RegisterFailHandler(Fail); RunSpecs(t, "Door") }

var _ = It("stays shut while it is locked", func() { Expect((&Door{Locked: true}).Opens()).To(BeFalse()) })
`

var _ = Describe("The mutation check", func() {
	var root string
	write := func(path, content string) {
		Expect(os.WriteFile(filepath.Join(root, path), []byte(content), 0o600)).To(Succeed())
	}
	without := func(function, condition, gives string) mutant {
		return mutant{name: function + " " + condition, in: "door", function: function, condition: condition, gives: gives, ownTestsOnly: "it has no doors"}
	}
	lock := without("Door.Opens", "d.Locked", "false")

	// A module with our requirements finds Ginkgo compiled already.
	BeforeEach(func() {
		root = GinkgoT().TempDir()
		Expect(os.MkdirAll(filepath.Join(root, "internal/door"), 0o700)).To(Succeed())
		for _, name := range []string{"go.mod", "go.sum"} {
			content, err := os.ReadFile(filepath.Join("../..", name))
			Expect(err).NotTo(HaveOccurred())
			write(name, string(content))
		}
		write("internal/door/door.go", door)
		write("internal/door/door_test.go", doorTest)
	})

	It("names the test that notices a mutant, fails for one that survives, and leaves the tree alone", func() {
		var out strings.Builder
		err := check(root, []mutant{lock, without("Door.Opens", "", "true"), without("Door.Opens", "d.Alarmed", "false")}, &out)
		Expect(err).To(MatchError(`"Door.Opens d.Alarmed" survived the tests of door`))
		Expect(strings.Count(out.String(), "stays shut while it is locked")).To(Equal(2))
		Expect(os.ReadFile(filepath.Join(root, "internal/door/door.go"))).To(BeEquivalentTo(door))
	})

	It("fails if the tests fail with no mutant", func() {
		write("internal/door/door_test.go", strings.Replace(doorTest, "BeFalse", "BeTrue", 1))
		Expect(check(root, []mutant{lock}, GinkgoWriter)).To(MatchError(ContainSubstring("fail with no mutant")))
	})

	DescribeTable("fails for a mutant", func(m mutant, message string) {
		Expect(check(root, []mutant{m}, GinkgoWriter)).To(MatchError(ContainSubstring(message)))
	},
		Entry("whose function is gone", without("Door.Closes", "", "true"), "has no function Door.Closes"),
		Entry("whose condition is gone", without("Door.Opens", "d.Bolted", "false"), "0 times, not once"),
		Entry("whose condition is ambiguous", without("Door.Opens", "d", "false"), "2 times, not once"),
		Entry("that does not compile", without("Door.Opens", "", "42"), "do not compile"),
	)

	It("chooses mutants by words of their names, and fails if there is none", func() {
		Expect(choose(catalog, nil)).To(Equal(catalog))
		Expect(choose(catalog, []string{"quorum"})).To(HaveLen(2))
		Expect(check(root, choose(catalog, []string{"nonsense"}), GinkgoWriter)).To(MatchError("no check has such a name"))
	})

	It("finds the anchor of every mutant in the catalog", func() {
		Expect(mutate("../..", catalog)).NotTo(BeEmpty())
	})
})
