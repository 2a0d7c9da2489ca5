package drain

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// evictingByUID ties each eviction to the pod that was listed. Cluster API evicts by name, which can
// hit a StatefulSet's replacement on another node.
type evictingByUID struct {
	client.Client
}

func (c evictingByUID) SubResource(name string) client.SubResourceClient {
	return evictions{c.Client.SubResource(name)}
}

type evictions struct {
	client.SubResourceClient
}

func (e evictions) Create(ctx context.Context, pod, body client.Object, opts ...client.SubResourceCreateOption) error {
	eviction, ok := body.(*policyv1.Eviction)
	if !ok {
		return fmt.Errorf("a drain creates only evictions, not a %T", body)
	}
	if eviction.DeleteOptions == nil {
		eviction.DeleteOptions = &metav1.DeleteOptions{}
	}
	eviction.DeleteOptions.Preconditions = metav1.NewUIDPreconditions(string(pod.GetUID()))

	err := e.SubResourceClient.Create(ctx, pod, eviction, opts...)
	if err == nil || apierrors.IsNotFound(err) {
		return err
	}
	log.FromContext(ctx).V(2).Info("Eviction failed", "Pod", klog.KObj(pod), "err", err)
	return errors.New(refusal(pod, err))
}

// The API server names the budget only in prose.
var budgetName = regexp.MustCompile(`disruption budget (\S+)`)

// refusal says why an eviction failed, without the parts that differ from try to try or from pod to
// pod: a budget's counts, port numbers, UIDs and the pod's name.
func refusal(pod client.Object, err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		if match := budgetName.FindStringSubmatch(cause.Message); match != nil {
			return fmt.Sprintf("PodDisruptionBudget %s/%s allows no disruption now", pod.GetNamespace(), prose.Text(match[1]))
		}
	}
	var answer apierrors.APIStatus
	switch {
	case !errors.As(err, &answer):
		return "the API server did not answer in time"
	case apierrors.IsConflict(err):
		return "the pod or its disruption budget changed meanwhile"
	default:
		text := strings.TrimPrefix(answer.Status().Message, fmt.Sprintf("pods %q is forbidden: ", pod.GetName()))
		return fmt.Sprintf("the API server answered %d: %s", answer.Status().Code, prose.Text(text))
	}
}
