package profile_test

import (
	"encoding/json"
	"errors"
	"path"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

// FuzzSpec takes a spec as JSON, and so reaches the kubelet's settings and flags, taints, paths, modes, owners and units.
func FuzzSpec(f *testing.F) {
	for _, seed := range []string{
		`{"kubelet":{"config":{"maxPods":200,"evictionHard":{"a":"5%"},"syncFrequency":"90s","tlsCipherSuites":["a"]},"extraArgs":{"--V_":"2"}}}`,
		`{"kubelet":{"taints":["gpu=true:NoSchedule",{"key":"a","effect":"no execute"}],"nodeLabels":{"example.org/a":"b"}}}`,
		`{"files":[{"path":"/etc/a","content":"a","mode":"0o600","owner":"1:adm"}],"units":[{"name":"a@b.service","restartOn":["/etc/a"],"enabled":true}]}`,
		`{"files":[{"path":"/a","contentFrom":{"secret":{"name":"token","key":"key"}},"action":"Restart"}],"units":[{"name":"a@.service","dropIns":[{"name":"a.conf"}]}]}`,
		`{"kubelet":{"config":[],"taints":[null,1,"\u001b"]},"files":[{"path":"/a/../\n"}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		g := NewWithT(t)
		source := &rebootv1.HostProfile{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
		if json.Unmarshal([]byte(spec), &source.Spec) != nil {
			return
		}
		p, _ := profile.Compile(source)
		r := p.Resolve(contents)
		g.Expect(r.Problem).To(prosetest.BeOneLine(2100))
		if r.Problem != "" {
			return
		}
		desired, cause := profile.Merge([]*profile.Resolved{r})
		g.Expect(cause).To(BeZero())
		g.Expect(json.Marshal(desired.Bundle)).Error().NotTo(HaveOccurred())
		g.Expect(desired.Bundle.KubeletArgs).NotTo(ContainElement(Not(prosetest.BeOneLine(5000))))
		for _, file := range desired.Bundle.Files {
			g.Expect(file.Path).To(And(HavePrefix("/"), Equal(path.Clean(file.Path))))
			g.Expect(layout.ReservedPath(file.Path)).To(BeEmpty())
		}

		// The API server spells it anew, and that must update no host.
		stored := &rebootv1.HostProfile{}
		encoded, err := json.Marshal(source)
		g.Expect(errors.Join(err, json.Unmarshal(encoded, stored))).To(Succeed())
		again, _ := profile.Compile(stored)
		g.Expect(again.Resolve(contents).Revision).To(Equal(r.Revision))
	})
}
