package report_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A condition", func() {
	withCause := func(reason, message string) metav1.Condition {
		conditions := report.Record(&rebootv1.MachineReboot{}, stored.Cause{Reason: reason, Message: message}).Conditions
		Expect(validation.ValidateConditions(conditions, nil)).To(BeEmpty())
		return conditions[0]
	}

	It("keeps a message of 16 KiB, and cuts a longer one", func() {
		message := strings.Repeat("a", 16<<10)
		Expect(withCause("Frozen", message).Message).To(Equal(message))
		Expect(withCause("Frozen", message+"b").Message).To(Equal(message + "..."))
	})

	It("is valid whatever an edited annotation gives as the cause", func() {
		for _, reason := range []string{"", "two words", "1st", strings.Repeat("a", 1025)} {
			c := withCause(reason, prosetest.Hostile(1<<20))
			Expect(c.Reason).To(Equal(rebootv1.ReadyCondition))
			Expect(strings.Split(c.Message, "\n")).To(HaveEach(prosetest.BeOneLine(100)))
		}
	})
})
