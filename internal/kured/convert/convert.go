// Package convert turns a kured DaemonSet into a RebootPolicy's spec, and says where the two differ.
package convert

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Options are what the DaemonSet does not say.
type Options struct {
	Sources kured.Sources
	// Secret names the one that is to hold the URL for notifications.
	Secret string
	// MachinesChosen means that the caller selects the Machines, so that kured's choice of Nodes is not carried over.
	MachinesChosen bool
	// Now begins the year in which changes of the clock are compared.
	Now time.Time
}

// Result is a policy that allows no more than kured did, apart from what its notes say.
type Result struct {
	Spec rebootv1.RebootPolicySpec
	// NoEqual lists what is left out, Differs what is carried over and behaves otherwise, and ToDo what is left to a person.
	NoEqual, Differs, ToDo []string
	// ClockChanges are the periods, among Differs, in which daylight saving opens only one of the two windows.
	ClockChanges []Mismatch
}

// conversion is a Result in the making.
type conversion struct {
	Result
	Options
	*kured.Settings
	pod       *corev1.PodSpec
	container *corev1.Container
	namespace string
	faults    []error
}

// DaemonSet converts one in which kured.Container finds kured. No note or error repeats a URL for notifications.
func DaemonSet(ds *appsv1.DaemonSet, options Options) (Result, error) {
	container := kured.Container(ds)
	c := &conversion{Options: options, Settings: kured.Read(ds, container, options.Sources), pod: &ds.Spec.Template.Spec, container: container, namespace: ds.Namespace}
	c.faults, c.Differs = c.Faults, c.Surprises
	c.checkUnknown()
	c.checkStrange()
	if len(c.faults) > 0 {
		return Result{}, errors.Join(c.faults...)
	}
	for _, part := range []func(){c.window, c.budget, c.machines, c.detection, c.method, c.drain, c.blockingPods, c.alerts, c.notifications, c.leftOut} {
		part()
	}
	if _, problems := rules.Compile(&rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Name: ds.Name}, Spec: c.Spec}); len(c.faults) == 0 && len(problems) > 0 {
		c.refuse("the policy would not be valid: %w", problems.ToAggregate())
	}
	if len(c.faults) > 0 {
		return Result{}, errors.Join(c.faults...)
	}
	return c.Result, nil
}

func (c *conversion) refuse(format string, args ...any) {
	c.faults = append(c.faults, fmt.Errorf(format, args...))
}

func (c *conversion) noEqual(format string, args ...any) {
	c.NoEqual = append(c.NoEqual, fmt.Sprintf(format, args...))
}

func (c *conversion) differs(format string, args ...any) {
	c.Differs = append(c.Differs, fmt.Sprintf(format, args...))
}

func (c *conversion) toDo(format string, args ...any) {
	c.ToDo = append(c.ToDo, fmt.Sprintf(format, args...))
}

// restricts reports whether a policy that went by a flag's default could allow what kured did not.
func restricts(flag string) bool {
	_, dropped := withoutEqual[flag]
	return !dropped && !slices.Contains([]string{"node-id", "notify-url", "slack-hook-url"}, flag)
}

func (c *conversion) checkUnknown() {
	bySource := map[string][]string{}
	for _, flag := range slices.Sorted(maps.Keys(c.Unknown)) {
		if restricts(flag) {
			bySource[c.Unknown[flag]] = append(bySource[c.Unknown[flag]], "--"+flag)
		}
	}
	for _, source := range slices.Sorted(maps.Keys(bySource)) {
		flags := bySource[source]
		if len(flags) > mostFlagsNamed {
			flags = []string{"the window and other restrictions"}
		}
		c.refuse("%s may be set by %s, which is not in the input, so a policy could allow more than kured does: "+
			"add the ConfigMap or Secret with another -f, or write the values out in a copy", strings.Join(flags, ", "), source)
	}
}

const mostFlagsNamed = 6

// checkStrange lets a flag of another release pass, but not a misspelt restriction.
func (c *conversion) checkStrange() {
	for _, given := range c.Strange {
		name := strings.TrimPrefix(strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(given)), "kured")
		flags := slices.DeleteFunc(c.Names(), func(flag string) bool { return !restricts(flag) || !alike(name, strings.ReplaceAll(flag, "-", "")) })
		if len(flags) > 0 {
			c.refuse("kured has no %s, and a policy without it could allow more than was meant: correct it to mean --%s, or remove it", given, flags[0])
		} else {
			c.noEqual("%s: kured 1.23 has no such setting, so it is left out", given)
		}
	}
}

// alike reports whether two words are the same once each has lost at most one letter.
func alike(a, b string) bool {
	without := func(word string, i int) string { return word[:i] + word[min(i+1, len(word)):] }
	for i := range len(a) + 1 {
		for j := range len(b) + 1 {
			if without(a, i) == without(b, j) {
				return true
			}
		}
	}
	return false
}

// budget needs both limits, since kured's is for the whole cluster and any one group may use all of it.
func (c *conversion) budget() {
	const most = 999_999_999
	limit := intstr.FromInt32(int32(min(max(c.Concurrency, 1), most)))
	c.Spec.MaxUnavailable, c.Spec.MaxUnavailablePerCluster = &limit, &limit
	c.differs("--concurrency: Machines that are down or cordoned for any cause count against the limit of %d, "+
		"and a control-plane Machine goes alone, while the others are healthy", limit.IntVal)
}

// seconds rounds up, and is nil for none.
func seconds(d time.Duration) *int32 {
	if d <= 0 {
		return nil
	}
	return new(int32(min(math.Ceil(d.Seconds()), math.MaxInt32)))
}

// quotesHint explains the commonest cause of a value that cannot be read.
func quotesHint(value string) string {
	if strings.ContainsAny(value, `"'`) {
		return " (no shell removes the quotes, so they are part of the value)"
	}
	return ""
}
