package converge_test

import (
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = It("keeps the promises in any order of writes and mishaps, and gets there once they stop", func() {
	actions := []rebootv1.HostAction{rebootv1.HostNone, rebootv1.HostRestart, rebootv1.HostDrain, rebootv1.HostReboot}
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		w := newWorld(NewWithT(t), 2)
		some := func() *host { return w.hosts[rapid.IntRange(0, len(w.hosts)-1).Draw(t, "host")] }
		edit := func() {
			w.set(rapid.SampledFrom([]string{"one", "two", poison}).Draw(t, "content"), rapid.SampledFrom(actions).Draw(t, "action"))
		}
		mishaps := map[string]func(){
			"edit": edit,
			"second profile": func() {
				p := w.profile("labels")
				p.Spec.Kubelet = &rebootv1.HostKubelet{NodeLabels: map[string]string{"tier": rapid.SampledFrom([]string{"a", "b"}).Draw(t, "tier")}}
				p.Spec.Serial = rapid.Bool().Draw(t, "serial")
			},
			"deselect": func() {
				w.profile("base").Spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": some().machine.Name}}
			},
			"retry":          w.retry,
			"request":        func() { w.requestReboot(some()) },
			"outside reboot": func() { some().boot() },
			"hold":           func() { metav1.SetMetaDataAnnotation(&some().machine.ObjectMeta, rebootv1.HoldAnnotation, "") },
			"release":        func() { delete(some().machine.Annotations, rebootv1.HoldAnnotation) },
			"crash":          func() { w.crashAtSend = true },
			"lose a pod":     func() { some().pod = nil },
			"lose a Secret":  func() { w.crashAtSecret = true },
			"cancel": func() {
				if len(w.records) > 0 {
					w.records[len(w.records)-1].Spec.Cancel = true
				}
			},
			"a second":    func() { w.now = w.now.Add(time.Second) },
			"six minutes": func() { w.now = w.now.Add(6 * time.Minute) },
		}
		names := slices.Sorted(maps.Keys(mishaps))
		edit()
		for range rapid.IntRange(1, 12).Draw(t, "rounds") {
			for _, from := range rapid.SliceOfN(rapid.IntRange(0, 12), 3, 25).Draw(t, "writes") {
				if !w.step(from) {
					w.now = w.now.Add(time.Second)
				}
			}
			mishaps[rapid.SampledFrom(names).Draw(t, "mishap")]()
		}

		for _, h := range w.hosts {
			delete(h.machine.Annotations, rebootv1.HoldAnnotation)
		}
		w.crashAtSend = false
		w.set("last", rapid.SampledFrom(actions).Draw(t, "action")).Spec.MachineSelector = nil
		for i := range w.profiles {
			w.profiles[i].Spec.DriftCheckSeconds = new(int32(604800))
		}
		w.pass(25 * time.Hour)
		w.retry()
		w.pass(25 * time.Hour)
		for _, h := range w.hosts {
			w.Expect(h.says()).To(HavePrefix(rebootv1.UpToDateReason))
		}
		w.Expect(w.contents()).To(HaveEach("last"))
		for i := range w.records {
			w.Expect(w.records[i].Phase().Finished()).To(BeTrue(), "%v", w.records[i])
		}
		w.expectNoTrace()
	})
})
