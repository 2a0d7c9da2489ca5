package hostpod

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Delivery reads what a reboot pod shows of its order.
func Delivery(pod *corev1.Pod) *lifecycle.Delivery {
	facts := &lifecycle.Delivery{Order: stored.OrderOf(pod), Trouble: Trouble(pod)}
	facts.Deleting = !pod.DeletionTimestamp.IsZero() && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
	switch word, spoke := Word(pod); {
	case !spoke || word.Outcome == helper.Signalled:
	case word.Outcome == helper.Simulated:
		facts.Simulated = true
	// OtherBoot may be a second run, after the reboot that the first one caused.
	case word.Outcome == helper.OtherBoot || word.Outcome == helper.Unconfirmed:
		facts.Trouble = prose.Because(string(word.Outcome), word.Message)
	default:
		facts.Declined = prose.Because(string(word.Outcome), word.Message)
		facts.Hopeless, facts.Busy = word.Outcome == helper.NotSystemd, word.Outcome == helper.Busy
	}
	return facts
}
