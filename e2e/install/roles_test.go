package install_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// person has one of the shipped roles in the Cluster's namespace, and no other right.
type person struct {
	client.Client
	site *site
	name string
}

func (s *site) person(role string) person {
	GinkgoHelper()
	Expect(s.management.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: s.named(role),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: namespace + "-" + role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
	})).To(Succeed())
	p := person{Client: must(s.lab.Management.As(role)).Client, site: s, name: role}
	Eventually(func() error { return p.List(ctx, &rebootv1.RebootPolicyList{}, client.InNamespace(s.Namespace)) }).Should(Succeed())
	return p
}

func (p person) run(args ...string) (string, error) {
	return p.site.reboot(append(args, "--as", p.name)...)
}

func (p person) can(args ...string) {
	GinkgoHelper()
	must(p.run(args...))
}

func (p person) cannot(because string, args ...string) {
	GinkgoHelper()
	Expect(p.run(args...)).Error().To(MatchError(ContainSubstring(because)), "%s: %v", p.name, args)
}

// tryRoles reboots nothing: the Cluster is held while requests exist.
func (s *site) tryRoles(policy *rebootv1.RebootPolicy) {
	viewer, operator, admin := s.person("viewer"), s.person("operator"), s.person("admin")
	machine, cluster := s.machines[0], "cluster/"+s.Name

	By("looking, as each of them")
	for _, p := range []person{viewer, operator, admin} {
		Expect(p.run("status")).To(ContainSubstring(s.Name))
		Expect(p.run("why", machine)).To(ContainSubstring(machine))
		Expect(p.run("history")).To(ContainSubstring(machine))
		p.can("plan")
		Expect(p.List(ctx, &corev1.SecretList{}, client.InNamespace(s.Namespace))).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	}
	viewer.cannot("cannot create", "request", machine)
	viewer.cannot("cannot patch", "hold", machine, "--reason", "looking")

	By("asking, holding, pausing and cancelling, as the operator")
	operator.can("hold", cluster, "md/"+md, machine, "--reason", "trying")
	operator.can("request", machine)
	operator.can("request", "md/"+md)
	viewer.cannot("cannot patch", "cancel", machine)
	operator.can("pause", "md/"+md)
	operator.can("resume", "md/"+md)
	operator.can("cancel", "md/"+md, machine)
	Eventually(func(g Gomega) {
		var records rebootv1.MachineRebootList
		g.Expect(s.management.List(ctx, &records)).To(Succeed())
		g.Expect(records.Items).To(HaveEach(HaveField("Status.Phase", BeElementOf(rebootv1.PhaseSucceeded, rebootv1.PhaseCancelled))))
	}).Should(Succeed())
	operator.can("release", cluster, "md/"+md, machine)

	By("overriding, replacing and writing policies, as the admin alone")
	override := []string{"request", machine, "--override", "Window", "--reason", "urgent", "--dry-run=server"}
	replace := []string{"request", "md/" + md, "--replace", "--dry-run=server"}
	operator.cannot(`verb "override"`, override...)
	operator.cannot(`verb "delete"`, replace...)
	admin.can(override...)
	admin.can(replace...)
	writes := func(p person) []error {
		return []error{
			p.Create(ctx, &rebootv1.RebootPolicy{ObjectMeta: s.named("another")}, client.DryRunAll),
			p.Patch(ctx, policy.DeepCopy(), client.MergeFrom(policy), client.DryRunAll),
			p.Delete(ctx, policy.DeepCopy(), client.DryRunAll),
		}
	}
	Expect(append(writes(viewer), writes(operator)...)).To(HaveEach(MatchError(apierrors.IsForbidden, "IsForbidden")))
	Expect(writes(admin)).To(HaveEach(Succeed()))
}
