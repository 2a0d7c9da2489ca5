package workload

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestWorkload(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Workload")
}

var _ = DescribeTable("A kubeconfig's tokenFile", func(file string, refused bool) {
	dir := GinkgoT().TempDir()
	for _, name := range []string{"own", "other"} {
		Expect(os.WriteFile(filepath.Join(dir, name), []byte("a token"), 0o600)).To(Succeed())
	}
	Expect(os.Symlink("own", filepath.Join(dir, "link"))).To(Succeed())
	user := &clientcmdapi.AuthInfo{Token: "inline"}
	if file != "" {
		user = &clientcmdapi.AuthInfo{TokenFile: filepath.Join(dir, file)}
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{AuthInfos: map[string]*clientcmdapi.AuthInfo{"admin": user}})
	Expect(err).NotTo(HaveOccurred())

	Expect(checkKubeconfig(kubeconfig, "")).To(Succeed(), "a manager with no such file has none to give away")
	if err := checkKubeconfig(kubeconfig, filepath.Join(dir, "own")); refused {
		Expect(err).To(MatchError(ContainSubstring(`user "admin" has the manager's own token as its tokenFile`)))
	} else {
		Expect(err).NotTo(HaveOccurred())
	}
},
	Entry("may be absent", "", false),
	Entry("may be another file", "other", false),
	Entry("is refused if it is the manager's own", "own", true),
	Entry("is refused if it leads to that", "link", true),
)
