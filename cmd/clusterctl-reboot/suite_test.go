package main_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

func TestCommand(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "clusterctl-reboot")
}

var binary string

var _ = BeforeSuite(func() {
	var err error
	binary, err = gexec.Build("github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/cmd/clusterctl-reboot")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(gexec.CleanupBuildArtifacts)
})

type result struct {
	Stdout, Stderr string
	ExitCode       int
}

func run(stdin string, args ...string) result {
	GinkgoHelper()
	return runAs(binary, stdin, args...)
}

func runAs(program, stdin string, args ...string) result {
	GinkgoHelper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(program, args...)
	// No run may find a cluster, be it the developer's or that of a pod.
	home := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(home, "kubeconfig"), nil, 0o600)).To(Succeed())
	cmd.Env = []string{"KUBECONFIG=" + filepath.Join(home, "kubeconfig"), "HOME=" + home}
	// A spec may give it another zone, or zone database.
	cmd.Env = append(cmd.Env, "TZ="+os.Getenv("TZ"), "ZONEINFO="+os.Getenv("ZONEINFO"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		Expect(err).NotTo(HaveOccurred())
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// printed matches a run that succeeded with that output.
func printed(stdout OmegaMatcher) OmegaMatcher {
	return And(HaveField("ExitCode", 0), HaveField("Stdout", stdout))
}

// refused matches a run that failed with that cause, and gave no answer.
func refused(cause string) OmegaMatcher {
	return And(HaveField("ExitCode", 1), HaveField("Stdout", ""), HaveField("Stderr", ContainSubstring(cause)))
}

var _ = Describe("The command", func() {
	It("prints its version", func() {
		Expect(run("", "version")).To(printed(MatchRegexp(`^clusterctl-reboot \S+ go1\.`)))
		Expect(run("", "--version")).To(Equal(run("", "version")))
	})

	It("works as a kubectl plugin", func() {
		plugin := filepath.Join(GinkgoT().TempDir(), "kubectl-reboot")
		Expect(os.Symlink(binary, plugin)).To(Succeed())
		Expect(runAs(plugin, "", "plan", "--help")).To(printed(And(ContainSubstring("kubectl reboot plan -f"), Not(ContainSubstring("clusterctl")))))
		Expect(runAs(plugin, "", "windows", "daily")).To(printed(ContainSubstring("always open")))
	})

	It("suggests the command that was meant", func() {
		Expect(run("", "window")).To(refused("\twindows"))
	})
})
