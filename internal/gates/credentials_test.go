package gates_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/pki"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
)

type keys = map[string]string

func askWith(url string, data keys, changes ...func(*corev1.Secret)) string {
	GinkgoHelper()
	secret := &corev1.Secret{StringData: data, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, GenerateName: "credentials-", Annotations: keys{rebootv1.PrometheusURLAnnotation: url + "/"},
	}}
	for _, change := range changes {
		change(secret)
	}
	Expect(admin.Create(ctx, secret)).To(Succeed())
	return ask(url, always+", secretRef: {name: "+secret.Name+"}")
}

var _ = Describe("A prometheus gate's credentials", func() {
	It("open a real Prometheus that wants TLS, a client certificate and a password", func() {
		dir := GinkgoT().TempDir()
		authority, err := pki.NewAuthority("monitoring")
		Expect(err).NotTo(HaveOccurred())
		serving, err := authority.Server("127.0.0.1")
		Expect(err).NotTo(HaveOccurred())
		own, err := authority.Client("reboot")
		Expect(err).NotTo(HaveOccurred())
		Expect(serving.Write(dir)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "ca.crt"), authority.PEM, 0o600)).To(Succeed())
		url := "https://" + prometheustest.Start(ctx, prometheus.Spec{Web: fmt.Sprintf(`
basic_auth_users: {reboot: "$2b$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy"}
tls_server_config: {cert_file: %[1]s/tls.crt, key_file: %[1]s/tls.key, client_ca_file: %[1]s/ca.crt, client_auth_type: RequireAndVerifyClientCert}
`, dir)}).Address

		Expect(ask(url, always)).To(closedBy("unknown authority"))
		data := keys{"ca.crt": string(authority.PEM), "username": "reboot\n", "password": "open sesame\r\n"}
		Expect(askWith(url, data)).To(closedBy("unreachable"))
		data["tls.crt"], data["tls.key"] = string(own.Certificate), string(own.Key)
		Expect(askWith(url, data)).To(BeEmpty())
		data["password"] = "hunter2"
		Expect(askWith(url, data)).To(And(closedBy("HTTP 401"), Not(ContainSubstring("hunter2"))))
	})

	// Prometheus checks no tokens itself. A proxy before it does.
	DescribeTable("send a token", func(token string) {
		url := serve(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer hunter2" {
				_, _ = io.WriteString(w, success)
			}
		})
		Expect(askWith(url, keys{"token": token})).To(BeEmpty())
	}, Entry("with a line break", "hunter2\n"), Entry("with its scheme", "bearer hunter2"))

	It("are not shown when a server repeats them", func() {
		url := serve(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"status": "error", "errorType": "bad_data", "error": %q}`, r.Header.Get("Authorization"))
		})
		Expect(askWith(url, keys{"token": "hunter2"})).To(HaveSuffix("Bearer ***"))
		Expect(askWith(url, keys{"username": "a", "password": "hunter2"})).To(HaveSuffix("Basic ***"))
	})

	Describe("are not sent", func() {
		var url string
		token := keys{"token": "hunter2"}
		BeforeEach(func() {
			var requests atomic.Int32
			url = serve(func(http.ResponseWriter, *http.Request) { requests.Add(1) })
			DeferCleanup(func() { Expect(requests.Load()).To(BeZero()) })
		})

		It("after a redirect", func() {
			Expect(askWith(serve(http.RedirectHandler(url, http.StatusTemporaryRedirect).ServeHTTP), token)).To(closedBy("redirects are not followed"))
		})

		DescribeTable("from a Secret", func(change func(*corev1.Secret), cause string) {
			Expect(askWith(url, token, change)).To(closedBy(cause))
		},
			Entry("that is meant for no url", func(s *corev1.Secret) { s.Annotations = nil }, "annotate it with "+rebootv1.PrometheusURLAnnotation),
			Entry("that is meant for another", func(s *corev1.Secret) { s.Annotations[rebootv1.PrometheusURLAnnotation] = plain }, "not meant for this url"),
			Entry("of another namespace", func(s *corev1.Secret) { s.Namespace = metav1.NamespaceDefault }, "does not exist in the policy's namespace"),
			Entry("of Cluster API's", func(s *corev1.Secret) { s.Type = clusterv1.ClusterSecretType }, "Cluster API's own"),
		)

		DescribeTable("if they are unclear", func(data keys, cause string) {
			Expect(askWith(url, data)).To(And(closedBy(cause), Not(ContainSubstring("hunter2"))))
		},
			EntryDescription("%[2]s"),
			Entry(nil, keys{"bearerToken": "hunter2"}, "none of the keys"),
			Entry(nil, keys{"token": "hunter2", "password": "hunter2"}, "one or the other"),
			Entry(nil, keys{"token": "hunter2\nhunter2"}, "more than one line"),
			Entry(nil, keys{"password": "hunter2"}, "give both"),
			Entry(nil, keys{"ca.crt": "hunter2"}, "give PEM"),
			Entry(nil, keys{"tls.key": "hunter2"}, "not a pair"),
		)
	})
})
