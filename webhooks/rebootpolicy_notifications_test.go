package webhooks_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A RebootPolicy's notifications", func() {
	var p *rebootv1.RebootPolicy
	notifying := func(fields string) string { return `{"notifications": [{` + fields + `}]}` }
	BeforeEach(func(ctx SpecContext) {
		p = policy("workers")
		Expect(user.Create(ctx, p)).To(Succeed())
		for name, address := range map[string]string{"chat": "https://example.org/hunter2hunter2", "typo": "htps://example.org/hunter2hunter2"} {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name}, StringData: map[string]string{"url": address}}
			Expect(user.Create(ctx, secret)).To(Succeed())
		}
	})

	It("are accepted", func(ctx SpecContext) {
		Expect(user.Patch(ctx, p, setSpec(notifying(`"secretRef": {"name": "chat"}, "events": ["Blocked"], "blockedAfterSeconds": 60`)))).To(Succeed())
		Expect(warnings).To(BeEmpty())
	})

	DescribeTable("are accepted with a warning if their Secret is of no use", func(ctx SpecContext, secret, cause string) {
		Expect(user.Patch(ctx, p, setSpec(notifying(`"secretRef": {"name": "`+secret+`"}`)))).To(Succeed())
		Expect(warnings).To(ConsistOf(SatisfyAll(HavePrefix("spec.notifications[0].secretRef:"), ContainSubstring(cause), Not(ContainSubstring("hunter2")))))
	}, Entry(nil, "absent", "does not exist"), Entry(nil, "typo", "start it with https://"))

	DescribeTable("are refused, naming the field and the cure", func(ctx SpecContext, fields, path, cure string) {
		Expect(user.Patch(ctx, p, setSpec(notifying(fields)))).To(SatisfyAll(
			MatchError(ContainSubstring(path+":")), MatchError(ContainSubstring(cure)), Not(MatchError(ContainSubstring("hunter2")))))
	},
		EntryDescription("%[1]s"),
		Entry(nil, `"secretRef": {"name": "https://example.org/hunter2"}`, "[0].secretRef.name", "name of a Secret"),
		Entry(nil, `"secretRef": {}`, "[0].secretRef.name", "name of a Secret"),
		Entry(nil, `"secretRef": {"name": "chat"}, "events": []`, "[0].events", "leave it out"),
		Entry(nil, `"secretRef": {"name": "chat"}, "events": ["failed"]`, "[0].events[0]", `"Failed"`),
		Entry(nil, `"secretRef": {"name": "chat"}, "events": ["Failed"], "blockedAfterSeconds": 60`, "[0].blockedAfterSeconds", "add Blocked"),
	)
})
