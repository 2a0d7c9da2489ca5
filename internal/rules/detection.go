package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Defaults, in seconds.
const (
	defaultProbeIntervalSeconds = 3600
	defaultProbeTimeoutSeconds  = 120
	defaultSettleSeconds        = 300
	defaultRetrySeconds         = 3600
)

// defaultSentinels are the files by which Debian, Ubuntu and Flatcar, and SUSE, ask for a reboot.
var defaultSentinels = []string{"/var/run/reboot-required", "/run/reboot-needed"}

// Detection says how a need for a reboot is found.
type Detection struct {
	DetectOnly bool
	// Checks are those of the probe pod. Digest stands for them, and is empty if there are none.
	Checks helper.Checks
	Digest string

	NodeConditions              []rebootv1.NodeConditionMatch
	NodeLabels, NodeAnnotations []rebootv1.KeyMatch
	// MaxUptime is zero for no limit.
	MaxUptime time.Duration

	Interval, Timeout, Settle, Retry time.Duration
}

// ReadsNode reports whether any check looks at the Node object.
func (d *Detection) ReadsNode() bool {
	return len(d.NodeConditions)+len(d.NodeLabels)+len(d.NodeAnnotations) > 0
}

func (m merger) detection() *Detection {
	if !slices.ContainsFunc(m.policies, func(p *Policy) bool { return p.Spec.Detection != nil }) {
		return nil
	}
	d := &Detection{
		DetectOnly: rebootv1.DetectOnly == pick(m, "detection.mode", func(p *Policy) rebootv1.DetectionMode { return detection(p).Mode },
			earlierOf(rebootv1.DetectOnly, rebootv1.DetectAndReboot)),
		Checks:          m.probeChecks(),
		NodeConditions:  pickList(m, "detection.nodeConditions", func(p *Policy) []rebootv1.NodeConditionMatch { return detection(p).NodeConditions }),
		NodeLabels:      pickList(m, "detection.nodeLabels", func(p *Policy) []rebootv1.KeyMatch { return detection(p).NodeLabels }),
		NodeAnnotations: pickList(m, "detection.nodeAnnotations", func(p *Policy) []rebootv1.KeyMatch { return detection(p).NodeAnnotations }),
		MaxUptime:       pick(m, "detection.maxUptime", func(p *Policy) time.Duration { return p.MaxUptime }, func(a, b time.Duration) bool { return a > b }),

		Interval: seconds(pick(m, "detection.intervalSeconds", func(p *Policy) *int32 { return detection(p).IntervalSeconds }, smaller), defaultProbeIntervalSeconds),
		Timeout:  seconds(pick(m, "detection.timeoutSeconds", func(p *Policy) *int32 { return detection(p).TimeoutSeconds }, larger), defaultProbeTimeoutSeconds),
		Settle:   seconds(pick(m, "detection.settleSeconds", func(p *Policy) *int32 { return detection(p).SettleSeconds }, larger), defaultSettleSeconds),
		Retry:    seconds(pick(m, "detection.retrySeconds", func(p *Policy) *int32 { return detection(p).RetrySeconds }, larger), defaultRetrySeconds),
	}
	if c := d.Checks; len(c.Sentinels) > 0 || c.NewerKernel || len(c.Command) > 0 {
		d.Digest = stored.Digest(fmt.Sprintf("%q %t %q %d %d", c.Sentinels, c.NewerKernel, c.Command, c.NeededExitCodes, c.NotNeededExitCodes))
	}
	return d
}

func (m merger) probeChecks() helper.Checks {
	checks := helper.Checks{
		Sentinels:   pickList(m, "detection.sentinelFiles", func(p *Policy) []string { return p.sentinels }),
		NewerKernel: ptr.Deref(pick(m, "detection.newerKernel", func(p *Policy) *bool { return detection(p).NewerKernel }, off), false),
	}
	if checks.Sentinels == nil && slices.ContainsFunc(m.policies, namesNoCheck) {
		checks.Sentinels = defaultSentinels
	}
	if command := pick(m, "detection.command", func(p *Policy) *rebootv1.DetectionCommand { return detection(p).Command }, nil); command != nil {
		checks.Command, checks.NeededExitCodes, checks.NotNeededExitCodes = command.Args, command.NeededExitCodes, notNeeded(command)
	}
	return checks
}

func namesNoCheck(p *Policy) bool {
	d := p.Spec.Detection
	return d != nil && !ptr.Deref(d.NewerKernel, false) && d.Command == nil && d.MaxUptime == "" &&
		len(d.SentinelFiles)+len(d.NodeConditions)+len(d.NodeLabels)+len(d.NodeAnnotations) == 0
}

func notNeeded(command *rebootv1.DetectionCommand) []int32 {
	if len(command.NotNeededExitCodes) == 0 {
		return []int32{0}
	}
	return command.NotNeededExitCodes
}

func detection(p *Policy) rebootv1.Detection {
	return ptr.Deref(p.Spec.Detection, rebootv1.Detection{})
}

// compileDetection refuses what would never match, since a check that cannot find anything reads as good news.
func (p *Policy) compileDetection(at *field.Path) {
	given := detection(p)
	for i, text := range given.SentinelFiles {
		file := path.Clean(strings.TrimSpace(text))
		if !path.IsAbs(file) || file == "/" || strings.ContainsAny(file, "*?") || strings.ContainsFunc(file, unicode.IsControl) {
			p.Errors = append(p.Errors, field.Invalid(at.Child("sentinelFiles").Index(i), text,
				"must be the absolute path of one file on the host, with no wildcard, such as /var/run/reboot-required"))
		}
		p.sentinels = append(p.sentinels, file)
	}
	for i, match := range given.NodeLabels {
		p.Errors = append(p.Errors, metav1validation.ValidateLabelName(strings.TrimSpace(match.Key), at.Child("nodeLabels").Index(i).Child("key"))...)
	}
	for i, match := range given.NodeAnnotations {
		key := strings.ToLower(strings.TrimSpace(match.Key))
		p.Errors = append(p.Errors, metav1validation.ValidateLabelName(key, at.Child("nodeAnnotations").Index(i).Child("key"))...)
	}
	if given.MaxUptime != "" {
		var err error
		if p.MaxUptime, err = instant.ParseDuration(given.MaxUptime); err != nil {
			p.Errors = append(p.Errors, field.Invalid(at.Child("maxUptime"), given.MaxUptime, err.Error()))
		}
	}
	if given.Command != nil {
		p.checkDetectionCommand(at.Child("command"), given.Command)
	}
}

func (p *Policy) checkDetectionCommand(at *field.Path, command *rebootv1.DetectionCommand) {
	p.checkCommand(at.Child("args"), command.Args)
	if len(command.NeededExitCodes) == 0 {
		p.Errors = append(p.Errors, field.Required(at.Child("neededExitCodes"), "give the exit codes that mean a need, such as [1] for needs-restarting -r"))
	}
	for i, code := range command.NeededExitCodes {
		if slices.Contains(notNeeded(command), code) {
			p.Errors = append(p.Errors, field.Invalid(at.Child("neededExitCodes").Index(i), code,
				"is among notNeededExitCodes too, which are [0] unless given: list the codes that mean no need there"))
		}
	}
}
