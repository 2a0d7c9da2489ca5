package kubelet_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/kubelet"
)

func TestKubelet(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Kubelet")
}

func parse(text string) kubelet.Config {
	GinkgoHelper()
	config, err := kubelet.Parse([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return config
}

// asRead is what the kubelet's own YAML library makes of it.
func asRead(config kubelet.Config) []byte {
	GinkgoHelper()
	content, err := config.Bytes()
	Expect(err).NotTo(HaveOccurred())
	content, err = yaml.YAMLToJSON(content)
	Expect(err).NotTo(HaveOccurred())
	return content
}

var _ = Describe("A configuration", func() {
	DescribeTable("takes a fragment, and gives it back", func(own, fragment, merged string) {
		config := parse(own)
		Expect(config.Holds(parse(fragment))).To(BeFalse())
		config.Merge(parse(fragment))
		Expect(asRead(config)).To(MatchJSON(merged))

		content, err := config.Bytes()
		Expect(err).NotTo(HaveOccurred())
		config = parse(string(content))
		Expect(config.Holds(parse(fragment))).To(BeTrue())
		Expect(config.Unmerge(parse(fragment), parse(own))).To(BeTrue())
		Expect(asRead(config)).To(MatchJSON(asRead(parse(own))))
	},
		Entry("maps key by key", "a: {b: 1, c: 2}", `{"a":{"c":3,"d":{"e":4}}}`, `{"a":{"b":1,"c":3,"d":{"e":4}}}`),
		Entry("lists whole", "a:\r\n- 1\r\n- 2\r\n", `{"a":[3]}`, `{"a":[3]}`),
		Entry("a null", "a: 1\nb: 2", `{"a":null}`, `{"b":2}`),
		Entry("words that are booleans to the kubelet", "a: yes", `{"b":"no","c":{"off":"10%"}}`, `{"a":true,"b":"no","c":{"off":"10%"}}`),
		Entry("JSON with tabs and escapes", "{\n\t\"a\": \"\\/\\ud83d\\ude00\",\n\t\"n\": 9007199254740993}", `{"b":0.9}`,
			`{"a":"/\ud83d\ude00","n":9007199254740993,"b":0.9}`),
	)

	It("keeps its comments, or stays JSON", func() {
		for own, merged := range map[string]string{"# why\na: 1\n": "# why\na: 1\nmaxPods: 2\n", `{"a":1}`: "{\n  \"a\": 1,\n  \"maxPods\": 2\n}\n"} {
			config := parse(own)
			config.Merge(parse(`{"maxPods":2}`))
			Expect(config.Bytes()).To(BeEquivalentTo(merged))
		}
	})

	DescribeTable("that cannot be merged is refused, and not quoted", func(text, phrase string) {
		_, err := kubelet.Parse([]byte(text))
		Expect(err).To(MatchError(And(ContainSubstring(phrase), Not(ContainSubstring("token")))))
	},
		Entry("empty", "", "not a YAML"), Entry("a list", "[token]", "not a YAML"), Entry("broken", "token: [", "not a YAML"),
		Entry("aliases", "a: &token {}\nb: *token", "aliases"),
	)
})

var _ = Describe("Flags", func() {
	DescribeTable("override fields", func(args, flag, fragment, field string) {
		Expect(kubelet.ParseFlags(strings.Fields(args)).Overrides(flag, parse(fragment))).To(Equal(field))
	},
		Entry(nil, "--max_pods 30", "max-pods", `{"maxPods":200}`, "maxPods"),
		Entry(nil, "--max-pods=30 --max-pods=200", "max-pods", `{"maxPods":200}`, ""),
		Entry(nil, "--cluster-dns=a", "cluster-dns", `{"clusterDNS":["b"]}`, "clusterDNS"),
		Entry(nil, "--anonymous-auth --v=1", "anonymous-auth", `{"authentication":{"anonymous":{"enabled":false}}}`, "authentication.anonymous.enabled"),
		Entry(nil, "--node-ip=a", "node-ip", `{"maxPods":200}`, ""),
		Entry(nil, "--feature-gates=A=true --feature-gates=B=true", "feature-gates", `{"featureGates":{"A":false}}`, "featureGates.A"),
		Entry(nil, "--feature-gates=A=true", "feature-gates", `{"featureGates":{"A":true,"B":false}}`, ""),
	)

	DescribeTable("and files give the health endpoint", func(args, file, address string) {
		Expect(kubelet.ParseFlags(strings.Fields(args)).Healthz([]kubelet.Config{parse("healthzPort: 1"), parse(file)})).To(Equal(address))
	},
		Entry(nil, "", "{}", "127.0.0.1:1"),
		Entry(nil, "", "healthzPort: 0", ""),
		Entry(nil, "--healthz-port 2", "{healthzPort: 0, healthzBindAddress: '::1'}", "[::1]:2"),
		Entry(nil, "--healthz-bind-address=0.0.0.0", "{}", "127.0.0.1:1"),
	)
})

var _ = Describe("A unit's command", func() {
	It("is found as systemd finds it", func() {
		file := "[Unit]\r\nExecStart=/no\r\n[Service]\r\nExecStartPre=/no\r\nExecStart=\r\n# ExecStart=/no\r\n" +
			" ExecStart = /bin/kubelet \\\r\n; remark\r\n  --a=${A} $B \\"
		Expect(kubelet.Commands([]string{"/earlier"}, []byte(file))).To(ConsistOf("/bin/kubelet  --a=${A} $B"))
		Expect(kubelet.Commands([]string{"/earlier"}, []byte("[Service]\nRestart=no"))).To(ConsistOf("/earlier"))
	})

	It("gets arguments that systemd does not expand", func() {
		args := []string{"--a=$X 5% \"q\" \\\n"}
		Expect(string(kubelet.DropIn("/k $A", args))).To(HaveSuffix("ExecStart=\n" + `ExecStart=/k $A "--a=$$X 5%% \"q\" \\\x0a"` + "\n"))
		Expect(string(kubelet.DropIn("-:/k", args))).To(ContainSubstring(`"--a=$X `))
	})
})
