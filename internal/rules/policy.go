// Package rules works out what applies to a Machine, from the policies that select it and the
// annotations on it and above it.
package rules

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/budget"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// Policy is a RebootPolicy with its text parsed.
type Policy struct {
	*rebootv1.RebootPolicy
	// Errors is what could not be parsed. The Machines of such a policy wait.
	Errors field.ErrorList
	// Limit and ClusterLimit are nil if the policy gives none.
	Limit, ClusterLimit *budget.Limit
	PodGates            []PodGate
	// Schedule is nil if the policy allows any time.
	Schedule window.Schedule
	// MaxUptime is zero if the policy gives none.
	MaxUptime time.Duration

	clusters, machines labels.Selector
	sentinels          []string
	drainedPods        *labels.Selector
}

// Compile parses a policy. The result is usable even with errors: a selector that cannot be read selects
// everything, so that a broken policy stops reboots instead of letting them go.
func Compile(source *rebootv1.RebootPolicy) (*Policy, field.ErrorList) {
	p := &Policy{RebootPolicy: source}
	spec := field.NewPath("spec")
	p.clusters = p.selector(spec.Child("clusterSelector"), source.Spec.ClusterSelector)
	p.machines = p.selector(spec.Child("machineSelector"), source.Spec.MachineSelector)
	if drain := source.Spec.Drain; drain != nil && drain.PodSelector != nil {
		p.drainedPods = new(p.selector(spec.Child("drain", "podSelector"), drain.PodSelector))
	}
	p.Limit = p.limit(spec.Child("maxUnavailable"), source.Spec.MaxUnavailable)
	p.ClusterLimit = p.limit(spec.Child("maxUnavailablePerCluster"), source.Spec.MaxUnavailablePerCluster)
	p.compilePodGates(spec.Child("gates", "pods"))
	p.checkDomain(spec.Child("oneDomainAtATime", "nodeLabel"))
	p.compileWindows(spec.Child("windows"))
	p.checkFreezes(spec.Child("freezes"))
	p.checkMethod(spec.Child("method"))
	p.compileDetection(spec.Child("detection"))
	return p, p.Errors
}

// Selects reports whether the policy covers a Machine.
func (p *Policy) Selects(cluster *clusterv1.Cluster, machine *clusterv1.Machine) bool {
	return p.SelectsCluster(cluster) && p.machines.Matches(labels.Set(machine.Labels))
}

// SelectsCluster reports whether the policy can cover Machines of a Cluster.
func (p *Policy) SelectsCluster(cluster *clusterv1.Cluster) bool {
	return p.clusters.Matches(labels.Set(cluster.Labels))
}

// Calendar returns the policy's own windows and freezes.
func (p *Policy) Calendar() window.Calendar {
	var calendar window.Calendar
	if p.Schedule != nil {
		calendar.Schedules = []window.Schedule{p.Schedule}
	}
	for _, freeze := range p.Spec.Freezes {
		calendar.Closed = append(calendar.Closed, interval(freeze))
	}
	return calendar
}

func interval(freeze rebootv1.Freeze) window.Interval {
	return window.Interval{Start: freeze.From.UTC(), End: freeze.Until.UTC()}
}

func (p *Policy) selector(path *field.Path, source *metav1.LabelSelector) labels.Selector {
	selector, errs := CompileSelector(path, source)
	p.Errors = append(p.Errors, errs...)
	return selector
}

// CompileSelector parses a selector. One that is absent, or cannot be read, selects everything.
func CompileSelector(path *field.Path, source *metav1.LabelSelector) (labels.Selector, field.ErrorList) {
	if source == nil {
		return labels.Everything(), nil
	}
	selector, err := metav1.LabelSelectorAsSelector(source)
	if err != nil {
		return labels.Everything(), field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	return selector, nil
}

func (p *Policy) limit(path *field.Path, text *intstr.IntOrString) *budget.Limit {
	if text == nil {
		return nil
	}
	limit, err := budget.FromIntOrString(*text)
	if err != nil {
		p.Errors = append(p.Errors, field.Invalid(path, text.String(), err.Error()))
		return nil
	}
	return &limit
}

func (p *Policy) checkDomain(path *field.Path) {
	if domain := p.Spec.OneDomainAtATime; domain != nil && domain.NodeLabel != "" {
		p.Errors = append(p.Errors, metav1validation.ValidateLabelName(domain.NodeLabel, path)...)
	}
}

func (p *Policy) compileWindows(path *field.Path) {
	if p.Spec.Windows != nil && len(p.Spec.Windows) == 0 {
		p.Errors = append(p.Errors, field.Required(path, "must not be empty: leave it out to allow any time, or set paused to allow none"))
	}
	for i, text := range p.Spec.Windows {
		schedule, err := window.ParseSchedule(text)
		if err != nil {
			p.Errors = append(p.Errors, field.Invalid(path.Index(i), text, err.Error()))
		}
		p.Schedule = append(p.Schedule, schedule...)
	}
}

func (p *Policy) checkFreezes(path *field.Path) {
	for i, freeze := range p.Spec.Freezes {
		if freeze.From.IsZero() {
			p.Errors = append(p.Errors, field.Required(path.Index(i).Child("from"), "give the time at which the freeze begins"))
		} else if !freeze.Until.After(freeze.From.Time) {
			p.Errors = append(p.Errors, field.Invalid(path.Index(i).Child("until"), freeze.Until, "must be later than from"))
		}
	}
}
