package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// defaultOrigin is the origin of a value that nothing sets.
const defaultOrigin = "default"

// Entry is one setting or restriction, in words.
type Entry struct {
	// Name is a field's path below a policy's spec, or an annotation's key.
	Name   string `json:"name"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

// Explain lists each setting with the value that won, and the policy that it came from.
func (s Settings) Explain() []Entry {
	var entries []Entry
	add := func(path, value string) {
		origin := defaultOrigin
		if policy, set := s.Origins[path]; set {
			origin = "RebootPolicy " + policy
		}
		entries = append(entries, Entry{path, value, origin})
	}
	drained := "all pods"
	if s.DrainedPods != nil && !s.DrainedPods.Empty() {
		drained = s.DrainedPods.String()
	}

	s.Detection.explain(add)
	add("method.type", string(s.Method.Type))
	add("method.command", spell(s.Method.Command, "none"))
	add("method.fallback", string(s.Method.Fallback))
	add("method.powerOff", string(s.Method.PowerOff))
	add("drain.skip", strconv.FormatBool(s.SkipDrain))
	add("drain.podSelector", drained)
	add("drain.gracePeriodSeconds", spell(s.GracePeriodSeconds, "each pod's own"))
	add("drain.onTimeout", string(s.OnDrainTimeout))
	add("drain.loadBalancerSeconds", spell(s.LoadBalancerSeconds, inSeconds(DefaultLoadBalancerWait)+" if the cluster has a LoadBalancer Service, else 0"))
	add("drain.autoscalerGraceSeconds", spell(s.AutoscalerGraceSeconds, inSeconds(DefaultAutoscalerGrace)+" if the group is autoscaled, else 0"))
	add("verify.allocatable", strconv.FormatBool(s.Verify.Allocatable))
	add("verify.workloads", strconv.FormatBool(s.Verify.Workloads))
	add("verify.settleSeconds", inSeconds(s.Verify.Settle))
	add("timeouts.drainSeconds", inSeconds(s.DrainTimeout))
	add("timeouts.signalSeconds", inSeconds(s.SignalTimeout))
	add("timeouts.bootSeconds", inSeconds(s.BootTimeout))
	add("timeouts.nodeChecksSeconds", inSeconds(s.Verify.NodeTimeout))
	add("timeouts.clusterChecksSeconds", inSeconds(s.Verify.ClusterTimeout))
	add("hostPod.image", cmp.Or(s.HostPod.Image, "the manager's"))
	add("hostPod.imagePullSecrets", spell(s.HostPod.ImagePullSecrets, "none"))
	add("hostPod.priorityClassName", cmp.Or(s.HostPod.PriorityClassName, DefaultPriorityClass))
	add("hostPod.resources", spell(s.HostPod.Resources, "built in"))
	add("onFailure", string(s.OnFailure))
	add("allowControlPlaneOutage", strconv.FormatBool(s.AllowControlPlaneOutage))
	return entries
}

func (d *Detection) explain(add func(path, value string)) {
	if d == nil {
		add("detection", "off")
		return
	}
	mode, command, uptime := rebootv1.DetectAndReboot, "none", "none"
	if d.DetectOnly {
		mode = rebootv1.DetectOnly
	}
	if c := d.Checks; len(c.Command) > 0 {
		command = spell(rebootv1.DetectionCommand{Args: c.Command, NeededExitCodes: c.NeededExitCodes, NotNeededExitCodes: c.NotNeededExitCodes}, "")
	}
	if d.MaxUptime > 0 {
		uptime = d.MaxUptime.String()
	}
	add("detection.mode", string(mode))
	add("detection.sentinelFiles", spell(d.Checks.Sentinels, "none"))
	add("detection.newerKernel", strconv.FormatBool(d.Checks.NewerKernel))
	add("detection.command", command)
	add("detection.nodeConditions", spell(d.NodeConditions, "none"))
	add("detection.nodeLabels", spell(d.NodeLabels, "none"))
	add("detection.nodeAnnotations", spell(d.NodeAnnotations, "none"))
	add("detection.maxUptime", uptime)
	add("detection.intervalSeconds", inSeconds(d.Interval))
	add("detection.timeoutSeconds", inSeconds(d.Timeout))
	add("detection.settleSeconds", inSeconds(d.Settle))
	add("detection.retrySeconds", inSeconds(d.Retry))
}

// Surroundings are what restricts a Machine beside its own policies.
type Surroundings struct {
	Cluster, Group, Machine, Node Source
	InControlPlane                bool
	// GroupPolicies and ClusterPolicies select any Machine of its group, and of its cluster. Their limits bind all.
	GroupPolicies, ClusterPolicies []*Policy
}

// restrictions collects those that are set.
type restrictions []Entry

func (r *restrictions) add(name, value, origin string) {
	if value != "" {
		*r = append(*r, Entry{name, value, origin})
	}
}

// Restrictions lists what holds all at once, where of a setting only one value wins.
func (r *Rules) Restrictions(around Surroundings) []Entry {
	var found restrictions
	for _, p := range r.Policies {
		found.addPolicy(p, r.now)
	}
	origin := func(p *Policy) string {
		if slices.Contains(r.PolicyNames, p.Name) {
			return "RebootPolicy " + p.Name
		}
		return "RebootPolicy " + p.Name + ", through other Machines"
	}
	for _, p := range around.GroupPolicies {
		found.add("maxUnavailable", spell(p.Spec.MaxUnavailable, ""), origin(p))
		found.add("maxFailures", spell(p.Spec.MaxFailures, ""), origin(p))
	}
	for _, p := range around.ClusterPolicies {
		found.add("maxUnavailablePerCluster", spell(p.Spec.MaxUnavailablePerCluster, ""), origin(p))
	}
	for _, s := range []Source{around.Cluster, around.Group, around.Machine} {
		found.addAnnotations(s, rebootv1.HoldAnnotation, rebootv1.WindowAnnotation, rebootv1.RequestedAtAnnotation, rebootv1.FailuresAcknowledgedAtAnnotation)
	}
	found.addAnnotations(around.Node, rebootv1.HoldAnnotation)
	if around.InControlPlane {
		found.add("maxUnavailable", "1 at most, in a control plane", defaultOrigin)
	} else {
		found.addAnnotations(around.Group, rebootv1.MaxUnavailableAnnotation)
	}
	found.addDefault("any time", "windows", rebootv1.WindowAnnotation)
	found.addDefault("that of the MachineDeployment's rollout strategy, or else 1", "maxUnavailable", rebootv1.MaxUnavailableAnnotation)
	found.addDefault("one group at a time", "maxUnavailablePerCluster")
	return found
}

func (r *restrictions) addPolicy(p *Policy, now time.Time) {
	origin := "RebootPolicy " + p.Name
	r.add("paused", spell(p.Spec.Paused, ""), origin)
	r.add("windows", spell(p.Spec.Windows, ""), origin)
	for _, freeze := range p.Spec.Freezes {
		if freeze.Until.After(now) {
			r.add("freezes", prose.Because(prose.Time(freeze.From.Time)+" to "+prose.Time(freeze.Until.Time), freeze.Reason), origin)
		}
	}
	r.add("oneDomainAtATime", spell(p.Spec.OneDomainAtATime, ""), origin)
	r.add("rollouts", string(p.Spec.Rollouts), origin)
	if gates := p.Spec.Gates; gates != nil {
		r.add("gates.scope", string(gates.Scope), origin)
		r.add("gates.unhealthyNodeConditions", spell(gates.UnhealthyNodeConditions, ""), origin)
		r.add("gates.unhealthyMachineConditions", spell(gates.UnhealthyMachineConditions, ""), origin)
		r.add("gates.pods", spell(gates.Pods, ""), origin)
		for _, gate := range gates.Prometheus {
			r.add("gates.prometheus", gate.Name, origin)
		}
		for _, gate := range gates.Resources {
			r.add("gates.resources", gate.Name, origin)
		}
	}
	for _, stage := range stages {
		for _, hook := range hooksOf(p.RebootPolicy, stage) {
			r.add("hooks."+string(stage), hook.Name, origin)
		}
	}
	r.add("verify.nodeConditions", spell(verify(p).NodeConditions, ""), origin)
}

func (r *restrictions) addAnnotations(s Source, keys ...string) {
	for _, key := range keys {
		if value, set := s.Annotations[key]; set {
			r.add(key, cmp.Or(prose.Text(value), `""`), s.Name)
		}
	}
}

// addDefault goes under the first name, if there is no entry of any.
func (r *restrictions) addDefault(value string, names ...string) {
	if !slices.ContainsFunc(*r, func(e Entry) bool { return slices.Contains(names, e.Name) }) {
		r.add(names[0], value, defaultOrigin)
	}
}

// spell writes a field as it could stand in a policy, or gives unset for its zero value.
func spell[T any](value T, unset string) string {
	if reflect.ValueOf(value).IsZero() {
		return unset
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(encoded)
}

func inSeconds(d time.Duration) string {
	return strconv.Itoa(int(d.Seconds()))
}
