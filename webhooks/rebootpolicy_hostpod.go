package webhooks

import (
	"maps"
	"slices"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// validateHostPod catches now what would otherwise show only when a node is about to reboot.
func validateHostPod(path *field.Path, pod *rebootv1.HostPod) field.ErrorList {
	if pod == nil {
		return nil
	}
	var errs field.ErrorList
	if pod.Image != "" {
		errs = validateImage(path.Child("image"), pod.Image)
	}
	for i, secret := range pod.ImagePullSecrets {
		errs = append(errs, validateObjectName(path.Child("imagePullSecrets").Index(i).Child("name"), secret.Name,
			"a Secret in the workload cluster's namespace "+rebootv1.HostNamespace)...)
	}
	if pod.PriorityClassName != "" {
		errs = append(errs, validateObjectName(path.Child("priorityClassName"), pod.PriorityClassName, "a PriorityClass")...)
	}
	if pod.Resources != nil {
		errs = append(errs, validateResources(path.Child("resources"), pod.Resources)...)
	}
	return errs
}

// validateImage uses the kubelet's parser.
func validateImage(path *field.Path, image string) field.ErrorList {
	if _, err := reference.ParseNormalizedNamed(image); err != nil {
		return field.ErrorList{field.Invalid(path, image,
			"is not an image: write it as registry.example.org/team/reboot:v1, in lower case, with no spaces and no https://")}
	}
	return nil
}

func validateObjectName(path *field.Path, value, of string) field.ErrorList {
	if len(validation.IsDNS1123Subdomain(value)) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, "must be the name of "+of+": lower-case letters, digits, '-' and '.'")}
}

func validateResources(path *field.Path, resources *corev1.ResourceRequirements) field.ErrorList {
	errs := slices.Concat(validateAmounts(path.Child("limits"), resources.Limits), validateAmounts(path.Child("requests"), resources.Requests))
	for _, resource := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[resource]
		if limit, limited := resources.Limits[resource]; limited && request.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(path.Child("requests").Key(string(resource)), request.String(),
				"must not be above the limit, "+limit.String()))
		}
	}
	if len(resources.Claims) > 0 {
		errs = append(errs, field.Forbidden(path.Child("claims"), "the pod has no resource claims: give only requests and limits"))
	}
	return errs
}

func validateAmounts(path *field.Path, amounts corev1.ResourceList) field.ErrorList {
	var errs field.ErrorList
	for _, resource := range slices.Sorted(maps.Keys(amounts)) {
		if amount := amounts[resource]; amount.Sign() < 0 {
			errs = append(errs, field.Invalid(path.Key(string(resource)), amount.String(), "must not be negative"))
		}
	}
	return errs
}
