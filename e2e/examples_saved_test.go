package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

func withCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func inUTF16(order unicode.Endianness, text string) string {
	GinkgoHelper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(withCRLF(text))
	Expect(err).NotTo(HaveOccurred())
	return encoded
}

func asJSON(text string) string {
	GinkgoHelper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return string(encoded) + "\n"
}

// savedForms are the ways in which people's editors and shells save a file.
var savedForms = map[string]func(string) string{
	"clean":           func(text string) string { return text },
	"crlf":            withCRLF,
	"mark":            func(text string) string { return "\ufeff" + withCRLF(text) },
	"powershell":      func(text string) string { return inUTF16(unicode.LittleEndian, text) },
	"big-endian":      func(text string) string { return inUTF16(unicode.BigEndian, text) },
	"empty-documents": func(text string) string { return withCRLF("---\n# none\n---\n\n--- # next\n" + text + "---\n# end") },
	"json-mark":       func(text string) string { return "\ufeff" + withCRLF(asJSON(text)) },
	"json-powershell": func(text string) string { return inUTF16(unicode.LittleEndian, asJSON(text)) },
}

var _ = DescribeTable("A policy saved as people save them, and given to kubectl apply,", func(mode string) {
	namespace, cache := namespaceWithNoCluster(), GinkgoT().TempDir()
	// The sample has comments, an anchor and a script of several lines. The freeze adds letters beyond ASCII.
	sample, err := os.ReadFile("../config/samples/jobs/ceph.yaml")
	Expect(err).NotTo(HaveOccurred())
	policy := string(sample) + "  windows:\n    - Sat 02:00–06:00 Europe/Zurich\n" +
		"  freezes:\n    - {from: 2027-11-24T00:00:00Z, until: 2027-12-01T00:00:00Z, reason: Prüfung}\n"
	renamed := func(name string) string { return strings.Replace(policy, "name: ceph\n", "name: "+name+"\n", 1) }
	apply := func(files map[string]string) (string, error) {
		dir := GinkgoT().TempDir()
		for name, text := range files {
			Expect(os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o600)).To(Succeed())
		}
		output, err := exec.CommandContext(ctx, theLab.Kubectl, "--kubeconfig", theLab.Management.Kubeconfig, "--cache-dir", cache,
			"apply", mode, "-n", namespace, "-f", dir).CombinedOutput()
		return string(output), err
	}
	stored := func() []rebootv1.RebootPolicy {
		var list rebootv1.RebootPolicyList
		Expect(theLab.Management.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		return list.Items
	}

	By("naming each misspelt field, and storing nothing")
	slips := map[string]string{"onFailure": "onfailure", "nodeLabel": "nodeLable", "backoffLimit": "backofLimit", "mountPath": "mountpath"}
	files := map[string]string{}
	for right, wrong := range slips {
		name := strings.ToLower(wrong)
		files[name] = savedForms["powershell"](strings.Replace(renamed(name), right+":", wrong+":", 1))
	}
	output, err := apply(files)
	Expect(err).To(HaveOccurred(), output)
	for _, wrong := range slips {
		Expect(output).To(MatchRegexp(`\.%s("|\\"|: field not declared)`, wrong))
	}
	Expect(stored()).To(BeEmpty())

	By("storing the same spec from each form")
	clear(files)
	for name, save := range savedForms {
		files[name] = save(renamed(name))
	}
	output, err = apply(files)
	Expect(err).NotTo(HaveOccurred(), output)
	var clean rebootv1.RebootPolicy
	Expect(stored()).To(ContainElement(HaveField("Name", "clean"), &clean))
	Expect(clean.Spec.Freezes).To(ConsistOf(HaveField("Reason", "Prüfung")))
	Expect(stored()).To(And(HaveLen(len(savedForms)), HaveEach(HaveField("Spec", Equal(clean.Spec)))))
},
	Entry("on the client", "--server-side=false"),
	Entry("on the server", "--server-side"),
)
