package manifest_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

const (
	machineYAML = `apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: w1
  namespace: shop
  annotations: {reboot.cluster.x-k8s.io/hold: Prüfung}
spec: {clusterName: prod}
`
	machineBody = `"metadata": {"name": "w1", "namespace": "shop", "annotations": {"reboot.cluster.x-k8s.io/hold": "Prüfung"}}, "spec": {"clusterName": "prod"}}`
	machineJSON = `{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", ` + machineBody
	policyYAML  = "apiVersion: reboot.cluster.x-k8s.io/v1alpha1\nkind: RebootPolicy\nmetadata: {name: p}\n"
	rebootYAML  = "apiVersion: reboot.cluster.x-k8s.io/v1alpha1\nkind: MachineReboot\nmetadata: {name: r}\n"
)

// read takes texts as the files 1.yaml, 2.yaml and so on.
func read(texts ...string) (*manifest.Set, error) {
	var files []manifest.File
	for i, text := range texts {
		files = append(files, manifest.File{Name: fmt.Sprintf("%d.yaml", i+1), Data: []byte(text)})
	}
	return manifest.Read(files, "")
}

func mustRead(texts ...string) *manifest.Set {
	GinkgoHelper()
	set, err := read(texts...)
	Expect(err).NotTo(HaveOccurred())
	return set
}

func encode(e encoding.Encoding, text string) string {
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err) // table entries are built before any spec runs
	}
	return encoded
}

func edit(text string, oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(text) }

