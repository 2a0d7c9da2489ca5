package simhost

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"sigs.k8s.io/yaml"
)

// KubeletConfig is where the host has the kubelet's configuration.
const KubeletConfig = "/var/lib/kubelet/config.yaml"

const (
	kubeletUnit = "kubelet.service"
	kubeletPID  = 812
)

var installed = map[string]string{
	"/etc/passwd":      "root:x:0:0::/root:/bin/sh\ndaemon:x:1:1::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n",
	"/etc/group":       "root:x:0:\ndaemon:x:1:\nadm:x:4:\nnogroup:x:65534:\n",
	"/usr/bin/kubelet": "kubelet",
	KubeletConfig: "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" +
		"cgroupDriver: systemd\nclusterDNS:\n- 10.96.0.10\nhealthzBindAddress: 127.0.0.1\nhealthzPort: 10248\n",
	"/var/lib/kubelet/kubeadm-flags.env": `KUBELET_KUBEADM_ARGS="--node-ip=192.0.2.1 --hostname-override=node"` + "\n",
	vendorDir + "/containerd.service":    "[Service]\nExecStart=/usr/bin/containerd\nRestart=always\n[Install]\nWantedBy=multi-user.target\n",
	vendorDir + "/kubelet.service":       "[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\n[Install]\nWantedBy=multi-user.target\n",
	vendorDir + "/kubelet.service.d/10-kubeadm.conf": `[Service]
Environment="KUBELET_CONFIG_ARGS=--config=` + KubeletConfig + `"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`,
}

func (h *Host) install() (err error) {
	for file, content := range installed {
		name := filepath.Join(h.Root(), file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644))
	}
	return errors.Join(err, os.Symlink("/run", filepath.Join(h.Root(), "var/run")), os.Symlink("usr/lib", filepath.Join(h.Root(), "lib")),
		h.enable(kubeletUnit), h.enable("containerd.service"))
}

// Kubelet is the kubelet as it was last started.
type Kubelet struct {
	Running bool
	// Args follow the program's name.
	Args    []string
	MaxPods int
}

// Kubelet says how it runs.
func (h *Host) Kubelet() Kubelet {
	return read(h, func() Kubelet {
		u := h.unit(kubeletUnit)
		return Kubelet{Running: u.State == active, Args: u.Args[min(1, len(u.Args)):], MaxPods: u.Settings.MaxPods}
	})
}

// settings are those that the simulated kubelet heeds.
type settings struct {
	MaxPods            int    `json:"maxPods"`
	HealthzPort        int    `json:"healthzPort"`
	HealthzBindAddress string `json:"healthzBindAddress"`
}

func (h *Host) kubeletSettings(args []string) (s settings, err error) {
	flags := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = value
	}
	s = settings{MaxPods: 110, HealthzPort: 10248, HealthzBindAddress: "127.0.0.1"}
	if file := flags["--config"]; file != "" {
		content, err := os.ReadFile(h.name(file))
		if err := errors.Join(err, yaml.Unmarshal(content, &s)); err != nil {
			return s, err
		}
	}
	for flag, field := range map[string]*int{"--max-pods": &s.MaxPods, "--healthz-port": &s.HealthzPort} {
		if value, given := flags[flag]; given && err == nil {
			*field, err = strconv.Atoi(value)
		}
	}
	if s.MaxPods < 0 {
		return s, errors.New("maxPods must not be negative")
	}
	return s, err
}

// CommandLine implements hostapply.Host.
func (h *Host) CommandLine(pid uint32) ([]string, error) {
	u := read(h, func() unit { return *h.unit(kubeletUnit) })
	if pid != kubeletPID || u.State != active {
		return nil, syscall.ESRCH
	}
	return u.Args, nil
}

// Healthz implements hostapply.Host.
func (h *Host) Healthz(_ context.Context, address string) error {
	u := read(h, func() unit { return *h.unit(kubeletUnit) })
	host, port, err := net.SplitHostPort(address)
	listens := u.Settings.HealthzBindAddress
	if u.State != active || port != fmt.Sprint(u.Settings.HealthzPort) || (host != listens && listens != "0.0.0.0") || u.Trait == Deaf {
		return syscall.ECONNREFUSED
	}
	return err
}
