package kured

import (
	"time"

	"github.com/spf13/pflag"
)

// LockAnnotation is where kured keeps its lock unless told otherwise.
const LockAnnotation = "weave.works/kured-node-lock"

// Flags holds the values of kured's flags.
type Flags struct {
	Days                      []string
	Start, End, Zone          string
	Concurrency               int
	Period                    time.Duration
	Sentinel, SentinelCommand string
	Method, Command           string
	Signal                    int

	DrainGraceSeconds         int
	DrainPodSelector          string
	DrainTimeout, RebootDelay time.Duration
	Force                     bool

	BlockingPodSelectors                  []string
	PrometheusURL, AlertFilter            string
	AlertFilterMatchOnly, AlertFiringOnly bool

	// These two are secrets.
	NotifyURL, SlackHookURL string

	LockNamespace, LockName, LockAnnotation string
	LockReleaseDelay                        time.Duration
}

// define gives the flags and defaults of kured 1.23. It parses them with the same library, so a list that is given
// twice grows, and any other flag keeps its last value.
func (f *Flags) define() *pflag.FlagSet {
	set := pflag.NewFlagSet(program, pflag.ContinueOnError)
	set.StringSliceVar(&f.Days, "reboot-days", []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, "")
	set.StringVar(&f.Start, "start-time", "0:00", "")
	set.StringVar(&f.End, "end-time", "23:59:59", "")
	set.StringVar(&f.Zone, "time-zone", "UTC", "")
	set.IntVar(&f.Concurrency, "concurrency", 1, "")
	set.DurationVar(&f.Period, "period", time.Hour, "")
	set.StringVar(&f.Sentinel, "reboot-sentinel", "/var/run/reboot-required", "")
	set.StringVar(&f.SentinelCommand, "reboot-sentinel-command", "", "")
	set.StringVar(&f.Method, "reboot-method", "command", "")
	set.StringVar(&f.Command, "reboot-command", "/bin/systemctl reboot", "")
	set.IntVar(&f.Signal, "reboot-signal", 39, "")
	set.IntVar(&f.DrainGraceSeconds, "drain-grace-period", -1, "")
	set.StringVar(&f.DrainPodSelector, "drain-pod-selector", "", "")
	set.DurationVar(&f.DrainTimeout, "drain-timeout", 0, "")
	set.DurationVar(&f.RebootDelay, "reboot-delay", 0, "")
	set.BoolVar(&f.Force, "force-reboot", false, "")
	set.StringArrayVar(&f.BlockingPodSelectors, "blocking-pod-selector", nil, "")
	set.StringVar(&f.PrometheusURL, "prometheus-url", "", "")
	set.StringVar(&f.AlertFilter, "alert-filter-regexp", "", "")
	set.BoolVar(&f.AlertFilterMatchOnly, "alert-filter-match-only", false, "")
	set.BoolVar(&f.AlertFiringOnly, "alert-firing-only", false, "")
	set.StringVar(&f.NotifyURL, "notify-url", "", "")
	set.StringVar(&f.SlackHookURL, "slack-hook-url", "", "")
	set.StringVar(&f.LockNamespace, "ds-namespace", "kube-system", "")
	set.StringVar(&f.LockName, "ds-name", program, "")
	set.StringVar(&f.LockAnnotation, "lock-annotation", LockAnnotation, "")
	set.DurationVar(&f.LockReleaseDelay, "lock-release-delay", 0, "")

	// Of the rest it matters only whether they are in use.
	set.Bool("annotate-nodes", false, "")
	set.Duration("drain-delay", 0, "")
	set.Duration("lock-ttl", 0, "")
	set.Int("skip-wait-for-delete-timeout", 0, "")
	set.Int("metrics-port", 8080, "")
	set.String("log-format", "text", "")
	set.StringSlice("pre-reboot-node-labels", nil, "")
	set.StringSlice("post-reboot-node-labels", nil, "")
	for _, name := range []string{
		"node-id", "metrics-host", "prefer-no-schedule-taint", "slack-username", "slack-channel",
		"message-template-drain", "message-template-reboot", "message-template-uncordon",
	} {
		set.String(name, "", "")
	}
	return set
}
