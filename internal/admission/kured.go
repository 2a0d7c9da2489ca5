package admission

import (
	"slices"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// placeKured marks the Machines that hold kured's lock. A lock that cannot be put down to a Machine could be for a
// node of any group, or be a person's way to stop reboots, so it takes every slot.
func (c *cluster) placeKured() {
	var names []string
	for _, holder := range c.Kured.Holders {
		if !holder.Holds(c.now) {
			continue
		}
		c.wake(holder.Expires)
		if i := slices.IndexFunc(c.members, func(m *member) bool { return m.nodeName() == holder.Node }); i >= 0 {
			c.members[i].withKured, names = true, append(names, c.members[i].name)
		} else if !c.kuredTakesAll.Blocks() {
			c.kuredTakesAll = kuredTakesAll(holder.Lock, `is held by "`+prose.Text(holder.Node)+`", which is no Machine's Node`)
			c.kuredTakesAll.Until = holder.Expires
		}
	}
	if len(c.Kured.Unreadable) > 0 {
		c.kuredTakesAll = kuredTakesAll(c.Kured.Unreadable[0], "cannot be read")
	}
	if len(names) > 0 {
		c.kuredHolds = "; kured holds its lock for " + prose.Names(names)
	}
}

func kuredTakesAll(lock kured.Lock, trouble string) Obstacle {
	return exhausted("No slot is free while kured's lock "+trouble+"; to go on, remove kured, or "+lock.String(), "")
}
