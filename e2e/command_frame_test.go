package e2e_test

import (
	"encoding/json"
	"os/exec"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/onsi/gomega/types"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/race"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// Running the built command. It only creates requests, annotates and edits specs, none of which the checker blames on anyone.

// commandBinary is linked by the first process that asks. The others find it up to date.
var commandBinary = sync.OnceValues(func() (string, error) {
	return workspace.Build(ctx, GinkgoWriter, "clusterctl-reboot", "./cmd/clusterctl-reboot")
})

// commandRun is a run that has ended.
type commandRun struct {
	Stdout, Stderr string
	ExitCode       int
}

// startCommand gives the command no environment but the kubeconfig, so that it can reach nothing else. Its
// data races count as the lab's.
func startCommand(kubeconfig string, args ...string) *gexec.Session {
	GinkgoHelper()
	binary, err := commandBinary()
	Expect(err).NotTo(HaveOccurred())
	command := exec.CommandContext(ctx, binary, args...)
	command.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + GinkgoT().TempDir(), race.Env(theLab.Dir)}
	GinkgoWriter.Println("$ clusterctl-reboot", args)
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill() })
	return session
}

func awaitCommand(session *gexec.Session) commandRun {
	GinkgoHelper()
	Eventually(session.Exited).WithPolling(20 * time.Millisecond).Should(BeClosed())
	return commandRun{string(session.Out.Contents()), string(session.Err.Contents()), session.ExitCode()}
}

func fleetCommand(args ...string) commandRun {
	GinkgoHelper()
	return awaitCommand(startCommand(theLab.Management.Kubeconfig, args...))
}

// startCommand runs the command in the Cluster's namespace.
func (c *cluster) startCommand(args ...string) *gexec.Session {
	GinkgoHelper()
	return startCommand(theLab.Management.Kubeconfig, append(args, "-n", c.Namespace)...)
}

func (c *cluster) command(args ...string) commandRun {
	GinkgoHelper()
	return awaitCommand(c.startCommand(args...))
}

// answerOf decodes the JSON of a run that has succeeded.
func answerOf[T any](ran commandRun) (answer T) {
	GinkgoHelper()
	Expect(ran.ExitCode).To(BeZero(), ran.Stderr)
	Expect(json.Unmarshal([]byte(ran.Stdout), &answer)).To(Succeed())
	return answer
}

// printAll matches a run that succeeded, with each phrase and no escape in its output.
func printAll(phrases ...string) types.GomegaMatcher {
	return And(HaveField("ExitCode", 0), HaveField("Stdout", And(say(phrases...), Not(ContainSubstring("\x1b")))))
}

// exitWith matches a run with the code, and each phrase on standard error.
func exitWith(code int, phrases ...string) types.GomegaMatcher {
	return And(HaveField("ExitCode", code), HaveField("Stderr", say(phrases...)))
}

// grant gives a user rights on some resources of any API group: in a namespace, or if that is empty, in all.
func (c *cluster) grant(user, namespace string, verbs []string, resources ...string) {
	GinkgoHelper()
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{GenerateName: user + "-"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: verbs}},
	}
	Expect(c.management.Create(ctx, role)).To(Succeed())
	meta := metav1.ObjectMeta{Namespace: namespace, Name: role.Name}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name}
	subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}}
	if namespace == "" {
		Expect(c.management.Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})).To(Succeed())
	} else {
		Expect(c.management.Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})).To(Succeed())
	}
	DeferCleanup(func() { Expect(c.management.Delete(ctx, role)).To(Succeed()) })
}
