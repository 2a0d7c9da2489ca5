// Command mutants takes each safety check out of the product in turn, and shows which tests notice. It runs in the
// module's root, and changes nothing there.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

func main() {
	root, err := os.Getwd()
	if err == nil {
		err = check(root, catalog, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// check fails unless the tests pass as the product is, and fail for every mutant.
func check(root string, mutants []mutant, out io.Writer) (err error) {
	scratch, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	var packages []string
	for _, m := range mutants {
		packages = append(packages, m.judges()...)
	}
	slices.Sort(packages)
	packages = slices.Compact(packages)
	s := suites{root: root, scratch: scratch}
	if err := s.build(mutants, packages); err != nil {
		return err
	}
	for _, name := range packages {
		if objection, err := s.objection(name, ""); err != nil {
			return err
		} else if objection != "" {
			return fmt.Errorf("the tests of %s fail with no mutant: %s", name, objection)
		}
	}

	for _, m := range mutants {
		err = errors.Join(err, s.try(m, out))
	}
	if err == nil {
		fmt.Fprintf(out, "The tests noticed all %d mutants.\n", len(mutants))
	}
	return err
}

// judges are the packages whose tests must each notice the mutant.
func (m mutant) judges() []string {
	if m.ownTestsOnly != "" {
		return []string{m.in}
	}
	return []string{m.in, simulation}
}

func (s suites) try(m mutant, out io.Writer) (all error) {
	fmt.Fprintf(out, "Without %q (%s.%s)\n", m.name, m.in, m.function)
	for _, name := range m.judges() {
		objection, err := s.objection(name, m.name)
		if err == nil && objection == "" {
			objection, err = "SURVIVED", fmt.Errorf("%q survived the tests of %s", m.name, name)
		}
		fmt.Fprintf(out, "  %-11s %s\n", name, objection)
		all = errors.Join(all, err)
	}
	if m.ownTestsOnly != "" {
		fmt.Fprintf(out, "  %-11s cannot notice: %s\n", simulation, m.ownTestsOnly)
	}
	return all
}
