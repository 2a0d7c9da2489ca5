package webhooks

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	kjson "sigs.k8s.io/json"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

const templateShape = "see `kubectl explain cronjob.spec.jobTemplate`"

// strictTemplates goes before the decoder, which would drop a misspelt field without a word. The templates have
// no schema, so the API server has not looked at them.
func strictTemplates(next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		if errs := decodeTemplates(request.Object.Raw); len(errs) > 0 {
			return verdictOn(policyKind, request.Name, errs)
		}
		return next.Handle(ctx, request)
	}
}

func decodeTemplates(raw []byte) field.ErrorList {
	var policy struct {
		Spec struct {
			Hooks map[string][]struct {
				Template json.RawMessage `json:"template"`
			} `json:"hooks"`
		} `json:"spec"`
	}
	path := field.NewPath("spec", "hooks")
	if err := json.Unmarshal(raw, &policy); err != nil && len(raw) > 0 {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, prose.Text(err.Error()))}
	}
	var errs field.ErrorList
	for _, stage := range slices.Sorted(maps.Keys(policy.Spec.Hooks)) {
		for i, hook := range policy.Spec.Hooks[stage] {
			faults, err := kjson.UnmarshalStrict(hook.Template, &batchv1.JobTemplateSpec{})
			if err != nil {
				faults = []error{err}
			}
			for _, fault := range faults {
				errs = append(errs, field.Invalid(path.Child(stage).Index(i).Child("template"), field.OmitValueType{},
					prose.Text(fault.Error())+": check spelling, indentation and quotes; "+templateShape))
			}
		}
	}
	return errs
}

// validateHooks catches the common faults now. The workload cluster has the last word on a Job.
func validateHooks(path *field.Path, hooks *rebootv1.Hooks) field.ErrorList {
	stages := rules.ByStage(hooks)
	var errs field.ErrorList
	for _, stage := range slices.Sorted(maps.Keys(stages)) {
		for i := range stages[stage] {
			errs = append(errs, validateHook(path.Child(string(stage)).Index(i), &stages[stage][i])...)
		}
	}
	return errs
}

func validateHook(path *field.Path, hook *rebootv1.Hook) field.ErrorList {
	meta, job := path.Child("template", "metadata"), path.Child("template", "spec")
	pod := &hook.Template.Spec.Template
	errs := slices.Concat(
		metav1validation.ValidateLabels(hook.Template.Labels, meta.Child("labels")),
		apivalidation.ValidateAnnotations(hook.Template.Annotations, meta.Child("annotations")),
		metav1validation.ValidateLabels(pod.Labels, job.Child("template", "metadata", "labels")),
		validateHookPod(job.Child("template", "spec"), &pod.Spec))
	if hook.Namespace != "" && len(validation.IsDNS1123Label(hook.Namespace)) > 0 {
		errs = append(errs, field.Invalid(path.Child("namespace"), hook.Namespace, "must be the name of a namespace: lower-case letters, digits and '-'"))
	}
	if namespace := hook.Template.Namespace; namespace != "" && namespace != hook.Namespace {
		errs = append(errs, field.Forbidden(meta.Child("namespace"), "is not read: set "+path.Child("namespace").String()))
	}
	return errs
}

func validateHookPod(path *field.Path, pod *corev1.PodSpec) field.ErrorList {
	var errs field.ErrorList
	if len(pod.Containers) == 0 {
		errs = append(errs, field.Required(path.Child("containers"), "give a container with a name and an image; "+templateShape))
	}
	if !slices.Contains([]corev1.RestartPolicy{"", corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure}, pod.RestartPolicy) {
		errs = append(errs, field.Invalid(path.Child("restartPolicy"), pod.RestartPolicy, "must be Never or OnFailure, or be left out"))
	}
	names := map[string]bool{}
	for i := range pod.InitContainers {
		errs = append(errs, validateContainer(path.Child("initContainers").Index(i), &pod.InitContainers[i], names)...)
	}
	for i := range pod.Containers {
		errs = append(errs, validateContainer(path.Child("containers").Index(i), &pod.Containers[i], names)...)
	}
	return errs
}

func validateContainer(path *field.Path, container *corev1.Container, taken map[string]bool) field.ErrorList {
	errs := validateImage(path.Child("image"), container.Image)
	if taken[container.Name] || len(validation.IsDNS1123Label(container.Name)) > 0 {
		errs = append(errs, field.Invalid(path.Child("name"), container.Name, "give each container a name of its own: lower-case letters, digits and '-'"))
	}
	taken[container.Name] = true
	return errs
}
