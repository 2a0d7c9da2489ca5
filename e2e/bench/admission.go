package main

import (
	"runtime/debug"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/estate"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
)

func (b *bench) measureAdmission() error {
	defer debug.FreeOSMemory()
	b.say("Timing admission over %d and %d Machines", b.admitted, 10*b.admitted)
	usual, err := estate.Time(b.admitted, 101)
	if err != nil {
		return err
	}
	b.report.Add(figures.Admission, figures.Milliseconds(usual.Median))
	b.report.Note(figures.Milliseconds(usual.Mean), "admission: mean with the collector's work, ms")
	tenfold, err := estate.Time(10*b.admitted, 7)
	if err != nil {
		return err
	}
	b.report.Add(figures.AdmissionGrowth, float64(tenfold.Median)/float64(usual.Median))
	return nil
}
