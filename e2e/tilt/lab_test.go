package tilt_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Our Tiltfile", func() {
	var (
		d        *desk
		tiltfile string
	)

	BeforeEach(func(ctx SpecContext) {
		d = newDesk(ctx)
		tiltfile = filepath.Join(d.repository, "Tiltfile")
	})

	It("has no image and nothing for the kube context, and watches all that the manager is built from", func(ctx SpecContext) {
		plans := d.read(ctx, tiltfile)
		Expect(plans).To(HaveEach(And(HaveField("ImageTargets", BeEmpty()), HaveField("DeployTarget.YAML", BeEmpty()))))
		d.expectManagerWatched(ctx, plans["manager"].DeployTarget.Deps)
		Expect(d.clusterRequests.Load()).To(BeZero())
	})

	It("runs the lab, follows saves through a compile error, and leaves no process", Label("slow"), func(ctx SpecContext) {
		kubectl := func(args ...string) (string, error) {
			output, err := d.output(ctx, d.repository, ".lab/bin/kubectl", append(args, "--kubeconfig=.lab/management.kubeconfig")...)
			return string(output), err
		}
		// It needs the manager's webhook.
		tryPolicy := func() (string, error) {
			return kubectl("create", "--dry-run=server", "--filename=config/tilt/simulate.yaml")
		}
		const mainFunction = "func main() {"
		tilt := d.up(tiltfile, "--manager-flag=--history-limit=7")
		lab := tilt.await(ctx, "lab", beGreen())
		tilt.await(ctx, "manifests", beGreen())
		tilt.await(ctx, "manager", beGreen())
		Expect(d.processes()).To(ContainElements(ContainSubstring("kube-apiserver"), MatchRegexp("^bin/tilt/manager .*--history-limit=7")))

		By("keeping the last manager while the code does not compile")
		d.edit("main.go", mainFunction, mainFunction+" misspelt();")
		tilt.await(ctx, "manager", And(HaveField("UpdateStatus", "error"), HaveField("RuntimeStatus", "ok")))
		Eventually(ctx, tilt.log).Should(ContainSubstring("undefined: misspelt"))
		Expect(tryPolicy()).To(ContainSubstring("created"))

		By("running the code that is saved next, which reboots a Machine")
		d.edit("main.go", "misspelt()", `println("greetings from the saved code")`)
		Eventually(ctx, tilt.log).Should(ContainSubstring("greetings from the saved code"))
		tilt.await(ctx, "manager", beGreen())
		machine := must(kubectl("get", "machines", "--selector=cluster.x-k8s.io/deployment-name", "--output=jsonpath={.items[0].metadata.name}"))
		must(kubectl("annotate", "machine", machine, "reboot.cluster.x-k8s.io/requested-at="+time.Now().UTC().Format(time.RFC3339)))
		Eventually(ctx, func() (string, error) {
			return kubectl("get", "machinereboots", "--output=jsonpath={.items[*].status.phase}")
		}).Should(Equal("Succeeded"))

		By("applying a CRD that has changed")
		d.edit("config/crd/bases/reboot.cluster.x-k8s.io_rebootpolicies.yaml", "priority decides", "priority, as saved, decides")
		Eventually(ctx, func() (string, error) {
			return kubectl("get", "crd", "rebootpolicies.reboot.cluster.x-k8s.io", "--output=json")
		}).Should(ContainSubstring("priority, as saved, decides"))
		Expect(tilt.await(ctx, "lab", beGreen())).To(Equal(lab), "it is still the first lab")

		By("taking the manager along to a lab that is started again")
		must(tilt.ask(ctx, "trigger", "lab"))
		tilt.await(ctx, "lab", And(beGreen(), Not(Equal(lab))))
		Eventually(ctx, tryPolicy).Should(ContainSubstring("created"))

		By("stopping Tilt")
		tilt.Stop()
		d.expectNoProcess(ctx)

		By("killing Tilt")
		tilt = d.up(tiltfile)
		tilt.await(ctx, "manager", beGreen())
		tilt.Kill()
		d.expectNoProcess(ctx)
		Expect(d.clusterRequests.Load()).To(BeZero())
	})
})

// processes gives the command lines of those that were started at this desk, which its environment tells.
func (d *desk) processes() (commands []string) {
	for _, file := range must(filepath.Glob("/proc/[0-9]*/environ")) {
		// One that ends meanwhile cannot be read.
		if environment, _ := os.ReadFile(file); bytes.Contains(environment, []byte("TILT_DEV_DIR="+d.dir+"/")) {
			command, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "cmdline"))
			commands = append(commands, strings.ReplaceAll(string(command), "\x00", " "))
		}
	}
	return commands
}

func (d *desk) expectNoProcess(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, d.processes).WithTimeout(time.Minute).Should(BeEmpty())
}
