package controllers

import (
	"context"
	"time"
)

const (
	// stepsPerReconcile is more than any reboot takes between two waits.
	stepsPerReconcile = 30
	// stepTimeout bounds the age of the facts that a write rests on.
	stepTimeout = 30 * time.Second
)

// takeSteps repeats a step until it says to wait, and returns until when.
func takeSteps(ctx context.Context, step func(context.Context) (wakeAt time.Time, done bool, err error)) (time.Time, error) {
	for range stepsPerReconcile {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		at, done, err := step(ctx)
		cancel()
		if !lostRace(err) && (done || err != nil) {
			return at, err
		}
	}
	return time.Now().Add(retrySoon), nil
}
