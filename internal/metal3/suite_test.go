package metal3_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

// Specs write hosts as JSON, in Metal3's own spelling and with fields that our type lacks.
const (
	hostSpec = `{"spec":{"online":true,"bmc":{"address":"redfish://bmc.example.invalid"},"consumerRef":
		{"apiVersion":"infrastructure.cluster.x-k8s.io/v1beta1","kind":"Metal3Machine","namespace":%q,"name":"infra"}}}`
	hostStatus = `{"status":{"provisioning":{"state":"provisioned","ID":"1"},"poweredOn":true,"operationalStatus":"OK"}}`
)

var (
	server *apiserver.Server
	admin  client.Client
	hosts  metal3.Hosts

	// Each spec gets a namespace with a Metal3Machine, infra, and its host, rack-1.
	machine *clusterv1.Machine
)

func TestMetal3(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Metal3")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(GinkgoLogr)
	var err error
	server, err = apiserver.StartEnvironment(ctx, &envtest.Environment{CRDs: provider.Metal3CRDs()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	admin = connect()
	hosts = metal3.Hosts{Client: neverReading{admin}, Live: admin}
})

var _ = BeforeEach(func(ctx SpecContext) {
	namespace, err := apiserver.NewNamespace(ctx, admin)
	Expect(err).NotTo(HaveOccurred())
	machine = &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "w1"},
		Spec:       clusterv1.MachineSpec{InfrastructureRef: provider.Reference(provider.Metal3MachineKind, "infra")},
	}
	Expect(admin.Create(ctx, rawInfrastructure())).To(Succeed())
	Expect(admin.Create(ctx, rawHost())).To(Succeed())
	pointAt(ctx, namespace+"/rack-1")
	changeHost(ctx, fmt.Sprintf(hostSpec, namespace))
	changeHost(ctx, hostStatus)
})

// connect returns a client that has yet to discover any kind.
func connect() client.Client {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	Expect(clientgoscheme.AddToScheme(scheme)).To(Succeed())
	Expect(metal3.AddToScheme(scheme)).To(Succeed())
	c, err := client.New(server.Config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}

// neverReading stands for the manager's client, whose reads would start informers.
type neverReading struct{ client.Client }

func (neverReading) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	Fail("a Get went through the cached client")
	return nil
}

func (neverReading) List(context.Context, client.ObjectList, ...client.ListOption) error {
	Fail("a List went through the cached client")
	return nil
}

func raw(kind schema.GroupVersionKind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(machine.Namespace)
	object.SetName(name)
	return object
}

func rawHost() *unstructured.Unstructured           { return raw(provider.HostKind, "rack-1") }
func rawInfrastructure() *unstructured.Unstructured { return raw(provider.Metal3MachineKind, "infra") }

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func annotation(key, value string) string {
	return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

func pointAt(ctx context.Context, host string) {
	GinkgoHelper()
	Expect(admin.Patch(ctx, rawInfrastructure(), merge(annotation("metal3.io/BareMetalHost", host)))).To(Succeed())
}

// changeHost sends a patch to both halves of the host, each of which takes its own part.
func changeHost(ctx context.Context, patch string) {
	GinkgoHelper()
	Expect(admin.Patch(ctx, rawHost(), merge(patch))).To(Succeed())
	Expect(admin.Status().Patch(ctx, rawHost(), merge(patch))).To(Succeed())
}

// wholeHost reads all of the host but what each write changes.
func wholeHost(ctx context.Context) *unstructured.Unstructured {
	GinkgoHelper()
	host := rawHost()
	Expect(admin.Get(ctx, client.ObjectKeyFromObject(host), host)).To(Succeed())
	host.SetResourceVersion("")
	host.SetManagedFields(nil)
	return host
}
