package simnode

import (
	"context"
	"encoding/json"
	"path"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func TestSimnode(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Simulated node")
}

var _ = DescribeTable("A profile's pod changes its host only with what its spec grants",
	func(withhold func(*corev1.PodSpec), complaint string) {
		node := &Node{Name: "n", dir: GinkgoT().TempDir(), log: &Log{}, state: state{bootID: newBootID()}}
		sys, err := node.useSystem()
		Expect(err).NotTo(HaveOccurred())
		order := &hostspec.Order{
			ID: "u1", BootID: node.BootID(), Deadline: time.Now().Add(time.Hour), CheckSeconds: 10,
			Bundle: hostspec.Bundle{Checksum: "c1", Files: []hostspec.File{{Path: "/etc/motd", Mode: 0o644, User: "root", Group: "root"}}},
		}
		pod := hostpod.ProfilePod(hostpod.ProfileRequest{Job: stored.ProfileJob{Job: hostspec.Apply, ID: order.ID}, Order: order})
		withhold(&pod.Spec)
		encoded, err := json.Marshal(order)
		Expect(err).NotTo(HaveOccurred())
		dir := GinkgoT().TempDir()
		Expect(writeDirs(dir, map[string]Image{
			"images/" + pod.Spec.Containers[0].Name: {helper.Path: "the helper"},
			"volumes/order":                         {path.Base(layout.OrderFile): string(encoded)},
		})).To(Succeed())

		exits := (&host{node: node, pod: pod}).runContainers(context.Background(), sys, dir)

		Expect(exits).To(ConsistOf(HaveField("Message", ContainSubstring(complaint))))
		_, written := node.ConfigFile("/etc/motd")
		Expect(written).To(Equal(complaint == string(hostspec.Applied)))
	},
	Entry("the product's own", func(*corev1.PodSpec) {}, string(hostspec.Applied)),
	Entry("no host's processes", func(s *corev1.PodSpec) { s.HostPID = false }, "command line"),
	Entry("no host's network", func(s *corev1.PodSpec) { s.HostNetwork = false }, "connection refused"),
	Entry("no privileges", func(s *corev1.PodSpec) { s.Containers[0].SecurityContext.Privileged = nil }, "not permitted"),
	Entry("a read-only host", func(s *corev1.PodSpec) { s.Containers[0].VolumeMounts[0].ReadOnly = true }, "read-only"),
	Entry("no host", func(s *corev1.PodSpec) { s.Containers[0].VolumeMounts = s.Containers[0].VolumeMounts[1:] }, "not mounted"),
)
