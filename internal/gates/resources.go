package gates

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const (
	resourcesTimeout = 10 * time.Second
	maxObjects       = 1000
)

// checkResources returns why the gate is closed, or nil.
func (c *Checker) checkResources(ctx context.Context, cluster client.ObjectKey, gate rebootv1.ResourceGate) error {
	if errs := validateResources(nil, gate); len(errs) > 0 {
		return invalid(errs)
	}
	program, err := compile(gate.Expression)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, resourcesTimeout)
	defer cancel()
	config, httpClient, err := c.connectWorkload(ctx, cluster)
	if err != nil {
		return err
	}
	config = dynamic.ConfigFor(config)
	config.GroupVersion = nil
	server, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return err
	}

	version, _ := parseAPIVersion(gate.APIVersion)
	resource, err := discover(ctx, server, version, strings.TrimSpace(gate.Kind))
	if err != nil {
		return err
	}
	objects, err := list(ctx, server, version, resource, gate)
	if err != nil {
		return err
	}
	return judgeObjects(ctx, program, resource.Kind, objects)
}

// discover asks each time, and takes a kind as kubectl does: in any letter case, or in the plural. A RESTMapper
// would do neither, and would not heed the deadline.
func discover(ctx context.Context, server rest.Interface, version schema.GroupVersion, kind string) (metav1.APIResource, error) {
	prefix := "/apis"
	if version.Group == "" {
		prefix = "/api"
	}
	var served metav1.APIResourceList
	err := server.Get().AbsPath(path.Join(prefix, version.String())).MaxRetries(0).Do(ctx).Into(&served)
	if err != nil && !apierrors.IsNotFound(err) {
		return metav1.APIResource{}, apiFailure(ctx, err)
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
		return !strings.Contains(r.Name, "/") && listed([]string{r.Kind, r.Name}, kind)
	})
	if i < 0 {
		return metav1.APIResource{}, noAnswer(workloadCluster, fmt.Sprintf("it has no kind %s in %s", kind, version))
	}
	return served.APIResources[i], nil
}

func list(ctx context.Context, server rest.Interface, version schema.GroupVersion, resource metav1.APIResource, gate rebootv1.ResourceGate) ([]unstructured.Unstructured, error) {
	options := metav1.ListOptions{Limit: maxObjects + 1}
	if gate.ObjectName != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, gate.ObjectName).String()
	}
	if gate.Selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(gate.Selector)
		if err != nil {
			return nil, err
		}
		options.LabelSelector = selector.String()
	}
	if !resource.Namespaced {
		gate.Namespace = ""
	}
	found, err := dynamic.New(server).Resource(version.WithResource(resource.Name)).Namespace(gate.Namespace).List(ctx, options)
	switch {
	case err != nil:
		return nil, apiFailure(ctx, err)
	case len(found.Items) > maxObjects || found.GetContinue() != "":
		return nil, fmt.Errorf("it selects more than %d objects: narrow it with namespace or selector", maxObjects)
	case len(found.Items) == 0:
		return nil, noAnswer(workloadCluster, "it has no "+resource.Kind+" that the gate selects")
	}
	return found.Items, nil
}

func apiFailure(ctx context.Context, err error) error {
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := int(refused.Status().Code)
		return noAnswer(workloadCluster, fmt.Sprintf("its API server replied HTTP %d %s", code, http.StatusText(code)))
	}
	if ctx.Err() != nil || errors.As(err, new(net.Error)) || errors.As(err, new(*http.MaxBytesError)) {
		return failure(ctx, workloadCluster, err)
	}
	return noAnswer(workloadCluster, "the reply is malformed")
}
