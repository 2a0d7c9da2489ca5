package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
)

const simulation = "simulation"

// suites is the test binaries of some packages, with all mutants compiled in.
type suites struct {
	root, scratch string
}

func (s suites) build(mutants []mutant, packages []string) error {
	files, err := mutate(s.root, mutants)
	if err != nil {
		return err
	}
	overlay, err := writeOverlay(s.scratch, files)
	if err != nil {
		return err
	}
	args := []string{"test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlay, "-o", s.scratch + string(filepath.Separator)}
	for _, name := range packages {
		args = append(args, "./internal/"+name)
	}
	command := exec.Command("go", args...)
	command.Dir = s.root
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("the mutants do not compile: %w\n%s", err, output)
	}
	return nil
}

// objection runs a package's tests as a mutant, or as the product for no name. It words the first that fails, and is
// empty if none does. A crash or a timeout is an error, since it shows no check at work.
func (s suites) objection(name, mutant string) (string, error) {
	report, err := os.CreateTemp(s.scratch, "report")
	if err != nil {
		return "", err
	}
	// A package's properties are slow, and an example says more plainly what is missing.
	args := []string{
		"-ginkgo.skip-file=property_test.go", "-ginkgo.fail-fast", "-ginkgo.seed=1", "-ginkgo.timeout=10m",
		"-ginkgo.no-color", "-ginkgo.json-report=" + report.Name(),
	}
	if name == simulation {
		args = append(args, "-ginkgo.focus=keep every promise", "-simulation.shrink=false")
	}
	command := exec.Command(filepath.Join(s.scratch, name+".test"), args...)
	command.Dir, command.Env = filepath.Join(s.root, "internal", name), append(os.Environ(), switchVariable+"="+mutant)
	output, failure := command.CombinedOutput()
	if err := report.Close(); err != nil || failure == nil {
		return "", err
	}
	spec, err := firstFailure(report.Name())
	if err != nil {
		return "", fmt.Errorf("the tests of %s: %w\n%s", name, errors.Join(failure, err), output)
	}
	if name != simulation {
		return spec.FullText(), nil
	}
	if !strings.Contains(spec.Failure.Message, "breaks the promise") {
		return "", fmt.Errorf("the simulation failed with no promise broken: %s", spec.Failure.Message)
	}
	return spec.Failure.Message, nil
}

func firstFailure(path string) (types.SpecReport, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return types.SpecReport{}, err
	}
	var reports []types.Report
	if err := json.Unmarshal(text, &reports); err != nil {
		return types.SpecReport{}, err
	}
	for _, report := range reports {
		if failed := report.SpecReports.WithState(types.SpecStateFailed); len(failed) > 0 {
			return failed[0], nil
		}
	}
	return types.SpecReport{}, errors.New("no assertion failed")
}
