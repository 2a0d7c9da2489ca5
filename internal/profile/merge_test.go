package profile_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const everything = `
kubelet:
  config:
    maxPods: 200
    syncFrequency: 90s
    evictionHard: {memory.available: 5%}
    reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]
  extraArgs: {resolv-conf: "", v: "2"}
  nodeLabels: {example.org/tier: dense}
  taints: ["gpu=true:NoExecute"]
files:
  - {path: /etc/b, content: " b\r\n", action: Reboot}
  - {path: /etc/a, contentFrom: {secret: {name: token, key: key}}, owner: "agent:7"}
  - {path: /etc/c, contentFrom: {configMap: {name: settings, key: key}}}
  - {path: /bin/a, mode: "4755", contentFrom: {image: {reference: "example.org/a@` + digest + `", path: /a}}}
units:
  - {name: a.service, content: unit, enabled: true, dropIns: [{name: 1.conf, content: more}], restartOn: [/etc/a, /bin/a]}
  - {name: b.timer, enabled: false}
`

var _ = Describe("Merge", func() {
	It("gives nothing for no profile, and a revision but no bundle for one with nothing for the host", func() {
		Expect(merged()).To(BeZero())
		for _, spec := range []string{"{}", config("memorySwap: {}"), labels("a: b"), unit("name: containerd.service")} {
			d := desired(spec)
			Expect(d.Bundle).To(BeZero())
			Expect(d.Manifest).To(SatisfyAll(HaveField("Host", ""), HaveField("Checksum", HaveLen(16)), HaveField("Revisions", HaveKeyWithValue("p", HaveLen(16)))))
		}
	})

	It("gives the host its files byte for byte, and the Machine no content", func() {
		d := desired(everything)
		owned := func(path, content string) hostspec.File {
			return hostspec.File{Path: path, Mode: 0o644, User: "root", Group: "root", Content: []byte(content)}
		}
		Expect(d.Bundle).To(Equal(hostspec.Bundle{
			Checksum: d.Manifest.Host,
			Files: []hostspec.File{
				{Path: "/bin/a", Mode: 0o4755, User: "root", Group: "root", Image: &hostspec.ImageFile{Reference: "example.org/a@" + digest, Path: "/a"}},
				{Path: "/etc/a", Mode: 0o600, User: "agent", Group: "7", Content: []byte("hunter2")},
				owned("/etc/b", " b\r\n"), owned("/etc/c", "\x00\xff\r\n"),
				owned("/etc/systemd/system/a.service", "unit"), owned("/etc/systemd/system/a.service.d/1.conf", "more"),
			},
			Units: []hostspec.Unit{{Name: "a.service", Enabled: true}, {Name: "b.timer"}},
			KubeletConfig: json.RawMessage(`{"evictionHard":{"memory.available":"5%"},"maxPods":200,` +
				`"reservedMemory":[{"limits":{"memory":"1Gi"},"numaNode":0}],"syncFrequency":"1m30s"}`),
			KubeletArgs: []string{"--resolv-conf=", "--v=2"},
		}))
		Expect(json.Marshal(d.Manifest)).NotTo(ContainSubstring("hunter2"))
		Expect(d.Manifest.Items).To(SatisfyAll(
			HaveKeyWithValue("label:example.org/tier", stored.Item{Profile: "p", Value: "dense"}),
			HaveKeyWithValue("taint:gpu:NoExecute", stored.Item{Profile: "p", Value: "true"})))
	})

	// If this fails, an upgrade would apply every profile again, with its drains and reboots.
	It("keeps the checksums that are stored", func() {
		m := desired(everything).Manifest
		Expect([]string{m.Checksum, m.Host, m.Revisions["p"], desired("{}").Manifest.Checksum}).To(Equal([]string{"2376cbc7bb5e1260", "07016975b0ad8a08", "7db1486b144995f7", "c215f6e845876ed3"}))
	})

	DescribeTable("gives an item what it needs", func(spec, key string, action rebootv1.HostAction, restart ...string) {
		Expect(desired(spec).Manifest.Items).To(HaveKeyWithValue(key, SatisfyAll(HaveField("Action", action), HaveField("Restart", HaveExactElements(restart)))))
	},
		EntryDescription("%[1]s"),
		Entry(nil, file("path: /a, content: x, action: None"), "file:/a", rebootv1.HostAction("")),
		Entry(nil, file("path: /a, content: x, action: Reboot"), "file:/a", rebootv1.HostReboot),
		Entry(nil, file("path: /a, content: x, action: None")+"\n"+unit("name: a.service, restartOn: [/a, /a]"), "file:/a", rebootv1.HostRestart, "a.service"),
		Entry(nil, file("path: /a, content: x")+"\nunits: [{name: b.service, restartOn: [/a], action: Drain}, {name: a.service, restartOn: [/a]}]",
			"file:/a", rebootv1.HostDrain, "a.service", "b.service"),
		Entry(nil, unit("name: a.service, content: x"), "file:/etc/systemd/system/a.service", rebootv1.HostRestart, "a.service"),
		Entry(nil, unit("name: a.service, action: Reboot, dropIns: [{name: 1.conf, content: x}]"), "file:/etc/systemd/system/a.service.d/1.conf", rebootv1.HostReboot, "a.service"),
		Entry(nil, "units: [{name: a@.service, content: x}, {name: a@1.service, action: Drain}, {name: a.service}, {name: a@2.timer}]",
			"file:/etc/systemd/system/a@.service", rebootv1.HostDrain, "a@1.service"),
		Entry(nil, unit("name: a.service, enabled: true"), "unit:a.service", rebootv1.HostRestart),
		Entry(nil, unit("name: a.service, enabled: false, action: Drain"), "unit:a.service", rebootv1.HostDrain),
		Entry(nil, config("maxPods: 1, cgroupDriver: systemd"), "kubelet.config:maxPods", rebootv1.HostRestart, "kubelet.service"),
		Entry(nil, config("cpuManagerPolicyOptions: {a: b}"), "kubelet.config:cpuManagerPolicyOptions.a", rebootv1.HostDrain, "kubelet.service"),
		Entry(nil, config("maxPods: 1")+"\n"+unit("name: kubelet.service, action: Drain"), "kubelet.config:maxPods", rebootv1.HostDrain, "kubelet.service"),
		Entry(nil, args("resolv-conf: /a"), "kubelet.arg:resolv-conf", rebootv1.HostRestart, "kubelet.service"),
		Entry(nil, args("container-runtime-endpoint: a"), "kubelet.arg:container-runtime-endpoint", rebootv1.HostDrain, "kubelet.service"),
		Entry(nil, "kubelet: {action: Reboot, extraArgs: {root-dir: /a}}", "kubelet.arg:root-dir", rebootv1.HostReboot, "kubelet.service"),
		Entry(nil, "kubelet: {action: Reboot, nodeLabels: {a: b}}", "label:a", rebootv1.HostAction("")),
		Entry(nil, "minimumAction: Drain\n"+labels("a: b"), "label:a", rebootv1.HostDrain),
		Entry(nil, "minimumAction: Drain\n"+file("path: /a, content: x, action: Reboot"), "file:/a", rebootv1.HostReboot),
	)

	DescribeTable("gives the same for another order or spelling", func(one, other string) {
		Expect(desired(other)).To(Equal(desired(one)))
	},
		EntryDescription("%[2]s"),
		Entry(nil, "{}", "{paused: true, serial: true, jitterSeconds: 1, checkSeconds: 10, driftCheckSeconds: 10, machineSelector: {matchLabels: {a: b}}}"),
		Entry(nil, "files: [{path: /a, content: x}, {path: /b, content: z}]", "files: [{path: /b, content: z}, {path: /a, content: x}]"),
		Entry(nil, file("path: /a, content: x"), file(`path: " /a\r\n", content: x, mode: " 0O644", owner: "0 : root", action: None`)),
		Entry(nil, file("path: /a, content: hunter2, mode: '600'"), file("path: /a, contentFrom: {secret: {name: ' token', key: 'key '}}")),
		Entry(nil, config("syncFrequency: 1m"), config("syncFrequency: 60s, kind: KubeletConfiguration, apiVersion: kubelet.config.k8s.io/v1beta1")),
		Entry(nil, args("max-pods: '1'"), args(`" --Max_Pods": "1\r\n"`)),
		Entry(nil, labels("a: b"), labels("' a': 'b '")),
		Entry(nil, taints("'a=b:NoSchedule', 'c:NoExecute'"), taints("{key: c, effect: NOEXECUTE}, ' a = b : no schedule '")),
	)

	DescribeTable("gives another revision for a change, and another bundle only if the host would differ", func(one, other string, hostDiffers bool) {
		a, b := desired(one).Manifest, desired(other).Manifest
		Expect(b.Revisions).NotTo(Equal(a.Revisions))
		Expect(b.Checksum).NotTo(Equal(a.Checksum))
		differs := b.Host != a.Host
		Expect(differs).To(Equal(hostDiffers))
	},
		EntryDescription("%[2]s"),
		Entry(nil, file("path: /a, content: x"), file(`path: /a, content: "x\n"`), true),
		Entry(nil, file("path: /a, content: x"), file("path: /a, content: x, mode: '0640'"), true),
		Entry(nil, file("path: /a, content: c, owner: 'a:bb'"), file("path: /a, content: c, owner: 'ab:b'"), true),
		Entry(nil, file("path: /a, content: x"), file("path: /a, content: x, action: Reboot"), false),
		Entry(nil, everything, strings.Replace(everything, "sha256:0", "sha256:1", 1), true),
		Entry(nil, everything, strings.Replace(everything, "enabled: false", "enabled: true", 1), true),
		Entry(nil, everything, strings.Replace(everything, "[/etc/a, /bin/a]", "[/etc/a]", 1), false),
		Entry(nil, everything, strings.Replace(everything, "dense", "sparse", 1), false),
		Entry(nil, config("maxPods: 1"), config("maxPods: 2"), true),
		Entry(nil, args("v: '1'"), args("v: '2'"), true),
	)

	It("adds profiles up in any order, and lets several restart one unit", func() {
		restarting := func(path string) string {
			return "\n" + file("content: x, path: "+path) + "\n" + unit("name: containerd.service, restartOn: ["+path+"]")
		}
		a, b := resolved("a", config("featureGates: {A: true}")+restarting("/a")), resolved("b", config("featureGates: {B: false}")+restarting("/ab"))
		d := merged(a, b)
		Expect(merged(b, a)).To(Equal(d))
		Expect(d.Bundle.KubeletConfig).To(MatchJSON(`{"featureGates": {"A": true, "B": false}}`))
		Expect(d.Manifest.Items).To(HaveKeyWithValue("file:/ab", HaveField("Profile", "b")))
	})

	DescribeTable("refuses two profiles that claim one thing", func(one, other, what string) {
		for _, specs := range [][]string{{one, other}, {other, one}} {
			d, cause := profile.Merge([]*profile.Resolved{resolved("b", specs[0]), resolved("a", specs[1])})
			Expect(d).To(BeZero())
			Expect(cause).To(SatisfyAll(HaveField("Reason", rebootv1.ProfileConflictReason), HaveField("Message", HavePrefix("HostProfiles a and b both claim "+what+":"))))
		}
	},
		EntryDescription("%[3]s"),
		Entry(nil, file("path: /a, content: x"), file("path: /a, content: x"), "the path /a"),
		Entry(nil, file("path: /b, content: x"), file("path: /b/c/d, content: x"), "the path /b"),
		Entry(nil, file("path: /etc/systemd/system/a.service, content: x"), unit("name: a.service, content: x"), "the path /etc/systemd/system/a.service"),
		Entry(nil, unit("name: a.service, enabled: true"), unit("name: a.service, enabled: true"), "the state of a.service"),
		Entry(nil, config("maxPods: 1"), config("maxPods: 2"), "the kubelet's setting maxPods"),
		Entry(nil, args("v: '1'"), args("--v: '1'"), "the kubelet's flag v"),
		Entry(nil, labels("a: b"), labels("a: c"), "the label a"),
		Entry(nil, taints("'a:NoSchedule'"), taints("'a=b:NoSchedule'"), "the taint a:NoSchedule"),
	)

	It("gives nothing while one profile cannot be used", func() {
		d, cause := profile.Merge([]*profile.Resolved{resolved("a", everything), resolved("b", file("path: /x, contentFrom: {secret: {name: gone, key: k}}"))})
		Expect(d).To(BeZero())
		Expect(cause).To(SatisfyAll(HaveField("Reason", rebootv1.InvalidProfileReason), HaveField("Message", MatchRegexp("HostProfile b .*Secret gone"))))
	})

	It("refuses a sum of too much content", func() {
		half := ", content: " + strings.Repeat("x", profile.MaxContentBytes/2+1)
		_, cause := profile.Merge([]*profile.Resolved{resolved("a", file("path: /a"+half)), resolved("b", file("path: /b"+half))})
		Expect(cause.Message).To(MatchRegexp("HostProfiles a, b .*512 KiB"))
	})

	DescribeTable("lets through only what fits a Secret and a Machine's annotations", func(padding int) {
		owner := strings.Repeat("u", 32)
		selected := []*profile.Resolved{resolved("big", file("path: /big, content: "+strings.Repeat("x", profile.MaxContentBytes)))}
		var largest profile.Desired
		for {
			d, cause := profile.Merge(selected)
			if cause.Reason != "" {
				Expect(cause.Message).To(ContainSubstring("too many things"))
				break
			}
			var files []string
			for i := range 16 {
				files = append(files, fmt.Sprintf("{path: /%d-%d%s, content: '', owner: '%s:%[4]s'}", len(selected), i, strings.Repeat("p", padding), owner))
			}
			largest, selected = d, append(selected, resolved(fmt.Sprint(len(selected)), "files: ["+strings.Join(files, ",")+"]"))
		}
		var keys []string
		for key := range largest.Manifest.Items {
			keys = append(keys, key)
		}
		order, err := json.Marshal(hostspec.Order{Bundle: largest.Bundle, Repair: keys, Fetch: keys})
		Expect(len(order), err).To(BeNumerically("<", corev1.MaxSecretSize))
		machine := &clusterv1.Machine{}
		stored.HostState{Applied: largest.Manifest, Update: &stored.Update{Target: largest.Manifest, Repair: keys}, Drift: stored.Drift{Host: keys}}.WriteTo(machine)
		Expect(len(machine.Annotations[rebootv1.HostProfileAnnotation])).To(BeNumerically("<", apivalidation.TotalAnnotationSizeLimitB*3/4))
	}, Entry("of short paths", 0), Entry("of long paths", 240))
})

