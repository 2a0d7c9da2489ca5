package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const kuredFile = "testdata/kured.yaml"

// kuredJSON is a DaemonSet with a lock, and more fields of its container.
func kuredJSON(name, lock, fields string) string {
	return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "DaemonSet",
		"metadata": {"namespace": "kube-system", "name": %q, "annotations": {"weave.works/kured-node-lock": %q}},
		"spec": {"template": {"spec": {"containers": [{"image": "kured:1.23.0" %s}]}}}}`, name, lock, fields)
}

var _ = Describe("import kured", func() {
	imported := func(stdin string, args ...string) result {
		return run(stdin, append([]string{"import", "kured", "-f", "-"}, args...)...)
	}
	var sample string
	BeforeEach(func() {
		data, err := os.ReadFile(kuredFile)
		Expect(err).NotTo(HaveOccurred())
		sample = string(data)
	})

	It("prints only the policy, and the rest on standard error", func() {
		ran := run("", "import", "kured", "-f", kuredFile, "-n", "shop", "--cluster-name", " Prod")
		Expect(ran).To(printed(MatchYAML(`
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata: {name: prod-patching-kured, namespace: shop}
spec:
  machineSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: prod}}
  maxUnavailable: 2
  maxUnavailablePerCluster: 2
  windows: [Sat 00:00-04:00 Europe/Berlin, Sat 22:00-24:00 Europe/Berlin]
  detection: {sentinelFiles: [/var/run/reboot-required]}
  method: {type: Command, command: [/bin/systemctl, reboot]}
  notifications: [{secretRef: {name: prod-patching-kured-notifications}, events: [Started, Finished]}]
`)))
		Expect(ran.Stderr).To(And(ContainSubstring("No equal: --lock-ttl"), ContainSubstring("Differs: --reboot-days"), ContainSubstring("To do: --notify-url"),
			Not(ContainSubstring("s3cr3t")), Not(ContainSubstring("every Cluster"))))
	})

	It("warns of a policy for every Cluster, takes selectors, and prints JSON", func() {
		Expect(imported(sample).Stderr).To(ContainSubstring("selects every Cluster of its namespace"))
		ran := imported(sample, "--name=nights", "--cluster-selector", "env=prod", "-l", "tier!=db", "-o", "json")
		Expect(strings.Join(strings.Fields(ran.Stdout), "")).To(ContainSubstring(`"metadata":{"name":"nights"},"spec":{"clusterSelector":{"matchLabels":{"env":"prod"}},` +
			`"machineSelector":{"matchExpressions":[{"key":"tier","operator":"NotIn","values":["db"]}]}`))
		Expect(ran.Stderr).NotTo(ContainSubstring("every Cluster"))
	})

	It("reads a file as Windows saves it, and kubectl's List", func() {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(sample, "\n", "\r\n"))
		Expect(err).NotTo(HaveOccurred())
		item, err := yaml.YAMLToJSON([]byte(sample[strings.LastIndex(sample, "---"):]))
		Expect(err).NotTo(HaveOccurred())
		clean := imported(sample)
		for _, input := range []string{wide, "\ufeff" + sample + "---\n", `{"apiVersion": "v1", "kind": "List", "items": [` + string(item) + `]}`} {
			Expect(imported(input)).To(Equal(clean))
		}
	})

	It("takes variables from a Secret in another file", func() {
		ds, secret := kuredJSON("kured", "", `, "envFrom": [{"secretRef": {"name": "s"}}]`), filepath.Join(GinkgoT().TempDir(), "secret.yaml")
		Expect(os.WriteFile(secret, []byte(`{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: kube-system}, data: {KURED_REBOOT_DAYS: c3Vu}}`), 0o600)).To(Succeed())
		Expect(imported(ds)).To(refused("may be set by Secret s"))
		Expect(imported(ds + `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "kube-system"}, "data": {"a": "ENC[x]"}}`)).To(refused("may be set by Secret s"))
		Expect(imported(ds, "-f", secret)).To(printed(ContainSubstring("Sun 00:00-24:00 UTC")))
	})

	It("has one of several chosen", func() {
		two := kuredJSON("a", "", `, "args": ["--reboot-days=mon"]`) + kuredJSON("b", "", `, "args": ["--reboot-days=tue"]`)
		Expect(imported(two)).To(refused("kube-system/a, kube-system/b: name one with --daemonset"))
		Expect(imported(two, "--daemonset", "b")).To(printed(ContainSubstring("Tue 00:00-24:00")))
		Expect(imported(two, "--daemonset", "c")).To(refused("--daemonset"))
	})

	It("refuses what it cannot use", func() {
		Expect(imported("")).To(refused("no DaemonSet with kured's image or command"))
		Expect(imported("kind: [")).To(refused("stdin"))
		Expect(imported(strings.Replace(sample, "10pm", "25", 1))).To(refused(`DaemonSet ops/patching-kured: kured would not start, because --start-time "25"`))
		for right, wrong := range map[string]string{"args": "agrs", "env": "Env", "value": "vaule", "nodeSelector": "nodeSelecter", "fieldPath": "path"} {
			Expect(imported(strings.Replace(sample, right+":", wrong+":", 1))).To(refused("." + wrong + `"`))
		}
		Expect(imported(strings.Replace(sample, "volumeMounts:", "ofANewerRelease: 1\n          volumeMounts:", 1))).To(printed(ContainSubstring("Sat 22:00")))
		Expect(imported(sample, "--cluster-name=")).To(refused("--cluster-name is empty"))
		Expect(imported(sample, "--name=a_b")).To(refused("--name"))
		Expect(run("", "import", "kured")).To(refused("-f FILE"))
		Expect(run("", "import", "other")).To(refused("only kured"))
	})
})

var _ = Describe("plan, given kured's DaemonSet,", func() {
	It("counts its lock", func() {
		f := newFleet("shop", "prod")
		request(f.machines["w1"])
		holder := f.machines["w2"].Status.NodeRef.Name
		Expect(plan(f.String() + kuredJSON("kured", `{"nodeID":"`+holder+`"}`, ""))).To(
			ContainElement(And(HaveField("Reason", "BudgetExhausted"), HaveField("Message", ContainSubstring("kured holds its lock for w2")))))
		Expect(summarize(plan(f.String() + kuredJSON("kured", `{"maxOwners":2,"locks":[]}`, "")))).To(Equal(summary{"Start": "w1"}))
	})

	It("says that it runs, and heeds a lock that a person wrote", func() {
		f := newFleet("shop", "prod")
		request(f.machines["w1"])
		input := f.String() + kuredJSON("kured", `{"nodeID":"manual"}`, "")
		Expect(run(input, "plan", "-f", "-").Stderr).To(ContainSubstring("kured still runs, as DaemonSet kube-system/kured"))
		Expect(summarize(plan(input))).To(Equal(summary{"BudgetExhausted": "w1"}))
	})
})
