package report_test

import (
	"reflect"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

var _ = Describe("SameStatus", func() {
	at := metav1.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC)
	blank := func() *rebootv1.MachineRebootStatus {
		return &rebootv1.MachineRebootStatus{Conditions: make([]metav1.Condition, 1)}
	}
	change := func(field reflect.Value) {
		for _, other := range []any{"other", true, int64(1), at, &at, new(int32(1)), []metav1.Condition{}} {
			if value := reflect.ValueOf(other); value.Kind() == field.Kind() && value.CanConvert(field.Type()) {
				field.Set(value.Convert(field.Type()))
			}
		}
	}

	It("misses no field, not even one that is added later", func() {
		for _, part := range []func(*rebootv1.MachineRebootStatus) reflect.Value{
			func(s *rebootv1.MachineRebootStatus) reflect.Value { return reflect.ValueOf(s).Elem() },
			func(s *rebootv1.MachineRebootStatus) reflect.Value { return reflect.ValueOf(&s.Conditions[0]).Elem() },
		} {
			for field := range part(blank()).Type().Fields() {
				changed := blank()
				change(part(changed).FieldByIndex(field.Index))
				Expect(report.SameStatus(changed, blank())).To(BeFalse(), field.Name)
				Expect(report.SameStatus(changed, changed.DeepCopy())).To(BeTrue(), field.Name)
			}
		}
	})

	It("takes an instant to be the same in any zone", func() {
		elsewhere := metav1.NewTime(at.In(time.FixedZone("", 3600)))
		Expect(report.SameStatus(&rebootv1.MachineRebootStatus{StartedAt: &at}, &rebootv1.MachineRebootStatus{StartedAt: &elsewhere})).To(BeTrue())
	})
})