var _ = DescribeTable("Two selectors are disjoint only if no labels can match both", func(one, other string, disjoint bool) {
	for _, selector := range []string{"machineSelector: ", "clusterSelector: "} {
		a, b := compiled("a", selector+one), compiled("b", selector+other)
		Expect([]bool{a.DisjointFrom(b), b.DisjointFrom(a)}).To(HaveEach(disjoint))
	}
	Expect(compiled("a", "machineSelector: "+one).DisjointFrom(compiled("b", "clusterSelector: "+other))).To(BeFalse())
},
	EntryDescription("%[1]s and %[2]s"),
	Entry(nil, "null", "{matchLabels: {a: b}}", false),
	Entry(nil, "{matchLabels: {a: b}}", "{matchLabels: {c: d}}", false),
	Entry(nil, "{matchLabels: {a: b}}", "{matchLabels: {a: c}}", true),
	Entry(nil, "{matchLabels: {a: b}}", "{matchExpressions: [{key: a, operator: In, values: [c, b]}]}", false),
	Entry(nil, "{matchLabels: {a: b}}", "{matchExpressions: [{key: a, operator: NotIn, values: [b]}]}", true),
	Entry(nil, "{matchLabels: {a: ''}}", "{matchExpressions: [{key: a, operator: DoesNotExist}]}", true),
	Entry(nil, "{matchExpressions: [{key: a, operator: Exists}]}", "{matchExpressions: [{key: a, operator: DoesNotExist}]}", true),
	Entry(nil, "{matchExpressions: [{key: a, operator: Exists}]}", "{matchExpressions: [{key: a, operator: NotIn, values: [b]}]}", false),
	Entry(nil, "{matchExpressions: [{key: a, operator: DoesNotExist}]}", "{matchExpressions: [{key: a, operator: NotIn, values: [b]}]}", false),
)
