package convert

import (
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

func (c *conversion) drain() {
	drain := rebootv1.Drain{LoadBalancerSeconds: seconds(c.RebootDelay)}
	if c.RebootDelay > 0 {
		c.differs("--reboot-delay: as drain.loadBalancerSeconds it counts from the cordon, not from the end of the drain")
	}
	if c.DrainGraceSeconds >= 0 {
		drain.GracePeriodSeconds = new(int32(min(max(c.DrainGraceSeconds, 1), math.MaxInt32)))
	}
	if c.DrainGraceSeconds == 0 {
		c.differs("--drain-grace-period: the least is 1 second, not 0")
	}
	if c.DrainPodSelector != "" {
		drain.PodSelector = c.podSelector("--drain-pod-selector", c.DrainPodSelector)
	}
	if c.DrainTimeout > 0 {
		c.Spec.Timeouts = &rebootv1.Timeouts{DrainSeconds: seconds(c.DrainTimeout)}
	} else {
		c.differs("--drain-timeout: kured waits for ever; here a drain is undone after 30 minutes (timeouts.drainSeconds), and tried again later")
	}
	switch {
	case c.Force && c.DrainTimeout > 0:
		drain.OnTimeout = rebootv1.DrainForce
		c.differs("--force-reboot: after the timeout the remaining pods are deleted, and given as long again to go; a drain that fails is tried until then")
	case c.Force:
		c.noEqual("--force-reboot: with no --drain-timeout kured never overrides a PodDisruptionBudget, so neither does the policy; drain.onTimeout: Force would")
	}
	if drain != (rebootv1.Drain{}) {
		c.Spec.Drain = &drain
	}
	if c.LockReleaseDelay > 0 {
		c.Spec.Verify = &rebootv1.Verify{SettleSeconds: seconds(c.LockReleaseDelay)}
	}
}

func (c *conversion) gates() *rebootv1.Gates {
	if c.Spec.Gates == nil {
		c.Spec.Gates = &rebootv1.Gates{}
	}
	return c.Spec.Gates
}

func (c *conversion) blockingPods() {
	const mostGates = 16
	if len(c.BlockingPodSelectors) > mostGates {
		c.refuse("--blocking-pod-selector is given more than the %d times that a policy allows: join some, as in \"app in (a,b)\"", mostGates)
	}
	for _, text := range c.BlockingPodSelectors {
		selector := c.podSelector("--blocking-pod-selector", text)
		if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			c.differs("--blocking-pod-selector: an empty one matches every pod, so that nothing reboots, with kured or with the policy")
		}
		c.gates().Pods = append(c.gates().Pods, rebootv1.PodGate{Selector: *selector})
	}
}

func (c *conversion) podSelector(flag, text string) *metav1.LabelSelector {
	selector, err := Selector(text)
	if err != nil {
		c.refuse("%s %q cannot be used%s: %w", flag, text, quotesHint(text), err)
	}
	return selector
}
