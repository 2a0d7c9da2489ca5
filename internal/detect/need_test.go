package detect_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A need", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.touched = start.Add(-time.Hour)
	})

	It("keeps its time while it lasts, also through probes that fail, and goes when it does", func() {
		Expect(w.after(0).Since).To(Equal(start))
		w.broken = true
		Expect(w.after(time.Hour)).To(And(HaveField("Since", start), HaveField("Stands()", true), reboots(false)))
		w.broken = false
		Expect(w.after(time.Hour)).To(And(HaveField("Since", start), reboots(true)))
		w.touched = time.Time{}
		Expect(w.after(time.Hour).Stands()).To(BeFalse())
	})

	It("is noted before it may have a record", func() {
		w.watchLabel("true")
		Expect(w.finding()).To(And(HaveField("Stands()", true), HaveField("Noted", false)))
		Expect(w.after(0).Noted).To(BeTrue())
	})

	It("asks for nothing, and uses up no attempt, under DetectOnly", func() {
		w.policy.Detection.Mode = rebootv1.DetectOnly
		for range detect.MaxAttempts {
			w.reboot()
			Expect(w.after(0)).To(And(is(detect.Needed, "DetectOnly"), reboots(false)))
		}
		w.policy.Detection.Mode = rebootv1.DetectAndReboot
		Expect(w.after(0)).To(reboots(true))
	})

	Describe("in the middle of a package upgrade", func() {
		It("waits for the package manager, and sees soon that it is done", func() {
			w.busy = "dpkg"
			Expect(w.after(3 * time.Hour)).To(And(HaveField("Unquiet", ContainSubstring("dpkg")), reboots(false)))
			w.busy = ""
			Expect(w.after(time.Minute)).To(reboots(true))
		})

		It("waits until the sentinel has been left alone for settleSeconds", func() {
			w.touched = start.Add(-time.Minute)
			Expect(w.after(3 * time.Minute)).To(And(HaveField("QuietAt", start.Add(4*time.Minute)), reboots(false)))
			w.touched = w.now
			Expect(w.after(5*time.Minute - time.Second)).To(reboots(false))
			Expect(w.after(time.Second)).To(reboots(true))
		})

		It("takes a probe's word for that, and not the passing of time", func() {
			w.touched = start
			w.after(0)
			w.now = start.Add(time.Hour)
			Expect(w.finding()).To(reboots(false))
		})

		It("does not wait under settleSeconds 0", func() {
			w.touched, w.policy.Detection.SettleSeconds = start, new(int32(0))
			Expect(w.after(0)).To(reboots(true))
		})

		DescribeTable("waits that long if the host's clock has jumped", func(jump time.Duration) {
			w.touched = time.Time{}
			w.now = w.rest()
			w.touched, w.jump = w.now, jump
			Expect(w.after(5*time.Minute - time.Second)).To(And(HaveField("State", detect.Needed), reboots(false)))
			Expect(w.after(time.Second)).To(reboots(true))
		}, Entry("back", -365*day), Entry("ahead", 365*day))
	})

	Describe("that survives its reboot", func() {
		exhaust := func() {
			for range detect.MaxAttempts {
				Expect(w.after(day)).To(reboots(true))
				w.reboot()
			}
		}

		It("backs off, then twice as long, and then stops", func() {
			for _, pause := range []time.Duration{time.Hour, 2 * time.Hour} {
				Expect(w.after(0)).To(reboots(true))
				w.reboot()
				retry := w.now.Add(pause)
				Expect(w.after(pause - time.Second)).To(And(HaveField("RetryAt", retry), HaveField("Changes", retry), reboots(false)))
				Expect(w.after(time.Second)).To(reboots(true))
			}
			w.reboot()
			Expect(w.after(7 * day)).To(And(HaveField("State", detect.Needed), HaveField("Stopped()", true), HaveField("Attempts", 3)))
		})

		It("stops too if each boot clears the sentinel, and the host then asks again", func() {
			count := 0
			for range 24 * 6 {
				if mayReboot(w.after(10 * time.Minute)) {
					w.reboot()
					count, w.touched = count+1, time.Time{}
				} else if w.touched.IsZero() {
					w.touched = w.now
				}
			}
			Expect(count).To(Equal(detect.MaxAttempts))
		})

		It("has three more tries once acknowledged", func() {
			exhaust()
			w.after(time.Hour)
			w.annotate(rebootv1.FailuresAcknowledgedAtAnnotation, start.Format(time.RFC3339))
			Expect(w.after(0).Stopped()).To(BeTrue())
			w.annotate(rebootv1.FailuresAcknowledgedAtAnnotation, w.now.Format(time.RFC3339))
			exhaust()
			Expect(w.after(day).Stopped()).To(BeTrue())
		})

		It("has three more once it has been gone for four times retrySeconds", func() {
			exhaust()
			w.touched = time.Time{}
			Expect(w.after(4*time.Hour - time.Second).Attempts).To(Equal(detect.MaxAttempts))
			Expect(w.after(time.Second).Attempts).To(BeZero())
			w.touched = w.now
			exhaust()
		})

		It("is not forgiven for a probe that fails, or for findings that are lost", func() {
			exhaust()
			w.broken = true
			w.after(day)
			w.broken = false
			w.annotate(rebootv1.DetectionAnnotation, "{")
			Expect(w.after(day).Stopped()).To(BeTrue())
		})

		It("leaves a damaged past for a person to see", func() {
			w.after(0)
			w.annotate(rebootv1.LastBootAnnotation, "{")
			w.reboot()
			w.after(0)
			Expect(stored.LastBootOf(w.machine)).Error().To(HaveOccurred())
		})
	})

	Describe("whose request was cancelled", func() {
		BeforeEach(func() {
			w.watchLabel("false")
			w.after(0)
		})

		It("is still shown, and asks no more", func() {
			w.cancel()
			w.broken = true
			w.after(time.Hour)
			w.broken = false
			Expect(w.after(day)).To(And(is(detect.Needed, "cancelled"), reboots(false)))
		})

		It("asks again for a new cause, even if the manager's clock has gone back", func() {
			w.cancel()
			w.now = start.Add(-time.Second)
			w.watchLabel("true")
			Expect(w.after(0)).To(reboots(true))
		})

		It("asks again if it goes and returns", func() {
			w.cancel()
			w.touched = time.Time{}
			w.after(time.Hour)
			w.touched = w.now
			Expect(w.after(2 * time.Hour)).To(reboots(true))
		})

		It("does not ask again when one of its causes is out of sight for a while", func() {
			w.watchLabel("true")
			w.after(0)
			w.cancel()
			w.broken = true
			Expect(w.after(time.Hour)).To(reboots(false))
			w.broken = false
			Expect(w.after(time.Hour)).To(reboots(false))
		})
	})
})

