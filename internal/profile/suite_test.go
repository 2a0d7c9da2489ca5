package profile_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
)

func TestProfile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Profile")
}

const digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

var (
	token    = profile.Source{Kind: profile.Secret, Name: "token"}
	contents = profile.Contents{
		token: {"key": []byte("hunter2"), "empty": nil},
		{Kind: profile.ConfigMap, Name: "settings"}: {"key": {0, 0xff, '\r', '\n'}},
	}
)

func written(name, spec string) *rebootv1.HostProfile {
	GinkgoHelper()
	p := &rebootv1.HostProfile{}
	p.Name = name
	Expect(yaml.UnmarshalStrict([]byte(spec), &p.Spec)).To(Succeed())
	return p
}

func compiled(name, spec string) *profile.Profile {
	GinkgoHelper()
	p, errs := profile.Compile(written(name, spec))
	Expect(errs).To(BeEmpty())
	return p
}

func resolved(name, spec string) *profile.Resolved {
	GinkgoHelper()
	return compiled(name, spec).Resolve(contents)
}

func merged(profiles ...*profile.Resolved) profile.Desired {
	GinkgoHelper()
	desired, cause := profile.Merge(profiles)
	Expect(cause).To(BeZero())
	return desired
}

func desired(spec string) profile.Desired {
	GinkgoHelper()
	return merged(resolved("p", spec))
}

func file(fields string) string    { return "files: [{" + fields + "}]" }
func unit(fields string) string    { return "units: [{" + fields + "}]" }
func config(fields string) string  { return "kubelet: {config: {" + fields + "}}" }
func args(fields string) string    { return "kubelet: {extraArgs: {" + fields + "}}" }
func labels(fields string) string  { return "kubelet: {nodeLabels: {" + fields + "}}" }
func taints(entries string) string { return "kubelet: {taints: [" + entries + "]}" }
