package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
)

const (
	mutatePath   = "/mutate-machinereboot"
	validatePath = "/validate-machinereboot"
)

// timeVerdicts asks, for one waiting Machine after another, to reboot it at once. Each answer must be that the budget
// is used up, which is the last thing to be checked.
func (q *queue) timeVerdicts(ctx context.Context) error {
	r := q.rig
	r.say("Timing %d verdicts", r.samples)
	hooks, err := r.findWebhooks(ctx)
	if err != nil {
		return err
	}
	var direct, whole []time.Duration
	began := time.Now()
	err = r.profiled(ctx, webhook, func() (err error) {
		direct, err = q.timeEach(func(record *rebootv1.MachineReboot) error { return hooks.admit(ctx, record) })
		return err
	})
	if err != nil {
		return err
	}
	r.report.AddTimes(figures.WebhookP99, "webhook", direct)
	requests, err := r.logs.Between(began, time.Now())
	if err != nil {
		return err
	}
	whole, err = q.timeEach(func(record *rebootv1.MachineReboot) error { return r.management.Create(ctx, record, client.DryRunAll) })
	if err != nil {
		return err
	}
	const what = "dry run through the API server"
	r.report.AddTimes(figures.Figure{Name: what + ": p99, ms"}, what, whole)
	return r.trace(webhook, "Verdicts, one after another.", requests, began)
}

// timeEach does not count a first call, which may have to connect.
func (q *queue) timeEach(ask func(*rebootv1.MachineReboot) error) ([]time.Duration, error) {
	var times []time.Duration
	for i := range q.rig.samples + 1 {
		record := &rebootv1.MachineReboot{
			TypeMeta:   metav1.TypeMeta{APIVersion: rebootv1.GroupVersion.String(), Kind: "MachineReboot"},
			ObjectMeta: q.object("question"),
			Spec:       rebootv1.MachineRebootSpec{MachineName: staticName(i * q.static / (q.rig.samples + 1)), Start: rebootv1.StartImmediately},
		}
		began := time.Now()
		answer := ask(record)
		times = append(times, time.Since(began))
		if answer == nil || !strings.Contains(answer.Error(), "("+rebootv1.BudgetExhaustedReason+")") {
			return nil, errors.Join(fmt.Errorf("the verdict on %s is not %s", record.Spec.MachineName, rebootv1.BudgetExhaustedReason), answer)
		}
	}
	return times[1:], nil
}

// webhooks calls the manager's as the API server does.
type webhooks struct {
	client *http.Client
	server string
}

func (r *rig) findWebhooks(ctx context.Context) (webhooks, error) {
	var configurations registrationv1.ValidatingWebhookConfigurationList
	if err := r.management.List(ctx, &configurations); err != nil {
		return webhooks{}, err
	}
	for _, configuration := range configurations.Items {
		for _, hook := range configuration.Webhooks {
			if server, found := strings.CutSuffix(*hook.ClientConfig.URL, validatePath); found {
				web, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: hook.ClientConfig.CABundle}})
				return webhooks{client: web, server: server}, err
			}
		}
	}
	return webhooks{}, errors.New("no webhook is registered at " + validatePath)
}

// admit has a record filled in and then judged. A refusal is an error.
func (w webhooks) admit(ctx context.Context, record *rebootv1.MachineReboot) error {
	object, err := json.Marshal(record)
	if err != nil {
		return err
	}
	changes, err := w.review(ctx, mutatePath, record, object)
	if err != nil {
		return err
	}
	patch, err := jsonpatch.DecodePatch(changes)
	if err != nil {
		return err
	}
	if object, err = patch.Apply(object); err != nil {
		return err
	}
	_, err = w.review(ctx, validatePath, record, object)
	return err
}

func (w webhooks) review(ctx context.Context, path string, record *rebootv1.MachineReboot, object []byte) (patch []byte, err error) {
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: uuid.NewUUID(), Operation: admissionv1.Create, Namespace: record.Namespace, Name: record.Name, Object: runtime.RawExtension{Raw: object},
			Kind:     metav1.GroupVersionKind(record.GroupVersionKind()),
			Resource: metav1.GroupVersionResource(rebootv1.GroupVersion.WithResource("machinereboots")),
			UserInfo: authenticationv1.UserInfo{Username: "operator"},
		},
	}
	body, err := json.Marshal(review)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", runtime.ContentTypeJSON)
	if body, err = fetch(w.client, request); err != nil {
		return nil, err
	}
	review.Response = &admissionv1.AdmissionResponse{Result: &metav1.Status{}}
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	if !review.Response.Allowed {
		return nil, errors.New(review.Response.Result.Message)
	}
	return review.Response.Patch, nil
}