var _ = It("Whatever happens to a host, findings are true of it, and pods are cleaned up", func() {
	rebootable := 0
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		w := newWorld(NewWithT(t))
		// touchedInBoot is whether a probe of this boot can have seen a sentinel.
		touchedInBoot := false
		events := []func(){
			func() { w.touched, touchedInBoot = w.now, true },
			func() { w.touched = time.Time{} },
			func() { w.reboot(); touchedInBoot = !w.touched.IsZero() },
			func() { w.broken = !w.broken },
			func() { w.silent = !w.silent },
			func() { w.busy = map[string]string{"": "rpm"}[w.busy] },
			func() { w.policy.Detection.NewerKernel = new(rapid.Bool().Draw(t, "newerKernel")) },
			func() { w.now = w.now.Add(3 * time.Hour) },
			func() { w.step() },
			func() { w.after(time.Duration(rapid.IntRange(0, 20).Draw(t, "minutes")) * time.Minute) },
		}
		for _, event := range rapid.SliceOfN(rapid.IntRange(0, len(events)-1), 10, 30).Draw(t, "events") {
			events[event]()
			before := w.machine.DeepCopy()
			detect.Next(w.subject(), w.pod)
			f := w.finding()
			w.Expect(w.machine.Annotations).To(Equal(before.Annotations), "a cache may share the Machine")
			w.Expect(f.State == detect.Needed && !touchedInBoot).To(BeFalse(), "a need outlived its boot")
			w.Expect(f.State == detect.UpToDate && !w.touched.IsZero() && w.now.Sub(w.touched) > 3*time.Hour).To(BeFalse(), "good news is too old")
		}
		w.broken, w.silent, w.busy = false, false, ""
		f := w.after(6 * time.Hour)
		w.Expect(w.pod).To(BeNil())
		w.Expect(f.State).To(Equal(map[bool]detect.State{true: detect.UpToDate, false: detect.Needed}[w.touched.IsZero()]))
		w.Expect(f).To(reboots(!w.touched.IsZero() && f.Attempts < 3))
		if mayReboot(f) {
			rebootable++
		}
	})
	Expect(rebootable).NotTo(BeZero(), "the cases are too tame")
})
