package convert

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// looksInContainerSince is the release from which the sentinel's path is the container's, and no longer the host's.
var looksInContainerSince = version.MustParseGeneric("1.15.0")

func (c *conversion) detection() {
	d := &rebootv1.Detection{}
	if c.Period <= 0 {
		c.refuse("--period is %s, which is no interval: give one such as 1h", c.Period)
	} else if c.InUse("period") {
		d.IntervalSeconds = seconds(c.Period)
	}
	if c.SentinelCommand != "" {
		d.Command = &rebootv1.DetectionCommand{Args: c.words("--reboot-sentinel-command", c.SentinelCommand), NeededExitCodes: []int32{0}, NotNeededExitCodes: []int32{1}}
		c.differs("--reboot-sentinel-command: an exit code other than 0 and 1 starts no reboot, as with kured, but shows as ProbeFailed")
	} else if file := c.sentinelOnHost(); file != "" {
		d.SentinelFiles = []string{file}
		c.differs("--reboot-sentinel: the file must have been left unchanged for 5 minutes (detection.settleSeconds), and no package manager may be at work")
	} else {
		return
	}
	c.Spec.Detection = d
	c.differs("--period: it is the time between probes, each of which is a pod; the next node goes as soon as a slot is free, and a need that survives three reboots gets no fourth")
}

// sentinelOnHost is empty if the file is not the host's.
func (c *conversion) sentinelOnHost() string {
	file := path.Clean(strings.TrimSpace(c.Sentinel))
	mount := c.mountOf(file)
	switch {
	case !path.IsAbs(file) || len(file) > 512:
		c.refuse("--reboot-sentinel %q is no absolute path%s: give one such as /var/run/reboot-required", c.Sentinel, quotesHint(c.Sentinel))
		return ""
	case c.Release != nil && c.Release.LessThan(looksInContainerSince):
		return file
	case mount == nil:
		// kured's own manifests and chart mount the host's /var/run at /sentinel.
		if name, usual := strings.CutPrefix(file, "/sentinel/"); usual {
			file = path.Join("/var/run", name)
		}
		c.differs("--reboot-sentinel: no volume is mounted at %s, so kured 1.15 and later never find it; the policy looks for %s on the host", c.Sentinel, file)
		return file
	}
	i := slices.IndexFunc(c.pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
	if i < 0 || c.pod.Volumes[i].HostPath == nil || mount.SubPathExpr != "" {
		c.noEqual("--reboot-sentinel: %s is in the volume %s, which is no fixed path of the host, so the policy has no detection and reboots nothing unasked", file, mount.Name)
		return ""
	}
	return path.Join(c.pod.Volumes[i].HostPath.Path, mount.SubPath, strings.TrimPrefix(file, path.Clean(mount.MountPath)))
}

// mountOf returns the innermost mount that holds a file, or nil.
func (c *conversion) mountOf(file string) *corev1.VolumeMount {
	for dir := file; ; dir = path.Dir(dir) {
		if i := slices.IndexFunc(c.container.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == dir }); i >= 0 {
			return &c.container.VolumeMounts[i]
		}
		if dir == path.Dir(dir) {
			return nil
		}
	}
}

// signalMethods are by the signals on which systemd reboots, and goes through kexec.
var signalMethods = map[int]rebootv1.MethodType{helper.RebootSignal: rebootv1.MethodSignal, helper.KexecSignal: rebootv1.MethodKexec}

func (c *conversion) method() {
	switch method := strings.ToLower(strings.TrimSpace(c.Method)); {
	case method == "command":
		c.Spec.Method = &rebootv1.Method{Type: rebootv1.MethodCommand, Command: c.words("--reboot-command", c.Command)}
		if c.InUse("reboot-command") {
			c.differs("--reboot-command: it must reboot at once, since nothing holds a later reboot to the window")
		}
	case method != "signal":
		c.refuse("kured would not start, because --reboot-method is %q: write command or signal", c.Method)
	case signalMethods[c.Signal] == "":
		c.noEqual("--reboot-signal %d: only 39 and 40 can be sent; the policy sends 39, on which systemd reboots", c.Signal)
		c.Spec.Method = &rebootv1.Method{Type: rebootv1.MethodSignal}
	default:
		c.Spec.Method = &rebootv1.Method{Type: signalMethods[c.Signal]}
	}
	c.differs("after the reboot: it is done only once the Node is Ready on a new boot and the evicted workloads are ready; after 30 minutes it is Failed, and keeps its slot")
}

// words splits a command, within the bounds that a policy sets.
func (c *conversion) words(flag, command string) []string {
	words, err := split(command)
	switch {
	case err != nil:
		c.refuse("kured would not start, because of %s: %w", flag, err)
	case len(words) == 0 || words[0] == "":
		c.refuse("%s names no program%s: give one, or leave the flag out", flag, quotesHint(command))
	case strings.ContainsFunc(words[0], unicode.IsSpace):
		c.refuse("%s is all one word, which kured cannot run%s: remove the outer quotes", flag, quotesHint(command))
	case len(words) > 32 || slices.ContainsFunc(words, func(word string) bool { return len(word) > 1024 }):
		c.refuse("%s has more than 32 arguments, or one of more than 1024 bytes: put it in a script on the host", flag)
	}
	return words
}

// split knows quotes, backslashes and comments, as kured does, and expands nothing.
func split(command string) ([]string, error) {
	var words []string
	var quote rune
	var inWord, escaped, comment bool
	add := func(text string) {
		if !inWord {
			words, inWord = append(words, ""), true
		}
		words[len(words)-1] += text
	}
	for _, r := range command {
		switch {
		case comment:
			comment = r != '\n'
		case escaped:
			escaped = false
			add(string(r))
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			add(string(r))
		case r == '"' || r == '\'':
			quote = r
			add("")
		case strings.ContainsRune(" \t\r\n", r):
			inWord = false
		case r == '#' && !inWord:
			comment = true
		default:
			add(string(r))
		}
	}
	if quote != 0 || escaped {
		return nil, errors.New("it ends within quotes, or with a backslash")
	}
	return words, nil
}
