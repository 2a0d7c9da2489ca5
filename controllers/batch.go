package controllers

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// writesPerPass makes a long job yield, so that it goes on with fresh facts and urgent work first.
const writesPerPass = 25

// batch runs the writes of one pass. One that fails does not stop the rest, which are for other objects.
type batch struct {
	writes int
	again  time.Time
	err    error
}

func (b *batch) do(write func() error) {
	if b.writes >= writesPerPass {
		b.comeBack(time.Now())
		return
	}
	err := write()
	// Real failures do not count, or a few objects that always fail would starve those behind them.
	if err == nil || lostRace(err) {
		b.writes++
	}
	if err != nil && (b.err == nil || lostRace(b.err)) {
		b.err = err
	}
}

// comeBack asks for another pass no later than a time, unless that is zero.
func (b *batch) comeBack(at time.Time) {
	b.again = rules.Earliest(b.again, at)
}

// held reports whether an object's status is to wait a moment for what comes next, and asks to come back then.
func (b *batch) held(holds *pace.Holds[types.UID], object client.Object) bool {
	until := holds.Until(object.GetUID(), time.Now())
	b.comeBack(until)
	return !until.IsZero()
}
