package manifest_test

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// enum is a field with choices, and the YAML of an object in which only that field is set, to a wrong value.
type enum struct {
	path, wrong string
	choices     []string
}

func enumsOf(schema apiextensionsv1.JSONSchemaProps) (found []enum) {
	if len(schema.Enum) > 0 {
		leaf := enum{wrong: "wrong"}
		for _, choice := range schema.Enum {
			leaf.choices = append(leaf.choices, string(choice.Raw))
		}
		return []enum{leaf}
	}
	if schema.Items != nil {
		for _, e := range enumsOf(*schema.Items.Schema) {
			found = append(found, enum{"[0]" + e.path, "[" + e.wrong + "]", e.choices})
		}
	}
	for name, property := range schema.Properties {
		// These are missed before any choice is looked at.
		var required string
		for _, other := range schema.Required {
			if other != name && (other == "type" || other == "machineName") {
				required += ", " + other + ": x"
			}
		}
		for _, e := range enumsOf(property) {
			found = append(found, enum{"." + name + e.path, "{" + name + ": " + e.wrong + required + "}", e.choices})
		}
	}
	return found
}

var _ = DescribeTable("The choices that a file is held to are those of the schema", func(plural string, checked int) {
	text, err := os.ReadFile("../../config/crd/bases/reboot.cluster.x-k8s.io_" + plural + ".yaml")
	Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	Expect(yaml.Unmarshal(text, &crd)).To(Succeed())

	var compared []string
	for _, e := range enumsOf(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]) {
		_, err := read(fmt.Sprintf("apiVersion: reboot.cluster.x-k8s.io/v1alpha1\nkind: %s\nmetadata: {name: x}\nspec: %s\n", crd.Spec.Names.Kind, e.wrong))
		if _, listed, found := strings.Cut(fmt.Sprint(err), "spec"+e.path+` is "wrong": write one of `); found {
			Expect(strings.Fields(strings.Trim(listed, "[]"))).To(ConsistOf(e.choices), e.path)
			compared = append(compared, e.path)
		}
	}
	Expect(compared).To(HaveLen(checked))
},
	Entry(nil, "rebootpolicies", 10),
	Entry(nil, "machinereboots", 3),
	Entry(nil, "rollingreboots", 4),
	Entry(nil, "hostprofiles", 4),
)
