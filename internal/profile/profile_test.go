package profile_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
)

var _ = Describe("Compile", func() {
	at := func(path string) string { return file(`content: x, path: "` + path + `"`) }
	from := func(source string) string { return file("path: /a, contentFrom: {" + source + "}") }

	DescribeTable("refuses, naming the field and the cure", func(spec, path, cure string) {
		p, errs := profile.Compile(written("p", spec))
		Expect(errs).To(ConsistOf(SatisfyAll(HaveField("Field", path), HaveField("Detail", ContainSubstring(cure)))))
		Expect(p.Resolve(contents)).To(SatisfyAll(HaveField("Revision", ""), HaveField("Problem", HavePrefix(path)),
			HaveField("Problem", Not(ContainSubstring("hunter2")))))
	},
		EntryDescription("%.200[1]s"),
		Entry(nil, "machineSelector: {matchExpressions: [{key: a, operator: In}]}", "spec.machineSelector", "empty"),
		Entry(nil, "clusterSelector: {matchLabels: {a: b c}}", "spec.clusterSelector", "alphanumeric"),

		Entry(nil, at("etc/a"), "spec.files[0].path", "begin it with /"),
		Entry(nil, at("/etc/../proc//a"), "spec.files[0].path", `write "/proc/a"`),
		Entry(nil, at("/etc/a/"), "spec.files[0].path", "not a directory"),
		Entry(nil, at("/"), "spec.files[0].path", "not a directory"),
		Entry(nil, at(`/etc/a\nb`), "spec.files[0].path", "control character"),
		Entry(nil, at("/proc/sys/vm/swappiness"), "spec.files[0].path", "/etc/sysctl.d"),
		Entry(nil, at("/sys/a"), "spec.files[0].path", "no regular files"),
		Entry(nil, at("/dev"), "spec.files[0].path", "no regular files"),
		Entry(nil, at(layout.HelperCopy), "spec.files[0].path", layout.StateDir),
		Entry(nil, at(layout.KubeletDropIn), "spec.files[0].path", "extraArgs"),
		Entry(nil, at("/etc/systemd/system/capi-reboot-next.service.d/a.conf"), "spec.files[0].path", "host helper's units"),
		Entry(nil, "files: [{path: /a, content: x}, {path: ' /a', content: x}]", "spec.files[1].path", "spec.files[0].path already"),
		Entry(nil, "files: [{path: /a/b/c, content: x}, {path: /a.b, content: x}, {path: /a, content: x}]", "spec.files[0].path", "needs a directory"),
		Entry(nil, file("path: /a"), "spec.files[0].content", `content: ""`),
		Entry(nil, from(""), "spec.files[0].content", "give one of"),
		Entry(nil, file("path: /a, content: '', contentFrom: {secret: {name: a, key: b}}"), "spec.files[0].contentFrom", "only one"),
		Entry(nil, from("secret: {name: a, key: b}, configMap: {name: a, key: b}"), "spec.files[0].contentFrom", "only one"),
		Entry(nil, from("secret: {name: other/hunter2, key: b}"), "spec.files[0].contentFrom.secret.name", "own namespace"),
		Entry(nil, from("configMap: {name: a, key: hunter2!}"), "spec.files[0].contentFrom.configMap.key", "letters"),
		Entry(nil, from("image: {reference: 'example.org/a:v1', path: /a}"), "spec.files[0].contentFrom.image.reference", "pinned by digest"),
		Entry(nil, from("image: {reference: 'example.org/a@sha256:0123', path: /a}"), "spec.files[0].contentFrom.image.reference", "64 digits"),
		Entry(nil, from("image: {reference: 'https://example.org/a@"+digest+"', path: /a}"), "spec.files[0].contentFrom.image.reference", "no https://"),
		Entry(nil, from("image: {reference: 'example.org/a@"+digest+"', path: bin/a}"), "spec.files[0].contentFrom.image.path", "absolute"),
		Entry(nil, file("path: /a, content: x, mode: '0688'"), "spec.files[0].mode", "octal"),
		Entry(nil, file("path: /a, content: x, mode: '17777'"), "spec.files[0].mode", "octal"),
		Entry(nil, file("path: /a, content: x, mode: '64'"), "spec.files[0].mode", "three or four"),
		Entry(nil, file("path: /a, content: x, mode: u+x"), "spec.files[0].mode", "octal"),
		Entry(nil, file("path: /a, content: x, owner: 'a:b:c'"), "spec.files[0].owner", "USER:GROUP"),
		Entry(nil, file("path: /a, content: x, owner: 'a:'"), "spec.files[0].owner", "USER:GROUP"),
		Entry(nil, file("path: /a, content: x, owner: '-1'"), "spec.files[0].owner", "USER:GROUP"),
		Entry(nil, file("path: /a, content: x, owner: '4294967295'"), "spec.files[0].owner", "USER:GROUP"),
		Entry(nil, file("path: /a, content: x, action: Restart"), "spec.files[0].action", "restartOn"),
		Entry(nil, file("path: /a, content: "+strings.Repeat("x", profile.MaxContentBytes+1)), "spec", "from an image"),

		Entry(nil, unit("name: chrony"), "spec.units[0].name", "chrony.service"),
		Entry(nil, unit("name: ../a.service, content: x"), "spec.units[0].name", "no directory"),
		Entry(nil, unit("name: '*.service'"), "spec.units[0].name", "unit's name"),
		Entry(nil, unit("name: "+layout.GuardTimer+", enabled: false"), "spec.units[0].name", "must be changed"),
		Entry(nil, "units: [{name: a.service}, {name: 'a.service '}]", "spec.units[1].name", "join"),
		Entry(nil, unit("name: a@.service, enabled: true"), "spec.units[0].name", "a@one.service"),
		Entry(nil, unit("name: kubelet.service, enabled: false"), "spec.units[0].enabled", "cordon"),
		Entry(nil, unit("name: a.service, restartOn: [/a]"), "spec.units[0].restartOn[0]", "spec.files"),
		Entry(nil, "units: [{name: a.service, content: x}, {name: b.service, restartOn: [/etc/systemd/system/a.service]}]", "spec.units[1].restartOn[0]", "spec.files"),
		Entry(nil, unit("name: a.service, dropIns: [{name: limits, content: x}]"), "spec.units[0].dropIns[0].name", ".conf"),
		Entry(nil, unit("name: a.service, dropIns: [{name: ../b.conf, content: x}]"), "spec.units[0].dropIns[0].name", "no directory"),
		Entry(nil, unit("name: kubelet.service, dropIns: [{name: zzzz-capi-reboot.conf, content: x}]"), "spec.units[0].dropIns[0].name", "extraArgs"),
		Entry(nil, at("/etc/systemd/system/a.service")+"\n"+unit("name: a.service, content: x"), "spec.units[0].content", "spec.files[0].path already"),

		Entry(nil, config("maxPod: 1"), "spec.kubelet.config.maxPod", "unknown field"),
		Entry(nil, config("maxpods: 1"), "spec.kubelet.config.maxpods", "write maxPods"),
		Entry(nil, config("max-pods: 1"), "spec.kubelet.config.max-pods", "write maxPods"),
		Entry(nil, config("authentication: {Webhook: {enabled: true}}"), "spec.kubelet.config.authentication.Webhook", "write webhook"),
		Entry(nil, config("maxPods: '200'"), "spec.kubelet.config.maxPods", "without quotes"),
		Entry(nil, config("maxPods: 99999999999"), "spec.kubelet.config.maxPods", "int32"),
		Entry(nil, config("maxPods: {}"), "spec.kubelet.config.maxPods", "a number"),
		Entry(nil, config("maxPods: null"), "spec.kubelet.config.maxPods", "leave the field out"),
		Entry(nil, config("evictionHard: null"), "spec.kubelet.config.evictionHard", "object"),
		Entry(nil, config("clusterDNS: [null]"), "spec.kubelet.config.clusterDNS", "null"),
		Entry(nil, config("clusterDNS: 10.0.0.10"), "spec.kubelet.config.clusterDNS", "a list"),
		Entry(nil, config("systemReserved: {cpu: 1}"), "spec.kubelet.config.systemReserved.cpu", "in quotes"),
		Entry(nil, config("featureGates: {A: 'true'}"), "spec.kubelet.config.featureGates.A", "true or false"),
		Entry(nil, config("featureGates: {'A ': true}"), "spec.kubelet.config.featureGates.A ", "spaces"),
		Entry(nil, config("syncFrequency: 60"), "spec.kubelet.config.syncFrequency", "90s"),
		Entry(nil, config("reservedMemory: [{NumaNode: 0}]"), "spec.kubelet.config.reservedMemory", `unknown field "[0].NumaNode"`),
		Entry(nil, config("kind: Kubelet"), "spec.kubelet.config.kind", "KubeletConfiguration"),
		Entry(nil, config("apiVersion: v1"), "spec.kubelet.config.apiVersion", "kubelet.config.k8s.io/v1beta1"),
		Entry(nil, config("providerID: a"), "spec.kubelet.config.providerID", "identity"),
		Entry(nil, config("registerWithTaints: []"), "spec.kubelet.config.registerWithTaints", "spec.kubelet.taints"),

		Entry(nil, args("'max-pods=1': ''"), "spec.kubelet.extraArgs[max-pods=1]", "name alone"),
		Entry(nil, args("--max-pods: '1', max_pods: '1'"), "spec.kubelet.extraArgs[max_pods]", "already"),
		Entry(nil, args(`v: "1\nhunter2"`), "spec.kubelet.extraArgs[v]", "one line"),
		Entry(nil, args("v: "+strings.Repeat("x", 4097)), "spec.kubelet.extraArgs[v]", "4096 bytes"),
		Entry(nil, args("--Config_Dir: /a"), "spec.kubelet.extraArgs[--Config_Dir]", "spec.kubelet.config"),
		Entry(nil, args("hostname-override: a"), "spec.kubelet.extraArgs[hostname-override]", "identity"),
		Entry(nil, args("node-labels: a=b"), "spec.kubelet.extraArgs[node-labels]", "spec.kubelet.nodeLabels"),
		Entry(nil, args("register-with-taints: a"), "spec.kubelet.extraArgs[register-with-taints]", "spec.kubelet.taints"),

		Entry(nil, labels("a b: c"), "spec.kubelet.nodeLabels[a b]", "not a key"),
		Entry(nil, labels("a: b c"), "spec.kubelet.nodeLabels[a]", "not a value"),
		Entry(nil, labels("kubernetes.io/hostname: a"), "spec.kubelet.nodeLabels[kubernetes.io/hostname]", "kubelet itself"),
		Entry(nil, labels("reboot.cluster.x-k8s.io/a: b"), "spec.kubelet.nodeLabels[reboot.cluster.x-k8s.io/a]", "manager's"),
		Entry(nil, taints("gpu=true"), "spec.kubelet.taints[0]", "gpu=true:NoSchedule"),
		Entry(nil, taints("'gpu:NoSchedule-'"), "spec.kubelet.taints[0]", "take the entry out"),
		Entry(nil, taints("{gpu=true: NoSchedule}"), "spec.kubelet.taints[0]", "in quotes"),
		Entry(nil, taints("{key: gpu, value: true, effect: NoSchedule}"), "spec.kubelet.taints[0]", "strings"),
		Entry(nil, taints("':NoSchedule'"), "spec.kubelet.taints[0]", "not a key"),
		Entry(nil, taints("'a=b:NoSchedule', {key: a, effect: noschedule}"), "spec.kubelet.taints[1]", "already"),
		Entry(nil, taints("'node.kubernetes.io/out-of-service:NoExecute'"), "spec.kubelet.taints[0]", "manages"),
		Entry(nil, taints("'reboot.cluster.x-k8s.io/pending:PreferNoSchedule'"), "spec.kubelet.taints[0]", "manager's"),
	)

	DescribeTable("refuses a field that is given twice", func(raw, path string) {
		p := written("p", config(""))
		p.Spec.Kubelet.Config.Raw = []byte(raw)
		_, errs := profile.Compile(p)
		Expect(errs).To(ConsistOf(HaveField("Field", path)))
	},
		Entry(nil, `{"maxPods": 1, "maxPods": 2}`, "spec.kubelet.config"),
		Entry(nil, `{"featureGates": {"A": true, "A": false}}`, "spec.kubelet.config.featureGates"),
		Entry(nil, `{"reservedMemory": [{"numaNode": 0, "numaNode": 1}]}`, "spec.kubelet.config.reservedMemory"),
	)

	It("selects by both selectors, and everything by one that cannot be read", func() {
		with := func(key string) metav1.ObjectMeta { return metav1.ObjectMeta{Labels: map[string]string{key: "x"}} }
		p := compiled("p", "{clusterSelector: {matchLabels: {c: x}}, machineSelector: {matchLabels: {m: x}}}")
		Expect(p.Selects(&clusterv1.Cluster{ObjectMeta: with("c")}, &clusterv1.Machine{ObjectMeta: with("m")})).To(BeTrue())
		Expect(p.Selects(&clusterv1.Cluster{ObjectMeta: with("m")}, &clusterv1.Machine{ObjectMeta: with("m")})).To(BeFalse())
		Expect(p.Selects(&clusterv1.Cluster{ObjectMeta: with("c")}, &clusterv1.Machine{ObjectMeta: with("c")})).To(BeFalse())
		p, _ = profile.Compile(written("p", "machineSelector: {matchLabels: {a: b c}}"))
		Expect(p.Selects(&clusterv1.Cluster{}, &clusterv1.Machine{})).To(BeTrue())
	})
})

var _ = Describe("Resolve", func() {
	DescribeTable("names a source that is missing", func(source, problem string) {
		Expect(resolved("p", file("path: /a, contentFrom: {"+source+"}"))).To(SatisfyAll(HaveField("Revision", ""), HaveField("Problem", HavePrefix(problem))))
	},
		Entry(nil, "secret: {name: settings, key: key}", "spec.files[0].contentFrom.secret: Secret settings does not exist"),
		Entry(nil, "configMap: {name: settings, key: other}", "spec.files[0].contentFrom.configMap: ConfigMap settings has no key other"),
	)

	It("takes an empty value, and refuses one over the limit", func() {
		p := compiled("p", file("path: /a, contentFrom: {secret: {name: token, key: empty}}"))
		Expect(p.Resolve(contents).Problem).To(BeEmpty())
		Expect(p.Resolve(profile.Contents{token: {"empty": make([]byte, profile.MaxContentBytes)}}).Problem).To(BeEmpty())
		Expect(p.Resolve(profile.Contents{token: {"empty": make([]byte, profile.MaxContentBytes+1)}}).Problem).To(ContainSubstring("512 KiB"))
	})
})
