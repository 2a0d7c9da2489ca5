package hostpod_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

func TestHostPod(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Host pod")
}

func request(name string) hostpod.Request {
	return hostpod.Request{
		Name:     name,
		NodeName: "w1",
		BootID:   "boot-1",
		Deadline: time.Date(2027, 3, 1, 5, 0, 0, 0, time.FixedZone("CET", 3600)),
		Options:  rebootv1.HostPod{Image: "example.org/reboot:v1"},
	}
}

const restrictedEverywhere = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: restricted, warn: restricted, audit: restricted}
`

// startStrictServer enforces Pod Security cluster-wide, and demands a
// ServiceAccount that no controller is there to make.
func startStrictServer(ctx SpecContext) *apiserver.Server {
	admission := filepath.Join(GinkgoT().TempDir(), "admission.yaml")
	Expect(os.WriteFile(admission, []byte(restrictedEverywhere), 0o600)).To(Succeed())
	env := &envtest.Environment{}
	env.ControlPlane.GetAPIServer().Configure().
		Disable("disable-admission-plugins").
		Set("admission-control-config-file", admission)
	server, err := apiserver.StartEnvironment(ctx, env)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	return server
}
