package convert_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
)

var _ = Describe("Arguments and variables", func() {
	const both = "env: [{name: KURED_START_TIME, value: '3'}, {name: KURED_REBOOT_DAYS, value: tue}, {name: KURED_BLOCKING_POD_SELECTOR, value: a=b}]"

	It("come from command and args, and the last value counts", func() {
		Expect(with("--start-time", "2", "--", "--start-time=3").container("command: [/usr/bin/kured, --start-time=1, --end-time, '5']").result()).To(
			And(openOn("daily 02:00-05:00 UTC"), note("after --")))
	})

	It("let a variable override a flag and add to a list, and pass over the one that kured cannot read", func() {
		Expect(with("--start-time=1", "--reboot-days=mon").container(both).result()).To(And(
			openOn("Mon,Tue 03:00-24:00 UTC"), HaveField("Spec.Gates", BeNil()),
			note("KURED_START_TIME override"), note("adds KURED_REBOOT_DAYS"), note("ignores KURED_BLOCKING_POD_SELECTOR")))
	})

	It("let the flags win in a release before 1.16.2", func() {
		Expect(with("--start-time=1", "--reboot-days=mon").container(both).container("image: kured:v1.16.1-fips").result()).To(And(
			openOn("Mon 01:00-24:00 UTC"), HaveField("Spec.Gates.Pods", HaveLen(1)), note("kured 1.16.1 ignores KURED_START_TIME")))
	})

	It("take a boolean's next word for no value, as kured does", func() {
		Expect(with("--drain-timeout=1m", "--force-reboot", "false").result()).To(And(
			HaveField("Spec.Drain.OnTimeout", BeEquivalentTo("Force")), note(`ignores the argument "false" after --force-reboot`)))
	})

	It("are expanded as the kubelet does", func() {
		result := with("--start-time=$(START)", "--reboot-sentinel-command=sh -c '$$(HOUR) $(uname -r)'").
			container("env: [{name: HOUR, value: '1'}, {name: HOUR, value: '2'}, {name: START, value: '$(HOUR):30'}]").result()
		Expect(result).To(And(openOn("daily 02:30-24:00 UTC"), HaveField("Spec.Detection.Command.Args", Equal([]string{"sh", "-c", "$(HOUR) $(uname -r)"}))))
	})

	DescribeTable("that come from elsewhere are refused until that is given", func(arg, fields string) {
		s := with(arg).container(fields)
		Expect(s.refusal()).To(because("ConfigMap times"))
		s.sources = kured.Sources{{Kind: "ConfigMap", Namespace: "ops", Name: "times"}: {"START_TIME": "3", "ARG": "--start-time=3"}}
		Expect(s.result()).To(openOn("daily 03:00-24:00 UTC"))
	},
		Entry("valueFrom", "--start-time=1", "env: [{name: KURED_START_TIME, valueFrom: {configMapKeyRef: {name: times, key: START_TIME}}}]"),
		Entry("envFrom", "--start-time=1", "envFrom: [{prefix: KURED_, configMapRef: {name: times}}]"),
		Entry("a reference", "--start-time=$(X_START_TIME)", "envFrom: [{prefix: X_, configMapRef: {name: times}}]"),
		Entry("a whole argument", "$(X_ARG)", "envFrom: [{prefix: X_, configMapRef: {name: times}}]"),
	)

	It("come from a source that, like the DaemonSet, may lack a namespace", func() {
		times := func(namespace string) kured.Source {
			return kured.Source{Kind: "ConfigMap", Namespace: namespace, Name: "times"}
		}
		s, data := with().container("envFrom: [{configMapRef: {name: times}}]"), map[string]string{"KURED_START_TIME": "3"}
		s.sources = kured.Sources{times(""): data}
		Expect(s.result()).To(openOn("daily 03:00-24:00 UTC"))
		s.sources = kured.Sources{times("a"): data}
		Expect(s.refusal()).To(because("ConfigMap times"))
		s.ds.Namespace = ""
		Expect(s.result()).To(openOn("daily 03:00-24:00 UTC"))
		s.sources[times("b")] = nil
		Expect(s.refusal()).To(because("ConfigMap times"))
	})

	It("may be unknown where they restrict nothing", func() {
		Expect(with().container(`{envFrom: [{prefix: PROXY_, secretRef: {name: proxy}}], env: [
			{name: KURED_NODE_ID, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}},
			{name: KURED_NOTIFY_URL, valueFrom: {secretKeyRef: {name: slack, key: hook}}}]}`).result()).To(And(
			HaveField("Spec.Notifications", HaveLen(1)), note("from the key hook of Secret slack")))
	})

	It("are listed if kured has no such thing", func() {
		Expect(with("--of-a-later-release", "x", "--start-time=1").container("env: [{name: KURED_COLOUR, value: red}]").result()).To(And(
			openOn("daily 01:00-24:00 UTC"), HaveField("NoEqual", ConsistOf(HavePrefix("--of-a-later-release:"), HavePrefix("KURED_COLOUR:")))))
	})

	DescribeTable("are refused", func(fields, cause string) {
		Expect(with().container(fields).refusal()).To(because(cause))
	},
		Entry(nil, "{command: [/bin/sh, -c], args: ['kured --start-time=$START']}", `starts "/bin/sh" and not kured itself`),
		Entry(nil, "args: [--start-tme=3]", "mean --start-time"),
		Entry(nil, "args: [--timezone=Asia/Tokyo]", "mean --time-zone"),
		Entry(nil, "env: [{name: KURED_REBOOT_DAY, value: mon}]", "mean --reboot-days"),
		Entry(nil, "args: [--start-time 3]", "an item of its own"),
		Entry(nil, "args: [-start-time=3]", "an item of its own"),
		Entry(nil, "args: [--start-time]", "--start-time has no value"),
		Entry(nil, "args: [--period=60]", "a duration such as"),
		Entry(nil, "env: [{name: KURED_CONCURRENCY, value: two}]", `KURED_CONCURRENCY is "two"`),
	)

	DescribeTable("never show a secret", func(args ...string) {
		result, err := with(args...).try()
		shown := notesOf(result) + string(asYAML(result.Spec))
		if err != nil {
			shown = err.Error()
		}
		Expect(shown).To(And(MatchRegexp("--(notify|slack|prometheus)"), Not(ContainSubstring("s3cr3t"))))
	},
		Entry(nil, "--notify-url=slack://s3cr3t@channel"),
		Entry(nil, "--notify-url", "smtp://user:s3cr3t@example.invalid"),
		Entry(nil, "--notify-url slack://s3cr3t@channel?a=b"),
		Entry(nil, "--notify-url=", "slack://s3cr3t@channel"),
		Entry(nil, "--notify-uri=slack://s3cr3t@channel"),
		Entry(nil, "--notify-uri", "slack://s3cr3t@channel"),
		Entry(nil, "--slack-hook-url=https://example.invalid/services/s3cr3t"),
		Entry(nil, "--prometheus-url=https://user:s3cr3t@prometheus.example.invalid?token=s3cr3t"),
		Entry(nil, "--prometheus-url=https://user:s3cr3t@%"),
	)
})
