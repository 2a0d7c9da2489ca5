package detect_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Patience", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })

	It("ends for a sentinel that a timer keeps touching", func() {
		for minute := range 90 {
			w.touched = w.now
			if f := w.after(time.Minute); minute < 29 {
				Expect(f).To(reboots(false))
			} else if minute > 31 {
				Expect(f).To(reboots(true))
			}
		}
	})

	It("is whole again for an upgrade that comes days after the need", func() {
		w.touched = w.now
		Expect(w.after(3 * day)).To(reboots(true))
		w.now = w.rest()
		w.touched = w.now
		Expect(w.after(time.Minute)).To(reboots(false))
	})

	It("doubles between probes that fail, up to the interval", func() {
		w.broken = true
		w.after(5 * time.Hour)
		for i, minutes := range []int{5, 10, 20, 40, 60, 60} {
			pause := time.Duration(minutes) * time.Minute
			Expect(w.probes[i+1].Sub(w.probes[i])).To(BeNumerically("~", pause, pause/10))
		}
	})
})
