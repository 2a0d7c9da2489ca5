package gates_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/gates"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

// reply stands for an API server whose proxy answers every question alike. It opens no connection.
type reply struct {
	code int
	body string
}

func (r reply) RoundTrip(request *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: r.code, Body: io.NopCloser(strings.NewReader(r.body)), Header: http.Header{}, Request: request}, nil
}

func (r reply) closes(gate rebootv1.PrometheusGate) string {
	gate.Name, gate.Service = "g", &rebootv1.ServiceReference{Namespace: "monitoring", Name: "prometheus", Port: 9090}
	gate.TimeoutSeconds = new(int32(3600))
	policy := &rebootv1.RebootPolicy{Spec: rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{Prometheus: []rebootv1.PrometheusGate{gate}}}}
	through := gates.Checker{Workloads: reachedBy{&rest.Config{Host: "http://127.0.0.1", Transport: r}}}
	return through.Check(ctx, client.ObjectKey{}, policy)
}

func FuzzPrometheusReply(f *testing.F) {
	for _, seed := range []string{
		success, `{"status":"success","data":{"resultType":"vector","result":[{"metric":{"a":"\u001b[2J%s"},"value":[1,"0"]},null]}}`,
		`{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"histogram":[1,{"count":"1","sum":"1","buckets":[[0,"1","2","1"]]}]}]}}`,
		`{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[1,"1"]],"histograms":[[1,null]]}]}}`,
		`{"status":"success","data":{"groups":[{"name":"g","rules":[{"type":"alerting","name":"A\n","health":"ok","alerts":[{"state":"firing"},null]},{"type":"recording"}]}]}}`,
		`{"status":"error","errorType":"bad_data","error":"\u202e"}`, `{"kind":"Status","message":"no endpoints"}`, `{"status":"success","data":null}`,
		"", prosetest.Hostile(5000),
	} {
		f.Add(uint8(0), seed)
	}
	f.Add(uint8(205), success)
	f.Fuzz(func(t *testing.T, above200 uint8, body string) {
		g := NewWithT(t)
		r := reply{code: http.StatusOK + int(above200), body: body}
		for _, gate := range []rebootv1.PrometheusGate{{Query: "up"}, {Alerts: &rebootv1.AlertSelector{}}} {
			closed := r.closes(gate)
			g.Expect(closed).To(prosetest.BeOneLine(2200))
			if r.code >= http.StatusMultipleChoices || !json.Valid([]byte(body)) {
				g.Expect(closed).NotTo(BeEmpty(), "only a good reply opens a gate")
			}
			opensWithLineEnd := reply{r.code, body + "\r\n"}.closes(gate) == ""
			g.Expect(opensWithLineEnd).To(Equal(closed == ""))
		}
	})
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"https://Prometheus.example.invalid:443/a/", "http://[::1]:9090", "http://a:b@c", "http://a/api/v1", "http://a:0", prosetest.Hostile(50)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		address, err := gates.ParseURL(text)
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(128))
			return
		}
		g.Expect(address.User).To(BeNil())
		// A message tells people to put this form into the Secret's annotation.
		g.Expect(gates.ParseURL(" " + address.String() + "\r\n")).To(Equal(address))
	})
}

var _ = It("takes a reply of 16 MiB, and no larger", func() {
	padded := success + strings.Repeat(" ", 16<<20-len(success))
	Expect(reply{http.StatusOK, padded}.closes(rebootv1.PrometheusGate{Query: "up"})).To(BeEmpty())
	Expect(reply{http.StatusOK, padded + " "}.closes(rebootv1.PrometheusGate{Query: "up"})).To(ContainSubstring("larger than 16 MiB"))
})
