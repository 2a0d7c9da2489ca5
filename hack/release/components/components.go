// Package components turns the kustomize base into the file that clusterctl installs.
package components

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// variableFlags are the manager's flags that become variables, each with the base's value as its default.
var variableFlags = map[string]string{
	"--host-helper-image":      "CAPI_REBOOT_HOST_HELPER_IMAGE",
	"--diagnostics-address":    "CAPI_REBOOT_DIAGNOSTICS_ADDRESS",
	"--insecure-diagnostics":   "CAPI_REBOOT_INSECURE_DIAGNOSTICS",
	"--v":                      "CAPI_REBOOT_LOG_LEVEL",
	"--logging-format":         "CAPI_REBOOT_LOGGING_FORMAT",
	"--fleet-max-unavailable":  "CAPI_REBOOT_FLEET_MAX_UNAVAILABLE",
	"--fleet-max-failures":     "CAPI_REBOOT_FLEET_MAX_FAILURES",
	"--forbid-prometheus-urls": "CAPI_REBOOT_FORBID_PROMETHEUS_URLS",
	"--forbid-notifications":   "CAPI_REBOOT_FORBID_NOTIFICATIONS",
}

const imageVariable = "CAPI_REBOOT_IMAGE"

// Kustomize builds the kustomization in dir, with namespaces first.
func Kustomize(dir string) (resmap.ResMap, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", dir, err)
	}
	return resources, nil
}

// Render builds the base in dir with clusterctl's variables in it. The image is the default of its variable.
func Render(dir, image string) ([]byte, error) {
	resources, err := Kustomize(dir)
	if err != nil {
		return nil, err
	}
	for _, resource := range resources.Resources() {
		manager, err := resource.Pipe(yaml.Lookup("spec", "template", "spec", "containers", "[name=manager]"))
		if err != nil || manager == nil {
			continue
		}
		if err := addVariables(manager, image); err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
		return resources.AsYaml()
	}
	return nil, fmt.Errorf("%s has no container named manager", dir)
}

func addVariables(manager *yaml.RNode, image string) error {
	imageField, argsField := manager.Field("image"), manager.Field("args")
	if imageField == nil || argsField == nil {
		return fmt.Errorf("the manager needs both an image and args, but has %s", manager.MustString())
	}
	baseImage := imageField.Value.YNode().Value
	imageField.Value.YNode().Value = variable(imageVariable, image)

	missing := maps.Clone(variableFlags)
	for _, arg := range argsField.Value.Content() {
		flag, value, _ := strings.Cut(arg.Value, "=")
		if value == baseImage {
			value = variable(imageVariable, image)
		}
		if name, ok := variableFlags[flag]; ok {
			arg.Value = flag + "=" + variable(name, value)
			delete(missing, flag)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the manager's args must give a default for %s", strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	return nil
}

func variable(name, fallback string) string { return "${" + name + ":=" + fallback + "}" }
