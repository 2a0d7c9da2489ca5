package process_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
)

// With this variable set, the test binary plays a lab: it starts one child that logs there, and waits.
const childLogVariable = "PROCESS_TEST_CHILD_LOG"

func TestProcess(t *testing.T) {
	if log := os.Getenv(childLogVariable); log != "" {
		if _, err := shell(log, "echo $$; exec sleep 600").Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Minute)
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Process")
}

func shell(log, script string) process.Command {
	return process.Command{Path: "/bin/sh", Args: []string{"-c", script}, Log: log}
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}

var _ = Describe("A child", func() {
	var log string
	BeforeEach(func() { log = filepath.Join(GinkgoT().TempDir(), "log") })

	It("dies with a parent that is killed", func() {
		parent, err := process.Command{Path: os.Args[0], Env: []string{childLogVariable + "=" + log}, Log: log + ".parent"}.Start()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(parent.Kill)
		Eventually(read).WithArguments(log).ShouldNot(BeEmpty())
		status := fmt.Sprintf("/proc/%s/status", read(log))
		Expect(read(status)).NotTo(BeEmpty())

		parent.Kill()
		Eventually(read).WithArguments(status).Should(Or(BeEmpty(), ContainSubstring("zombie")))
	})

	It("outlives the thread that asked for it", func() {
		started := make(chan *process.Process)
		go func() {
			runtime.LockOSThread() // Go ends a thread that is still locked when its goroutine returns.
			child, _ := shell(log, "exec sleep 600").Start()
			started <- child
		}()
		child := <-started
		DeferCleanup(child.Kill)
		Consistently(child.Running, 500*time.Millisecond).Should(BeTrue())
	})

	It("that ends before it is ready is reported with the end of its log", func(ctx SpecContext) {
		child, err := shell(log, "echo no such flag; exit 2").Start()
		Expect(err).NotTo(HaveOccurred())
		err = child.WaitReady(ctx, func(context.Context) error { return errors.New("not yet") })
		Expect(err).To(MatchError(And(ContainSubstring("exit status 2"), ContainSubstring("no such flag"))))
	})
})

var _ = It("Reserved ports are free, and are not given out twice", func() {
	seen := map[process.Port]bool{}
	// Among 200 random ports of 2000, some would repeat by chance.
	for range 20 {
		ports, release, err := process.ReservePorts(10)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(release)
		for _, port := range ports {
			seen[port] = true
			listener, err := net.Listen("tcp", port.Address())
			Expect(err).NotTo(HaveOccurred())
			Expect(listener.Close()).To(Succeed())
		}
	}
	Expect(seen).To(HaveLen(200))
})
