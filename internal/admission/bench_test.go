package admission_test

import (
	"testing"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/estate"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

func BenchmarkDecide(b *testing.B) {
	const machines = 10_000
	for _, variant := range []struct {
		name  string
		shape estate.Shape
	}{
		{"queued", estate.Shape{Machines: machines}},
		{"idle", estate.Shape{Machines: machines, Idle: true}},
		{"window", estate.Shape{Machines: machines, Closed: true}},
		{"rolling", estate.Shape{Machines: machines, Rolling: true}},
		{"quarter", estate.Shape{Machines: machines, Wide: true}},
		{"domains", estate.Shape{Machines: machines, Wide: true, Domains: true}},
		{"profiles", estate.Shape{Machines: machines, Profiles: true}},
		{"history", estate.Shape{Machines: machines, History: 10}},
		{"group-of-2000", estate.Shape{Machines: 2000, Deployments: 1}},
	} {
		b.Run(variant.name, func(b *testing.B) {
			objects := estate.Build(variant.shape)
			b.ReportAllocs()
			for b.Loop() {
				admission.Decide(objects, estate.Now)
			}
		})
	}
}
