package hostpod_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

// FuzzStatus gives a pod's status any text, as a node can.
func FuzzStatus(f *testing.F) {
	for _, seed := range []string{
		`{"outcome":"Busy","message":"dpkg \u001b[2J"}`, `{"bootID":"a\n","need":"Yes","message":"m","busy":"\u009b","stamp":"s","ageSeconds":-1}`,
		`{"profileOutcome":"Probed","checksum":"c","drift":["file:/a"]}`, `{"outcome":"Other"}`, "exec format error", prosetest.Hostile(5000),
	} {
		f.Add("Error", seed)
	}
	f.Add(prosetest.Hostile(5000), "")
	f.Fuzz(func(t *testing.T, reason, message string) {
		g := NewWithT(t)
		short := prosetest.BeOneLine(303)
		for _, pod := range []*corev1.Pod{ended(1, reason, message), waiting(reason, message), failed(reason, message)} {
			pod.Status.InitContainerStatuses = pod.Status.ContainerStatuses
			profileTrouble, _ := hostpod.ProfileTrouble(pod)
			report, reported := hostpod.ProbeReport(pod)
			g.Expect([]string{hostpod.Trouble(pod), hostpod.ProbeTrouble(pod), profileTrouble, report.BootID, report.Busy, report.Stamp}).To(HaveEach(short))
			if reported {
				again, _ := helper.DecodeReport(report.Encode())
				g.Expect(again.Need).To(Equal(report.Need))
			}
			delivery := hostpod.Delivery(pod)
			g.Expect([]string{delivery.Trouble, delivery.Declined}).To(HaveEach(prosetest.BeOneLine(2100)))
			if update, given := hostpod.ProfileReport(pod); given {
				again, _ := hostspec.Decode(update.Encode())
				g.Expect(again.Outcome).To(Equal(update.Outcome))
				g.Expect(len(strings.Join(update.Drift, ""))).To(BeNumerically("<=", 3*4096))
			}
		}
	})
}

var _ = It("takes a termination message of 4096 bytes, and none that a kubelet could not have written", func() {
	padded := func(bytes int) *corev1.Pod {
		return ended(0, "", fmt.Sprintf("%*s", bytes, `{"outcome":"Busy","need":"No","profileOutcome":"Probed"}`))
	}
	for bytes, taken := range map[int]bool{4096: true, 4097: false} {
		_, word := hostpod.Word(padded(bytes))
		_, probe := hostpod.ProbeReport(padded(bytes))
		_, update := hostpod.ProfileReport(padded(bytes))
		Expect([]bool{word, probe, update}).To(HaveEach(taken))
	}
})
