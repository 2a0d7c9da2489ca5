package e2e_test

import (
	"cmp"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// Making HostProfiles, and looking at the hosts that they change.

type profileSpec = rebootv1.HostProfileSpec

const (
	// settingsFile is the path that most specs have a profile write.
	settingsFile = "/etc/example/settings.conf"
	// profileLabel on a Machine names the one profile that selects it.
	profileLabel = "example.org/profile"
	// absent is what contentOn gives for a file that is not there.
	absent = "(absent)"
)

// poisoned is a profile under which no kubelet starts.
func poisoned() profileSpec {
	return profileSpec{Kubelet: &rebootv1.HostKubelet{ExtraArgs: map[string]string{"resolv-conf": "/etc/" + simnode.Poison}}}
}

// writing is a profile of settingsFile alone.
func writing(content string, action rebootv1.HostAction) profileSpec {
	return profileSpec{Files: []rebootv1.HostFile{{Path: settingsFile, Content: &content, Action: action}}}
}

func rawJSON(text string) apiextensionsv1.JSON { return apiextensionsv1.JSON{Raw: []byte(text)} }

// draftProfile selects the given Machines, or with none all. It does not wait longer than it must.
func (c *cluster) draftProfile(name string, spec profileSpec, machines ...string) *rebootv1.HostProfile {
	GinkgoHelper()
	if len(machines) > 0 {
		spec.MachineSelector = c.label(profileLabel, name, machines...)
	}
	spec.JitterSeconds, spec.CheckSeconds = cmp.Or(spec.JitterSeconds, new(int32(0))), new(int32(10))
	return &rebootv1.HostProfile{ObjectMeta: c.named(name), Spec: spec}
}

// addProfile creates a draftProfile, and waits until the manager has seen it.
func (c *cluster) addProfile(name string, spec profileSpec, machines ...string) *rebootv1.HostProfile {
	GinkgoHelper()
	profile := c.draftProfile(name, spec, machines...)
	c.create(profile)
	c.awaitProfileSeen(profile)
	return profile
}

func (c *cluster) editProfile(profile *rebootv1.HostProfile, change func(*profileSpec)) {
	GinkgoHelper()
	c.edit(profile, func() { change(&profile.Spec) })
	c.awaitProfileSeen(profile)
}

// rewriteFile gives the profile's first file another content.
func (c *cluster) rewriteFile(profile *rebootv1.HostProfile, content string) {
	GinkgoHelper()
	c.editProfile(profile, func(spec *profileSpec) { spec.Files[0].Content = &content })
}

func (c *cluster) awaitProfileSeen(profile *rebootv1.HostProfile) {
	GinkgoHelper()
	Eventually(func() int64 { return read(c, profile).Status.ObservedGeneration }).Should(Equal(profile.Generation))
}

func (c *cluster) retry(profile *rebootv1.HostProfile) {
	GinkgoHelper()
	c.annotate(profile, rebootv1.RetryAtAnnotation, inMessages(awaitNextSecond()))
}

// addSecretFile creates a Secret, and returns it with a profile that writes its content to settingsFile.
func (c *cluster) addSecretFile(name, content string) (*corev1.Secret, profileSpec) {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: c.named(name), Data: map[string][]byte{"key": []byte(content)}}
	Expect(c.management.Create(ctx, secret)).To(Succeed())
	from := &rebootv1.FileSource{Secret: &rebootv1.KeyReference{Name: name, Key: "key"}}
	return secret, profileSpec{Files: []rebootv1.HostFile{{Path: settingsFile, ContentFrom: from}}}
}

func (c *cluster) editSecretFile(secret *corev1.Secret, content string) {
	GinkgoHelper()
	Expect(rewrite(c.management, secret, func() { secret.Data["key"] = []byte(content) },
		func() error { return c.management.Update(ctx, secret) })).To(Succeed())
}

// labelsOf returns a function that reads those of a Secret in the management cluster.
func (c *cluster) labelsOf(secret *corev1.Secret) func() (map[string]string, error) {
	return func() (map[string]string, error) {
		fresh := &corev1.Secret{}
		err := c.management.Get(ctx, client.ObjectKeyFromObject(secret), fresh)
		return fresh.Labels, err
	}
}

