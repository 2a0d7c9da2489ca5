package convert_test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
)

var _ = Describe("The policy", func() {
	It("has a field for each flag that has an equal", func() {
		Expect(asYAML(with("--concurrency=3", "--period=10m", `--reboot-sentinel-command=sh -c "! needs-restarting -r" # RHEL`, `--reboot-command=/sbin/reboot a\ b ''`,
			"--drain-grace-period=45", "--drain-pod-selector=app!=csi,!keep", "--drain-timeout=1500ms", "--force-reboot", "--reboot-delay=90s", "--lock-release-delay=5m",
			"--blocking-pod-selector=a=b,a=c", "--blocking-pod-selector=job in (x,y)", "--notify-url='teams://a@b/c/d'",
			"--prometheus-url=https://prometheus.example.invalid/p/", `--alert-filter-regexp=^Disk\d|"`, "--alert-filter-match-only", "--alert-firing-only=true",
		).result().Spec)).To(MatchYAML(`
maxUnavailable: 3
maxUnavailablePerCluster: 3
detection: {intervalSeconds: 600, command: {args: [sh, -c, "! needs-restarting -r"], neededExitCodes: [0], notNeededExitCodes: [1]}}
method: {type: Command, command: [/sbin/reboot, a b, ""]}
drain:
  gracePeriodSeconds: 45
  loadBalancerSeconds: 90
  onTimeout: Force
  podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [csi]}, {key: keep, operator: DoesNotExist}]}
timeouts: {drainSeconds: 2}
verify: {settleSeconds: 300}
notifications: [{secretRef: {name: receiver}, events: [Started, Finished]}]
gates:
  pods:
    - selector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: In, values: [c]}]}
    - selector: {matchExpressions: [{key: job, operator: In, values: [x, "y"]}]}
  prometheus:
    - name: alerts
      url: https://prometheus.example.invalid/p
      query: (count(ALERTS{alertname=~".*(?:^Disk\\d|\").*",alertstate="firing"}) or vector(0)) == bool 0
`))
	})

	DescribeTable("has notifications only if the manager could send them", func(address string, sendable bool) {
		result := with("--notify-url=" + address).result()
		if sendable {
			Expect(result.Spec.Notifications).To(HaveLen(1))
		} else {
			Expect(result.Spec.Notifications).To(BeEmpty())
			Expect(notesOf(result)).To(ContainSubstring("only the services slack, teams and generic"))
		}
	},
		Entry(nil, "HTTPS://example.invalid/hook", true),
		Entry(nil, "generic+http://example.invalid/hook", true),
		Entry(nil, "teams+https://example.invalid/hook", true),
		Entry(nil, "teams+http://example.invalid/hook", false),
		Entry(nil, "slack+https://example.invalid/hook", false),
		Entry(nil, "smtp://example.invalid", false),
	)

	It("passes over no flag in silence", func() {
		base := []string{"--start-time=1", "--prometheus-url=http://p", "--alert-filter-regexp=a", "--reboot-method=signal"}
		shown := func(more ...string) string {
			result, err := with(slices.Concat(base, more)...).try()
			if err != nil {
				result = with(base...).result()
			}
			return notesOf(result) + string(asYAML(result.Spec))
		}
		ds, plain := &with().ds, shown()
		silent := slices.DeleteFunc(kured.Read(ds, kured.Container(ds), nil).Names(), func(flag string) bool {
			return slices.ContainsFunc([]string{"true", "5", "5s", "/a", "Asia/Tokyo", "command", "http://a"}, func(value string) bool {
				return shown("--"+flag+"="+value) != plain
			})
		})
		Expect(silent).To(ConsistOf("node-id", "reboot-command"), "the method signal has no command")
	})

	It("forces no drain that kured would have waited for", func() {
		Expect(with("--force-reboot").result()).To(And(HaveField("Spec.Drain", BeNil()), HaveField("NoEqual", ConsistOf(HavePrefix("--force-reboot")))))
	})

	DescribeTable("sends the signal", func(signal, method string, leftOut int) {
		Expect(with("--reboot-method=signal", "--reboot-signal="+signal).result()).To(And(HaveField("Spec.Method.Type", BeEquivalentTo(method)), HaveField("NoEqual", HaveLen(leftOut))))
	}, Entry(nil, "39", "Signal", 0), Entry(nil, "40", "Kexec", 0), Entry(nil, "2", "Signal", 1))

	DescribeTable("looks for the sentinel on the host", func(file, container, onHost string) {
		s := with("--reboot-sentinel=" + file).pod("volumes: [{name: run, hostPath: {path: /var/run}}, {name: root, hostPath: {path: /}}]").container(container)
		Expect(s.result().Spec.Detection.SentinelFiles).To(ConsistOf(onHost))
	},
		Entry("through a mount", "/sentinel/reboot-required", "volumeMounts: [{name: run, mountPath: /sentinel/}]", "/var/run/reboot-required"),
		Entry("through the innermost", "/h/r/x", "volumeMounts: [{name: root, mountPath: /h}, {name: run, mountPath: /h/r, subPath: os}]", "/var/run/os/x"),
		Entry("not through one of a like name", "/host2/x", "volumeMounts: [{name: run, mountPath: /host}]", "/host2/x"),
		Entry("where the usual mount is missing", "/sentinel/x", "{}", "/var/run/x"),
		Entry("as it is, before 1.15", "/sentinel/x", "{image: 'kured:1.14.2', volumeMounts: [{name: run, mountPath: /sentinel}]}", "/sentinel/x"),
	)

	It("detects nothing if a sidecar writes the sentinel, though that has kured's image too", func() {
		s := with().pod(`{volumes: [{name: shared, emptyDir: {}}], containers: [{name: watcher, image: kured, command: [sh], args: [watch]},
			{name: main, image: kured, args: [--reboot-sentinel=/s/x], volumeMounts: [{name: shared, mountPath: /s}]}]}`)
		Expect(s.result()).To(And(HaveField("Spec.Detection", BeNil()), note("volume shared"), note("the container watcher")))
	})

	DescribeTable("reaches Prometheus", func(address, gate string) {
		got := with("--prometheus-url=" + address).result().Spec.Gates.Prometheus[0]
		Expect(asYAML(got)).To(MatchYAML("{name: alerts, query: '(count(ALERTS{}) or vector(0)) == bool 0', " + gate + "}"))
	},
		Entry(nil, "http://p.mon.svc.cluster.local", "service: {namespace: mon, name: p, port: 80, scheme: http}"),
		Entry(nil, "https://p.monitoring:9090/prefix/", "service: {namespace: monitoring, name: p, port: 9090, scheme: https, path: /prefix}"),
		Entry(nil, "http://p:9090", "service: {namespace: ops, name: p, port: 9090, scheme: http}"),
		Entry(nil, "https://p.example", "url: 'https://p.example'"),
	)

	affinity := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	const workers = "matchExpressions: [{key: cluster.x-k8s.io/control-plane, operator: DoesNotExist}]"

	DescribeTable("selects no Machine that kured kept off", func(pod, selector string) {
		Expect(asYAML(with().pod(pod).result().Spec.MachineSelector)).To(MatchYAML(selector))
	},
		Entry(nil, "nodeSelector: {kubernetes.io/os: linux}", "null"),
		Entry(nil, "nodeSelector: {pool: gpu}", "matchLabels: {pool: gpu}"),
		Entry(nil, "tolerations: [{key: node-role.kubernetes.io/master}]", workers),
		Entry(nil, "tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]", "null"),
		Entry(nil, "nodeSelector: {node-role.kubernetes.io/control-plane: ''}", strings.Replace(workers, "DoesNotExist", "Exists", 1)),
		Entry(nil, affinity("{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}"), workers),
	)

	DescribeTable("is refused for an affinity that it cannot keep", func(terms string) {
		Expect(with().pod(affinity(terms)).refusal()).To(because("--selector"))
	},
		Entry(nil, "{matchExpressions: [{key: pool, operator: NotIn, values: [db]}]}"),
		Entry(nil, "{matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}"),
	)

	DescribeTable("is refused for a value that it cannot hold", func(arg, cause string) {
		Expect(with("--prometheus-url=http://p", arg).refusal()).To(because(cause))
	},
		Entry(nil, "--blocking-pod-selector=size>3", "cannot compare numbers"),
		Entry(nil, `--drain-pod-selector=""`, "no shell removes the quotes"),
		Entry(nil, `--reboot-command="/bin/systemctl reboot"`, "remove the outer quotes"),
		Entry(nil, "--reboot-sentinel-command=sh -c 'a", "ends within quotes"),
		Entry(nil, "--reboot-sentinel=reboot-required", "no absolute path"),
		Entry(nil, "--reboot-method=kexec", "command or signal"),
		Entry(nil, "--alert-filter-regexp=a)|(b", "--alert-filter-regexp cannot be used"),
		Entry(nil, "--prometheus-url=http://localhost:9090", "cannot reach"),
		Entry(nil, "--prometheus-url=prometheus:9090", "no URL"),
	)
})
