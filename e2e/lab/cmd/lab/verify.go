package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

func (s *show) verify(ctx context.Context) error {
	say(s.out, "\n== Checking the result")
	violations, err := s.checker.Finish(ctx)
	if err != nil {
		return fmt.Errorf("the promise checker could not see everything: %w", err)
	}
	after, err := s.readRows(ctx)
	if err != nil {
		return err
	}
	problems := []error{rebootedOnce(s.before, after, s.cluster.Events(simnode.Booted))}
	for _, violation := range violations {
		problems = append(problems, fmt.Errorf("broken promise: %s", violation))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	for i, r := range after {
		say(s.out, "%s  boot %s -> %s", r.machine, short(s.before[i].bootID), short(r.bootID))
	}
	say(s.out, "Each of the %d Machines rebooted exactly once, in place, and is back in service.", len(after))
	say(s.out, "The independent checker found no broken promise.")
	return nil
}

// rebootedOnce goes by the machines' own log of boots, which also shows those that no watch caught.
func rebootedOnce(before, after []row, boots []simnode.Event) error {
	if !slices.EqualFunc(before, after, func(a, b row) bool { return a.machine == b.machine }) {
		return errors.New("the Machines are not the same as before: one was replaced")
	}
	var problems []error
	for i, r := range after {
		own := slices.DeleteFunc(slices.Clone(boots), func(e simnode.Event) bool { return e.Node != r.machine })
		switch {
		case len(own) != 1:
			problems = append(problems, fmt.Errorf("%s booted %d times", r.machine, len(own)))
		case r.bootID == before[i].bootID || r.bootID != own[0].BootID:
			problems = append(problems, fmt.Errorf("the Node of %s does not show its new boot ID", r.machine))
		case r.node != nodeReady:
			problems = append(problems, fmt.Errorf("the Node of %s is %s", r.machine, r.node))
		}
	}
	for _, boot := range boots {
		if !slices.ContainsFunc(after, func(r row) bool { return r.machine == boot.Node }) {
			problems = append(problems, fmt.Errorf("%s rebooted unasked", boot.Node))
		}
	}
	return errors.Join(problems...)
}