var _ = Describe("Reading files", func() {
	DescribeTable("finds the same Machine in every form",
		func(text string) {
			set := mustRead(text)
			Expect(set.Warnings).To(BeEmpty())
			Expect(set.Machines).To(ConsistOf(And(
				HaveField("ObjectMeta", mustRead(machineYAML).Machines[0].ObjectMeta),
				HaveField("ObjectMeta.Annotations", HaveKeyWithValue(rebootv1.HoldAnnotation, "Prüfung")),
				HaveField("Spec.ClusterName", "prod"),
			)))
		},
		Entry("comments and empty documents", "# top\n---\n---\n# none\n--- # next\n"+machineYAML+"...\n---\n"),
		Entry("CRLF", edit("---\n"+machineYAML+"---\n", "\n", "\r\n")),
		Entry("byte-order marks", "\ufeff"+machineYAML+"---\n\ufeff"+machineYAML),
		Entry("UTF-16 from PowerShell", encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), machineYAML)),
		Entry("UTF-16 with no mark", encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), machineJSON)),
		Entry("big-endian UTF-16", encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), edit(machineYAML, "\n", "\r\n"))),
		Entry("little-endian UTF-16 with no mark", encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "# Prüfung\r\n"+machineYAML)),
		Entry("two files of UTF-16, joined", strings.Repeat(encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "---\r\n"+machineYAML), 2)),
		Entry("two files of JSON with marks, joined", strings.Repeat("\ufeff"+machineJSON+"\r\n", 2)),
		Entry("JSON in UTF-16", encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), machineJSON+"\r\n")),
		Entry("Windows-1252", encode(charmap.Windows1252, machineYAML)),
		Entry("a Markdown fence", "```yaml\n"+machineYAML+"```\n"),
		Entry("JSON", machineJSON),
		Entry("a stream of JSON", machineJSON+machineJSON+"\n"+machineJSON),
		Entry("JSON between dashes", machineJSON+"\n---\n"+machineYAML),
		Entry("an array", "["+machineJSON+"]"),
		Entry("a List", "apiVersion: v1\nitems:\n- "+edit(machineYAML, "\n", "\n  ")+"\nkind: List\n"),
		Entry("a List in a List", `{"kind": "List", "items": [{"kind": "List", "items": [`+machineJSON+`]}, {"kind": "List", "items": []}]}`),
		Entry("a typed list", `{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineList", "items": [{`+machineBody+`]}`),
		Entry("a merge key", edit(machineYAML, "{clusterName: prod}", "{<<: {clusterName: test}, clusterName: prod}")),
		Entry("a kind in lower case", edit(machineYAML, "Machine", "machine")),
		Entry("beside a namesake from another group", machineYAML+"---\n"+edit(machineYAML, "cluster.x-k8s.io/v1beta2", "machine.openshift.io/v1beta1")),
	)

	DescribeTable("names the file and the cause of an error",
		func(text string, parts ...string) {
			_, err := read(machineYAML, text)
			for _, part := range append(parts, "2.yaml") {
				Expect(err).To(MatchError(ContainSubstring(part)))
			}
		},
		Entry("a misspelt field", "# c\n"+policyYAML+"spec: {maxUnavailble: 1}", `2.yaml:2: RebootPolicy "shop/p"`, `"spec.maxUnavailble"`),
		Entry("a field in another case", rebootYAML+"spec: {machinename: w1}", `"spec.machinename"`),
		Entry("a field at the wrong depth", policyYAML+"spec:\nwindows: [Sat]", `unknown field "windows"`),
		Entry("text for a list", policyYAML+"spec: {windows: Sat}", "spec.windows must be a list"),
		Entry("text for a boolean", policyYAML+`spec: {paused: "true"}`, "spec.paused must be true or false"),
		Entry("a fraction for a count", policyYAML+"spec: {maxUnavailable: 0.5}", "spec.maxUnavailable must be a whole number"),
		Entry("a time with no zone", policyYAML+"spec:\n  freezes:\n  - from: 2027-11-24 10:00:00", `from: "2027-11-24 10:00:00"`, "has no zone"),
		Entry("a gate that cannot match", policyYAML+"spec: {gates: {unhealthyNodeConditions: [{type: X}]}}", "unhealthyNodeConditions[0].status", "Unknown"),
		Entry("a gate with no type", policyYAML+"spec: {gates: {unhealthyMachineConditions: [{status: True}]}}", "unhealthyMachineConditions[0].type"),
		Entry("an unknown scope", policyYAML+"spec: {gates: {scope: Fleet}}", "spec.gates.scope"),
		Entry("an unknown override", rebootYAML+"spec: {machineName: w1, override: [Quorum]}", "spec.override[0]"),
		Entry("an unknown phase", rebootYAML+"spec: {machineName: w1}\nstatus: {phase: Drained}", "status.phase"),
		Entry("a request for nothing", rebootYAML, "spec.machineName is missing"),
		Entry("a Machine of no cluster", edit(machineYAML, "clusterName: prod", ""), "spec.clusterName is missing"),
		Entry("no name", edit(policyYAML, "name: p", ""), "metadata.name is missing"),
		Entry("an older Cluster API", edit(machineYAML, "v1beta2", "v1beta1"), "kubectl get machines.v1beta2.cluster.x-k8s.io"),
		Entry("a policy in the wrong group", edit(policyYAML, "reboot.cluster", "cluster"), "write reboot.cluster.x-k8s.io/v1alpha1"),
		Entry("a misspelt kind", edit(policyYAML, "RebootPolicy", "RebootPolcy"), "did you mean RebootPolicy?"),
		Entry("a kind misspelt at its start", edit(policyYAML, "RebootPolicy", "RebotPolicy"), "did you mean RebootPolicy?"),
		Entry("a kind with its words swapped", edit(rebootYAML, "MachineReboot", "RebootMachine"), "did you mean MachineReboot?"),
		Entry("a misspelt template kind", edit(policyYAML, "RebootPolicy", "RebootRemediationTemplat"), "did you mean RebootRemediationTemplate?"),
		Entry("a misspelt version", edit(policyYAML, "v1alpha1", "v1aplha1"), `"reboot.cluster.x-k8s.io/v1aplha1": write`),
		Entry("a misspelt group", edit(policyYAML, "x-k8s", "x-ks8"), "write reboot.cluster.x-k8s.io/v1alpha1"),
		Entry("a misspelt group and kind", edit(policyYAML, "cluster", "clutser", "Policy", "Polciy"), "did you mean RebootPolicy?"),
		Entry("a misspelt field in a list", policyYAML+"spec: {gates: {pods: [{selector: {matchLabel: {a: b}}}]}}", `"spec.gates.pods[0].selector.matchLabel"`),
		Entry("a misspelt field in a hook's Job", policyYAML+"spec: {hooks: {cleanup: [{template: {spec: {backofLimit: 1}}}]}}", `"spec.hooks.cleanup[0].template.spec.backofLimit"`),
		Entry("a misspelt field with no value", policyYAML+"spec:\n  detecton:\n", `"spec.detecton"`),
		Entry("a misspelt field of the metadata", edit(policyYAML, "name: p", "name: p, namspace: bank"), `"metadata.namspace"`),
		Entry("a misspelt mode, which would reboot", policyYAML+"spec: {detection: {mode: DetectOny}}", `spec.detection.mode is "DetectOny"`),
		Entry("a misspelt method", policyYAML+"spec: {method: {type: Metal}}", `spec.method.type is "Metal"`),
		Entry("a misspelt apiVersion key", edit(policyYAML, "apiVersion", "apiversion"), `unknown field "apiversion": did you mean apiVersion?`),
		Entry("a misspelt kind key", edit(policyYAML, "kind", "knid"), `unknown field "knid": did you mean kind?`),
		Entry("no-break spaces", edit(machineYAML, "name: ", "name:\u00a0"), "no-break spaces"),
		Entry("comments in JSON", "// dump\n"+edit(machineJSON, ", ", ",\n"), "// comments"),
		Entry("no apiVersion", "kind: Machine\nmetadata: {name: w2}", "write cluster.x-k8s.io/v1beta2"),
		Entry("documents joined with no dashes", machineYAML+policyYAML, "line 8", "--- between documents"),
		Entry("a List cut short", "apiVersion: v1\nitems:\n- "+machineJSON, `no "kind"`),
		Entry("a List with no items", "kind: List\nItems: []", `no "items"`),
		Entry("a bad item", `{"kind": "List", "items": [`+machineJSON+`, 7]}`, "2.yaml:1, item 2"),
		Entry("JSON cut short", machineJSON[:80], "cut short"),
		Entry("bad JSON", machineJSON+"\n\n{\"a\" 1}", "line 3"),
		Entry("tabs", "metadata:\n\tname: p", "line 2", "not tabs"),
		Entry("a table", "NAME   CLUSTER\nw1     prod\n", "kubectl get -o yaml"),
		Entry("a binary file", "\x1f\x8b\x08\x00\x00", "not text"),
		Entry("endless nesting", strings.Repeat("[", 50)+strings.Repeat("]", 50), "nested too deeply"),
	)

	DescribeTable("warns of what it passes over",
		func(text, warning string) {
			Expect(mustRead(text).Warnings).To(ConsistOf(ContainSubstring(warning)))
		},
		Entry(nil, "", "1.yaml is empty"),
		Entry(nil, machineYAML+"status: {fromTheFuture: 1}", `ignoring unknown field "status.fromTheFuture"`),
		Entry(nil, edit(machineYAML, "/hold", "/Hold"), `annotation "reboot.cluster.x-k8s.io/Hold" has no effect`),
		Entry(nil, edit(machineYAML, "x-k8s.io/hold", "k8s.io/hold"), `annotation "reboot.cluster.k8s.io/hold" has no effect`),
		Entry(nil, edit(machineYAML, "reboot.cluster.x-k8s.io/hold", "reboot.x-k8s.io/window"), `annotation "reboot.x-k8s.io/window" has no effect`),
		Entry(nil, edit(machineYAML, "io/hold", "io.hold"), `annotation "reboot.cluster.x-k8s.io.hold" has no effect`),
		Entry(nil, edit(machineYAML, "reboot.cluster", "predrain.hook.reboot.cluster"), "pre-drain.hook.reboot.cluster.x-k8s.io/"),
		Entry(nil, edit(machineYAML, "annotations", "labels"), "make it an annotation"),
		Entry(nil, edit(policyYAML, "RebootPolicy", "FirmwareBundle"), `FirmwareBundle "default/p": skipped`),
	)

	It("says nothing of the keys of hooks, or of other projects", func() {
		for _, key := range []string{rebootv1.PreDrainHookPrefix + "db", "lab.reboot.cluster.x-k8s.io/boot", "cluster.x-k8s.io/paused", "reboot.metal3.io/hold"} {
			Expect(mustRead(edit(machineYAML, rebootv1.HoldAnnotation, key)).Warnings).To(BeEmpty())
		}
	})

	It("reads unquoted values as they were meant", func() {
		set := mustRead(edit(machineYAML, "Prüfung", "no, a: 010, b: 2027-03-26T01:00:00+01:00"),
			policyYAML+"spec: {paused: yes, gates: {scope: cluster, unhealthyNodeConditions: [{type: X, status: true}]}}")
		Expect(set.Machines[0].Annotations).To(Equal(map[string]string{rebootv1.HoldAnnotation: "no", "a": "010", "b": "2027-03-26T01:00:00+01:00"}))
		Expect(set.Policies[0].Spec).To(Equal(rebootv1.RebootPolicySpec{Paused: true, Gates: &rebootv1.Gates{
			Scope:                   rebootv1.GateScopeCluster,
			UnhealthyNodeConditions: []rebootv1.UnhealthyNodeCondition{{Type: "X", Status: "True"}},
		}}))
	})

	It("takes times in other spellings", func() {
		freezes := func(from, until string) []rebootv1.Freeze {
			return mustRead(policyYAML + `spec: {freezes: [{from: "` + from + `", until: "` + until + `"}]}`).Policies[0].Spec.Freezes
		}
		Expect(freezes("2027-11-24 00:00Z", "2027-12-01T01:00:00+0100")).To(And(HaveLen(1), Equal(freezes("2027-11-24T00:00:00Z", "2027-12-01T00:00:00Z"))))
	})

	It("lets the later of two versions count, and says so", func() {
		set := mustRead(policyYAML, policyYAML+"spec: {paused: true}")
		Expect(set.Policies).To(ConsistOf(HaveField("Spec.Paused", true)))
		Expect(set.Warnings).To(ConsistOf(ContainSubstring("replaces the different one from 1.yaml:1")))
	})

	It("keeps apart Nodes that share a name, and requests that have none yet", func() {
		const node = "{apiVersion: v1, kind: Node, metadata: {name: w1}, spec: {providerID: a}}"
		request := edit(rebootYAML, "name: r", "generateName: r-") + "spec: {machineName: w1}"
		set := mustRead(node, node, edit(node, ": a}", ": b}"), request, request)
		Expect(set.Nodes).To(HaveLen(2))
		Expect(set.Reboots).To(ConsistOf(HaveField("Name", "r-0"), HaveField("Name", "r-1")))
	})

	Describe("with no namespace", func() {
		It("goes by the Machines, or else default", func() {
			Expect(mustRead(policyYAML, machineYAML).Policies[0].Namespace).To(Equal("shop"))
			Expect(mustRead(edit(machineYAML, "namespace: shop", "")).Machines[0].Namespace).To(Equal("default"))
		})
		It("asks when the Machines are in several", func() {
			other := edit(machineYAML, "shop", "bank")
			Expect(read(policyYAML, machineYAML, other)).Error().To(MatchError(ContainSubstring("several (bank, shop)")))
			set, err := manifest.Read([]manifest.File{{Data: []byte(policyYAML + "---\n" + machineYAML + "---\n" + other)}}, "bank")
			Expect(err).NotTo(HaveOccurred())
			Expect(set.Policies[0].Namespace).To(Equal("bank"))
			Expect(set.Machines[0].Namespace).To(Equal("shop"))
		})
	})
})
