package sources_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
)

func TestSources(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Sources")
}

var (
	// cached is as the manager's client, and live counts its calls.
	admin, cached, live client.Client
	calls               atomic.Int64
	down                atomic.Bool
)

type counting struct{ next http.RoundTripper }

func (c counting) RoundTrip(request *http.Request) (*http.Response, error) {
	if calls.Add(1); down.Load() {
		return nil, errors.New("connection lost")
	}
	return c.next.RoundTrip(request)
}

var _ = BeforeSuite(func(ctx SpecContext) {
	ctrl.SetLogger(GinkgoLogr)
	server, err := apiserver.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	informers, err := cache.New(server.Config, cache.Options{ByObject: sources.CacheOptions()})
	Expect(err).NotTo(HaveOccurred())
	running, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- informers.Start(running) }()
	DeferCleanup(func() error {
		stop()
		return <-ended
	})
	Expect(informers.WaitForCacheSync(ctx)).To(BeTrue())

	connect := func(config *rest.Config, options client.Options) client.Client {
		c, err := client.New(config, options)
		Expect(err).NotTo(HaveOccurred())
		return c
	}
	counted := rest.CopyConfig(server.Config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{next} })
	admin, live = connect(server.Config, client.Options{}), connect(counted, client.Options{})
	cached = connect(counted, client.Options{Cache: &client.CacheOptions{Reader: informers}})
})

var _ = Describe("A profile's sources", func() {
	var (
		resolver *sources.Resolver
		p        *rebootv1.HostProfile
		secret   *corev1.Secret
		settings *corev1.ConfigMap
	)
	contents := func(ctx context.Context) ([]string, error) {
		resolved, err := resolver.Resolve(ctx, p)
		if err != nil {
			return nil, err
		}
		if resolved.Problem != "" {
			return []string{resolved.Problem}, nil
		}
		desired, _ := profile.Merge([]*profile.Resolved{resolved})
		var all []string
		for _, file := range desired.Bundle.Files {
			all = append(all, string(file.Content))
		}
		return all, nil
	}
	callsDuring := func(step func()) int64 {
		before := calls.Load()
		step()
		return calls.Load() - before
	}

	BeforeEach(func(ctx SpecContext) {
		namespace, err := apiserver.NewNamespace(ctx, admin)
		Expect(err).NotTo(HaveOccurred())
		named := metav1.ObjectMeta{
			Namespace: namespace, Name: "a", Labels: map[string]string{"team": "x"},
			Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"},
		}
		secret = &corev1.Secret{ObjectMeta: *named.DeepCopy(), Data: map[string][]byte{"k": []byte("hunter2")}}
		settings = &corev1.ConfigMap{ObjectMeta: *named.DeepCopy(), Data: map[string]string{"k": "text\r\n"}, BinaryData: map[string][]byte{"b": {0xff, 0}}}
		p = &rebootv1.HostProfile{ObjectMeta: named, Spec: rebootv1.HostProfileSpec{Files: []rebootv1.HostFile{
			{Path: "/1", ContentFrom: &rebootv1.FileSource{Secret: &rebootv1.KeyReference{Name: "a", Key: "k"}}},
			{Path: "/2", ContentFrom: &rebootv1.FileSource{ConfigMap: &rebootv1.KeyReference{Name: "a", Key: "k"}}},
			{Path: "/3", ContentFrom: &rebootv1.FileSource{ConfigMap: &rebootv1.KeyReference{Name: "a", Key: "b"}}},
		}}}
		resolver = &sources.Resolver{Cached: cached, Live: live}
		Expect(contents(ctx)).To(ConsistOf(ContainSubstring("Secret a does not exist")))
		Expect(admin.Create(ctx, secret)).To(Succeed())
		Expect(admin.Create(ctx, settings)).To(Succeed())
		Eventually(ctx, contents).WithTimeout(time.Minute).Should(Equal([]string{"hunter2", "text\r\n", "\xff\x00"}))
	})

	It("are read again only when they change, or have been forgotten", func(ctx SpecContext) {
		Expect(callsDuring(func() {
			var readers sync.WaitGroup
			for range 8 {
				readers.Go(func() {
					defer GinkgoRecover()
					Expect(contents(ctx)).To(HaveLen(3))
				})
			}
			readers.Wait()
		})).To(BeZero())

		secret.Data["k"] = []byte("new")
		Expect(admin.Update(ctx, secret)).To(Succeed())
		Expect(callsDuring(func() { Eventually(ctx, contents).WithTimeout(time.Minute).Should(ContainElement("new")) })).To(BeEquivalentTo(1))

		resolver.Retain("another", nil)
		resolver.Retain(p.Namespace, []profile.Source{{Kind: profile.Secret, Name: "a"}})
		Expect(callsDuring(func() { Expect(contents(ctx)).To(HaveLen(3)) })).To(BeEquivalentTo(1))

		Expect(admin.Delete(ctx, settings)).To(Succeed())
		Eventually(ctx, contents).WithTimeout(time.Minute).Should(ConsistOf(ContainSubstring("ConfigMap a does not exist")))
	})

	It("give an error, and no old content, if a change cannot be read", func(ctx SpecContext) {
		down.Store(true)
		defer down.Store(false)
		secret.Data["k"] = []byte("new")
		Expect(admin.Update(ctx, secret)).To(Succeed())
		Eventually(func() error {
			_, err := contents(ctx)
			return err
		}).Should(MatchError(ContainSubstring("reading Secret a for HostProfile a")))
	})

	It("leave nothing in the cache but their names and versions", func(ctx SpecContext) {
		for _, kind := range sources.Kinds() {
			held := sources.Metadata(kind)
			Expect(cached.Get(ctx, client.ObjectKeyFromObject(secret), held)).To(Succeed())
			Expect(held.ObjectMeta).To(Equal(metav1.ObjectMeta{Namespace: p.Namespace, Name: "a", UID: held.UID, ResourceVersion: held.ResourceVersion}))
		}
	})

	It("are labelled for a move while they are used, and keep the labels that others gave them", func(ctx SpecContext) {
		settings.Labels[sources.MoveLabel] = ""
		Expect(admin.Update(ctx, settings)).To(Succeed())
		unused := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: "unused"}}
		Expect(admin.Create(ctx, unused)).To(Succeed())

		settle := func(used []profile.Source, labels ...map[string]string) {
			GinkgoHelper()
			Eventually(func(g Gomega) {
				g.Expect(callsDuring(func() { g.Expect(sources.Label(ctx, cached, p.Namespace, used)).To(Succeed()) })).To(BeZero())
				for i, object := range []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}} {
					g.Expect(admin.Get(ctx, client.ObjectKeyFromObject(secret), object)).To(Succeed())
					g.Expect(object.GetLabels()).To(Equal(labels[i]))
					g.Expect(object.GetAnnotations()).To(HaveLen(1))
				}
			}).Should(Succeed())
		}
		settle(sources.UsedBy(*p), map[string]string{"team": "x", sources.MoveLabel: rebootv1.ShieldValue}, settings.Labels)
		Expect(admin.Get(ctx, client.ObjectKeyFromObject(unused), unused)).To(Succeed())
		Expect(unused.Labels).To(BeEmpty())
		settle(nil, secret.Labels, settings.Labels)
	})
})