// awaitProfiled waits until the profile is on these Machines and no others, and all work on them has ended.
func (c *cluster) awaitProfiled(profile *rebootv1.HostProfile, machines ...string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(read(c, profile)).To(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.UpToDateReason))
		g.Expect(profile.Status).To(And(
			HaveField("Machines", BeEquivalentTo(len(machines))), HaveField("UpToDateMachines", BeEquivalentTo(len(machines)))))
		for _, name := range machines {
			g.Expect(c.machine(name)).To(And(haveProfiles(), beUnmarked()))
		}
		g.Expect(slices.DeleteFunc(c.records(), func(r *rebootv1.MachineReboot) bool {
			return r.Status.Phase.Finished() || !slices.Contains(machines, r.Spec.MachineName)
		})).To(BeEmpty())
	}).Should(Succeed())
}

// awaitLacking waits until each Machine gives the reason for not having its profiles.
func (c *cluster) awaitLacking(machines []string, reason string, phrases ...string) {
	GinkgoHelper()
	for _, name := range machines {
		Eventually(c.live(c.machine(name))).Should(lackProfiles(reason, phrases...), name)
	}
}

func haveProfiles() types.GomegaMatcher {
	return haveCondition(rebootv1.HostProfileUpToDateCondition, metav1.ConditionTrue, rebootv1.UpToDateReason)
}

func lackProfiles(reason string, phrases ...string) types.GomegaMatcher {
	return haveCondition(rebootv1.HostProfileUpToDateCondition, metav1.ConditionFalse, reason, phrases...)
}

// contentOn returns a function that reads settingsFile on each of the hosts.
func (c *cluster) contentOn(machines ...string) func() []string {
	return func() []string {
		var contents []string
		for _, name := range machines {
			file, exists := c.Node(name).ConfigFile(settingsFile)
			if !exists {
				file.Content = absent
			}
			contents = append(contents, file.Content)
		}
		return contents
	}
}

// jobsOn lists what the helper has done for profiles on a host, each as "JOB Outcome". It leaves out probes.
func (c *cluster) jobsOn(machine string) []string {
	var jobs []string
	for _, e := range c.Node(machine).Events(simnode.ProfileRan) {
		if e.Job != "probe" {
			jobs = append(jobs, e.Job+" "+e.Outcome)
		}
	}
	return jobs
}

// applies counts the pods that have run the job apply on each host. It leaves out hosts with none.
func (c *cluster) applies() map[string]int {
	return countByNode(slices.DeleteFunc(slices.Clone(c.Events(simnode.ProfileRan)), func(e simnode.Event) bool { return e.Job != "apply" }))
}

// holdHelpers keeps the helper's pods on these nodes from running, until release is called.
func (c *cluster) holdHelpers(machines ...string) (release func()) {
	treat := func(how simnode.HelperPods) {
		for _, name := range machines {
			c.Node(name).Configure(func(b *simnode.Behavior) { b.HelperPods = how })
		}
	}
	treat(simnode.Hold)
	return func() { treat(simnode.Run) }
}

// loseHelperPods deletes those on the node, and waits until they are gone.
func (c *cluster) loseHelperPods(node string) {
	GinkgoHelper()
	for _, pod := range c.pods(rebootv1.HostNamespace) {
		if pod.Spec.NodeName == node {
			c.delete(&pod)
			Eventually(c.gone(&pod)).Should(BeTrue())
		}
	}
}

// withUpdatePod names the Nodes that have a pod to update them.
func (c *cluster) withUpdatePod() []string {
	GinkgoHelper()
	var nodes []string
	for _, pod := range c.pods(rebootv1.HostNamespace) {
		if pod.Labels[rebootv1.HostPodLabel] == rebootv1.HostPodProfile && pod.DeletionTimestamp == nil {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes
}

func (c *cluster) configFile(machine, path string) simnode.File {
	GinkgoHelper()
	file, exists := c.Node(machine).ConfigFile(path)
	Expect(exists).To(BeTrue(), "%s has no %s", machine, path)
	return file
}
