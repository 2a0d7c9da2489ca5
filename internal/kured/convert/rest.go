package convert

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify/scheme"
)

const (
	fixedMessages = "the messages are fixed"
	inReceiver    = "the receiver's URL decides that"
	noLock        = "a slot is the label " + rebootv1.InProgressLabel + " on the Machine; while kured runs, its lock is still read from there"
	noNodeMarks   = "the Machine's conditions and its label " + rebootv1.InProgressLabel + " show a reboot, and hooks can mark the Node"
	managerFlag   = "that is a flag of the manager"
)

// withoutEqual says, for each flag that a policy has no field for, what there is in its place.
var withoutEqual = map[string]string{
	"drain-delay":                  "the drain follows the cordon at once, unless a preDrain hook holds it",
	"skip-wait-for-delete-timeout": "a pod that does not end is waited for until timeouts.drainSeconds",
	"lock-ttl":                     "time alone never frees a slot, so a node that does not return stops the rest; see onFailure",
	"prefer-no-schedule-taint":     "only a RollingReboot taints the nodes that have yet to reboot",
	"annotate-nodes":               noNodeMarks,
	"pre-reboot-node-labels":       noNodeMarks,
	"post-reboot-node-labels":      noNodeMarks,
	"ds-namespace":                 noLock,
	"ds-name":                      noLock,
	"lock-annotation":              noLock,
	"message-template-drain":       fixedMessages,
	"message-template-reboot":      fixedMessages,
	"message-template-uncordon":    fixedMessages,
	"slack-username":               inReceiver,
	"slack-channel":                inReceiver,
	"metrics-host":                 managerFlag,
	"metrics-port":                 managerFlag,
	"log-format":                   managerFlag,
}

func (c *conversion) leftOut() {
	for _, flag := range slices.Sorted(maps.Keys(withoutEqual)) {
		if c.InUse(flag) {
			c.noEqual("--%s: %s", flag, withoutEqual[flag])
		}
	}
	for _, other := range slices.Concat(c.pod.InitContainers, c.pod.Containers) {
		if other.Name != c.container.Name {
			c.noEqual("the container %s: nothing stays on the nodes to do its work", other.Name)
		}
	}
}

// notifications names a Secret, and leaves filling it to a person: a printed policy ends up in Git.
func (c *conversion) notifications() {
	flag, address := "notify-url", strings.Trim(c.NotifyURL, `"' `)
	if address == "" && c.Unknown[flag] == "" {
		flag, address = "slack-hook-url", strings.Trim(c.SlackHookURL, `"' `)
	}
	if address == "" && c.Unknown[flag] == "" {
		return
	}
	if c.Unknown[flag] == "" && flag == "notify-url" && !deliverable(address) {
		c.noEqual("--notify-url: only the services slack, teams and generic can be notified, and webhooks by their https:// URL")
		return
	}
	c.Spec.Notifications = []rebootv1.Notification{{
		SecretRef: corev1.LocalObjectReference{Name: c.Secret}, Events: []rebootv1.NotificationEvent{rebootv1.NotifyStarted, rebootv1.NotifyFinished},
	}}
	c.toDo("--%s: it is a secret, and is not printed; copy it from %s to the key %s of a Secret %s in the policy's namespace; it must be for Slack, Teams or a webhook",
		flag, cmp.Or(c.Unknown[flag], "kured's manifest"), rebootv1.NotificationURLKey, c.Secret)
	c.differs("--%s: there is a message at the start and one at the end, and none between; without events, failures and long waits are sent too", flag)
}

func deliverable(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && scheme.Supported(parsed.Scheme)
}
