// Command mutants takes each safety check out of the product in turn, and shows which tests notice. It runs in the
// module's root, and changes nothing there. Arguments, if any, choose the checks whose names hold one of them.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

func main() {
	root, err := os.Getwd()
	if err == nil {
		err = check(root, choose(catalog, os.Args[1:]), os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func choose(mutants []mutant, words []string) []mutant {
	return slices.DeleteFunc(slices.Clone(mutants), func(m mutant) bool {
		return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(m.name, word) })
	})
}

// check fails unless the tests pass as the product is, and fail for every mutant.
func check(root string, mutants []mutant, out io.Writer) (err error) {
	if len(mutants) == 0 {
		return errors.New("no check has such a name")
	}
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
	if err := inParallel(packages, out, s.passUnmutated); err != nil {
		return err
	}
	if err := inParallel(mutants, out, s.try); err != nil {
		return err
	}
	fmt.Fprintf(out, "The tests noticed all %d mutants.\n", len(mutants))
	return nil
}

// inParallel uses all cores, and passes on what each job has written once it is done.
func inParallel[T any](jobs []T, out io.Writer, do func(T, io.Writer) error) (all error) {
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, job := range jobs {
		group.Go(func() error {
			var said bytes.Buffer
			err := do(job, &said)
			mutex.Lock()
			defer mutex.Unlock()
			all = errors.Join(all, err)
			_, err = said.WriteTo(out)
			return err
		})
	}
	err := group.Wait()
	return errors.Join(all, err)
}

func (s suites) passUnmutated(name string, out io.Writer) error {
	objection, err := s.objection(name, "")
	if objection != "" {
		return fmt.Errorf("the tests of %s fail with no mutant: %s", name, objection)
	}
	if err == nil {
		fmt.Fprintf(out, "With every check in place, the tests of %s pass.\n", name)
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
