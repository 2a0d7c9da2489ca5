package controllers

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("The Node of a Machine that is not linked to one", func() {
	node := func(name, providerID string) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
	}
	nodes := []corev1.Node{node("old", "test://renamed"), node("bare", ""), node("only", "test://one"), node("new", "test://renamed")}

	It("is the one with its provider ID", func() {
		Expect(nodeWithID(nodes, "test://one")).To(Equal("only"))
	})

	It("is none if no Node has that, or the Machine has none", func() {
		Expect(nodeWithID(nodes, "test://gone")).To(BeEmpty())
		Expect(nodeWithID(nodes, "")).To(BeEmpty())
	})

	It("is not guessed among two", func() {
		Expect(nodeWithID(nodes, "test://renamed")).Error().To(MatchError(ContainSubstring("the Nodes new and old have the same provider ID")))
	})
})
