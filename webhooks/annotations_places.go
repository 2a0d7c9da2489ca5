package webhooks

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// annotated is the part of any of Cluster API's kinds, or of a control plane, that can hold
// annotations. The match condition in config/webhook/manifests.yaml lists the same places.
type annotated struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ClusterName string `json:"clusterName"`
		// A MachineDeployment, MachineSet, MachinePool or control plane template has a template.
		Template struct {
			template
			Spec struct {
				MachineTemplate template `json:"machineTemplate"`
			} `json:"spec"`
		} `json:"template"`
		// A control plane has a machineTemplate.
		MachineTemplate template `json:"machineTemplate"`
		// A ClusterClass has these at the top of its spec, and a Cluster in its topology.
		layout
		Topology layout `json:"topology"`
	} `json:"spec"`
}

type template struct {
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
}

type layout struct {
	ControlPlane template `json:"controlPlane"`
	Workers      struct {
		MachineDeployments []workerGroup `json:"machineDeployments"`
		MachinePools       []workerGroup `json:"machinePools"`
	} `json:"workers"`
}

type workerGroup struct {
	template
	Name  string `json:"name"`
	Class string `json:"class"`
}

// reach says which of our annotations have an effect in a place, there or where they are copied to.
type reach int

const (
	reachNone reach = iota
	// reachMachines is all but max-unavailable.
	reachMachines
	// reachGroup is all.
	reachGroup
)

// place is one set of annotations in an object.
type place struct {
	// id finds the same place in another version of the object, even if a list was reordered.
	id          string
	path        *field.Path
	reach       reach
	annotations map[string]string
}

// decodeAnnotated reads an object. With no input it gives one without annotations.
func decodeAnnotated(raw []byte) (*annotated, error) {
	object := &annotated{}
	if len(raw) == 0 {
		return object, nil
	}
	// Some control plane may use one of these field names for something else. The rest is still read.
	var otherShape *json.UnmarshalTypeError
	if err := json.Unmarshal(raw, object); err != nil && !errors.As(err, &otherShape) {
		return nil, err
	}
	return object, nil
}

// places lists the object's own annotations first.
func (o *annotated) places(kind string) []place {
	spec := field.NewPath("spec")
	places := []place{
		{path: field.NewPath("metadata", "annotations"), reach: reachOf(kind), annotations: o.Metadata.Annotations},
		o.Spec.Template.at(spec.Child("template"), reachMachines),
		o.Spec.Template.Spec.MachineTemplate.at(spec.Child("template", "spec", "machineTemplate"), reachMachines),
		o.Spec.MachineTemplate.at(spec.Child("machineTemplate"), reachMachines),
	}
	places = append(places, o.Spec.places(spec)...)
	return append(places, o.Spec.Topology.places(spec.Child("topology"))...)
}

func reachOf(kind string) reach {
	switch {
	case kind == "MachineDeployment" || kind == "MachinePool":
		return reachGroup
	case kind == "MachineSet" || kind == "ClusterClass" || strings.HasSuffix(kind, "Template"):
		return reachNone
	default:
		return reachMachines
	}
}

func (t template) at(path *field.Path, r reach) place {
	return place{id: path.String(), path: path.Child("metadata", "annotations"), reach: r, annotations: t.Metadata.Annotations}
}

func (l layout) places(path *field.Path) []place {
	places := []place{l.ControlPlane.at(path.Child("controlPlane"), reachMachines)}
	places = append(places, groupPlaces(path.Child("workers", "machineDeployments"), l.Workers.MachineDeployments)...)
	return append(places, groupPlaces(path.Child("workers", "machinePools"), l.Workers.MachinePools)...)
}

func groupPlaces(path *field.Path, groups []workerGroup) []place {
	places := make([]place, len(groups))
	for i, group := range groups {
		places[i] = group.at(path.Index(i), reachGroup)
		// A topology's groups have names; a ClusterClass's go by their class.
		places[i].id = path.Key(cmp.Or(group.Name, group.Class)).String()
	}
	return places
}
