package vm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/pki"
)

// issueCertificate does cert-manager's work, going only by the Certificate and the annotations that were installed.
func (w *world) issueCertificate(ctx context.Context, installed *manifests.Set) {
	management, namespace := w.lab.Management, installed.Deployment.Namespace
	var certificates struct {
		Items []struct {
			Metadata metav1.ObjectMeta
			Spec     struct {
				DNSNames   []string
				SecretName string
			}
		}
	}
	answer, err := management.Clientset.Discovery().RESTClient().Get().
		AbsPath("/apis/cert-manager.io/v1/namespaces", namespace, "certificates").DoRaw(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(answer, &certificates)).To(Succeed())
	Expect(certificates.Items).To(HaveLen(1))
	certificate := certificates.Items[0]

	authority, err := pki.NewAuthority("webhooks")
	Expect(err).NotTo(HaveOccurred())
	pair, err := authority.Server(certificate.Spec.DNSNames...)
	Expect(err).NotTo(HaveOccurred())
	Expect(management.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: certificate.Spec.SecretName},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: pair.Certificate, corev1.TLSPrivateKeyKey: pair.Key},
	})).To(Succeed())

	inject := func(configuration client.Object) {
		Expect(configuration.GetAnnotations()).To(HaveKeyWithValue("cert-manager.io/inject-ca-from", namespace+"/"+certificate.Metadata.Name))
		Expect(management.Client.Update(ctx, configuration)).To(Succeed())
	}
	for _, configuration := range installed.Mutating {
		for i := range configuration.Webhooks {
			configuration.Webhooks[i].ClientConfig.CABundle = authority.PEM
		}
		inject(configuration)
	}
	for _, configuration := range installed.Validating {
		for i := range configuration.Webhooks {
			configuration.Webhooks[i].ClientConfig.CABundle = authority.PEM
		}
		inject(configuration)
	}
}

// endpoint does kube-proxy's work: for the cluster IP and port of a Service, it gives those of a Ready pod on the guest.
func (w *world) endpoint(ctx context.Context, address string) (string, error) {
	management := w.lab.Management.Client
	var services corev1.ServiceList
	if err := management.List(ctx, &services); err != nil {
		return "", err
	}
	for _, service := range services.Items {
		for _, port := range service.Spec.Ports {
			if hostPort(service.Spec.ClusterIP, port.Port) != address {
				continue
			}
			var pods corev1.PodList
			if err := management.List(ctx, &pods, onGuest, client.InNamespace(service.Namespace), client.MatchingLabels(service.Spec.Selector)); err != nil {
				return "", err
			}
			for _, pod := range pods.Items {
				ports := pod.Spec.Containers[0].Ports
				target := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == port.TargetPort.StrVal })
				if ready, _ := beReady().Match(pod); ready && target >= 0 {
					return hostPort(pod.Status.PodIP, ports[target].ContainerPort), nil
				}
			}
		}
	}
	return "", fmt.Errorf("no Ready pod on the guest serves %s", address)
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
