package kubelet_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/kubelet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func FuzzConfig(f *testing.F) {
	f.Add("# the node's\nmaxPods: 110\nevictionHard: {memory.available: 100Mi}\n", `{"maxPods":200,"evictionHard":{"nodefs.available":"5%"}}`)
	f.Add(`{"featureGates":{"A":true},"clusterDNS":["10.0.0.10"]}`, `{"featureGates":{"off":false},"clusterDNS":[]}`)
	f.Add("a: &a 1\nb: *a", "{}")
	f.Add(prosetest.Hostile(100), "[]")
	f.Fuzz(func(t *testing.T, file, settings string) {
		g := NewWithT(t)
		config, err := kubelet.Parse([]byte(file))
		if err != nil {
			g.Expect(err).To(MatchError(MatchRegexp(`^it (is not a YAML or JSON object|has YAML aliases; write their values out)$`)), "the file may hold secrets")
			return
		}
		// A profile's settings are JSON, with no null.
		fragment, err := kubelet.Parse([]byte(settings))
		if err != nil || !json.Valid([]byte(settings)) || strings.Contains(settings, "null") {
			return
		}
		config.Merge(fragment)
		g.Expect(config.Holds(fragment)).To(BeTrue())
		if written, err := config.Bytes(); err == nil {
			again, err := kubelet.Parse(written)
			g.Expect(err).NotTo(HaveOccurred(), "%s", written)
			g.Expect(again.Holds(fragment)).To(BeTrue(), "%s", written)
		}
	})
}

func FuzzUnit(f *testing.F) {
	f.Add("[Service]\nExecStart=\nExecStart=-/usr/bin/kubelet $ARGS \\\n# comment\n  --v=2\n", "--max-pods=200")
	f.Add("[Service]\r\nExecStart=:/kubelet\r\n[Unit]\r\nExecStart=/other", "--a=\"$b\" %c\\\n[Service]\nExecStart=/bin/sh")
	f.Fuzz(func(t *testing.T, unit, arg string) {
		g := NewWithT(t)
		commands := kubelet.Commands(nil, []byte(unit))
		g.Expect(kubelet.Commands(nil, []byte(strings.ReplaceAll(unit, "\n", "\r\n")))).To(Equal(commands))
		for _, command := range commands {
			after := kubelet.Commands(commands, kubelet.DropIn(command, []string{arg}))
			g.Expect(after).To(ConsistOf(HavePrefix(command+` "`)), "no argument adds a command")
		}
	})
}

func FuzzFlags(f *testing.F) {
	f.Add("healthz_port", "0")
	f.Add("feature-gates", "A=true, B")
	f.Add("healthz-bind-address", "::")
	f.Fuzz(func(t *testing.T, name, value string) {
		g := NewWithT(t)
		flags := kubelet.ParseFlags([]string{"--" + name + "=" + value})
		if !strings.Contains(name, "=") && !strings.HasPrefix(value, "--") {
			g.Expect(kubelet.ParseFlags([]string{"--" + strings.ReplaceAll(name, "-", "_"), value})).To(Equal(flags))
		}
		empty, err := kubelet.Parse([]byte("{}"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(flags.Overrides(name, empty)).To(BeEmpty())
		off := flags.Healthz(nil) == ""
		g.Expect(off).To(Equal(flags["healthz-port"] == "0"))
	})
}
