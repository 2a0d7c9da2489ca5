package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kjson "sigs.k8s.io/json"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const wanted = "give what `kubectl get -o yaml` or `-o json` writes"

var (
	clusterKind    = clusterv1.GroupVersion.WithKind("Cluster")
	machineKind    = clusterv1.GroupVersion.WithKind("Machine")
	deploymentKind = clusterv1.GroupVersion.WithKind("MachineDeployment")
	poolKind       = clusterv1.GroupVersion.WithKind("MachinePool")
	policyKind     = rebootv1.GroupVersion.WithKind("RebootPolicy")
	rebootKind     = rebootv1.GroupVersion.WithKind("MachineReboot")
	passKind       = rebootv1.GroupVersion.WithKind("RollingReboot")
	profileKind    = rebootv1.GroupVersion.WithKind("HostProfile")
	nodeKind       = corev1.SchemeGroupVersion.WithKind("Node")
	podKind        = corev1.SchemeGroupVersion.WithKind("Pod")
	budgetKind     = policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget")
	remedyKind     = rebootv1.GroupVersion.WithKind("RebootRemediation")
	templateKind   = rebootv1.GroupVersion.WithKind("RebootRemediationTemplate")
	otherKind      = schema.GroupVersionKind{}

	knownKinds = []schema.GroupVersionKind{
		clusterKind, machineKind, deploymentKind, poolKind, policyKind, rebootKind, passKind, profileKind, remedyKind, templateKind, nodeKind, podKind, budgetKind,
	}
)

// object is one object of a file, read only as far as is needed to tell what it is.
type object struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
		Namespace    string `json:"namespace"`
		UID          string `json:"uid"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`

	kind   schema.GroupVersionKind // one of knownKinds, or otherKind
	origin string                  // file, line and place in a list
	file   string
	json   []byte
}

func (o object) String() string {
	name := cmp.Or(o.Metadata.Name, o.Metadata.GenerateName)
	if name == "" {
		return o.origin + ": " + o.Kind
	}
	if o.Metadata.Namespace != "" {
		name = o.Metadata.Namespace + "/" + name
	}
	return fmt.Sprintf("%s: %s %q", o.origin, o.Kind, name)
}

func (o object) inWorkloads() bool {
	return o.kind == podKind || o.kind == budgetKind
}

// identity is the same for two copies of one object.
type identity struct{ group, kind, namespace, cluster, name, instance string }

func (o object) identity() identity {
	id := identity{
		group: strings.ToLower(o.GroupVersionKind().Group), kind: strings.ToLower(o.Kind),
		namespace: o.Metadata.Namespace, name: o.Metadata.Name,
	}
	// Nodes of different clusters may share a name. One that does not decode is reported later.
	var node corev1.Node
	if o.kind == nodeKind && kjson.UnmarshalCaseSensitivePreserveInts(o.json, &node) == nil {
		id.namespace, id.cluster = node.Annotations[clusterv1.ClusterNamespaceAnnotation], node.Annotations[clusterv1.ClusterNameAnnotation]
		id.instance = node.Spec.ProviderID
	}
	// So may Pods and budgets, which have no mark of their cluster.
	if o.inWorkloads() {
		id.instance = cmp.Or(o.Metadata.UID, o.file)
	}
	return id
}

func objectsOf(file File) ([]object, error) {
	docs, err := documents(file.Data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	var objects []object
	for _, doc := range docs {
		found, err := flatten(doc.json, fmt.Sprintf("%s:%d", file.Name, doc.line), metav1.TypeMeta{}, 0)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	for i := range objects {
		objects[i].file = file.Name
	}
	return objects, nil
}

// maxNesting bounds lists within lists, each level of which reads all of its content again.
const maxNesting = 8

// flatten returns the objects in a value. The items of a typed list take their type from it.
func flatten(value []byte, origin string, inherited metav1.TypeMeta, depth int) ([]object, error) {
	switch {
	case len(value) == 0 || bytes.Equal(value, []byte("null")):
		return nil, nil
	case depth > maxNesting:
		return nil, fmt.Errorf("%s: lists are nested too deeply: %s", origin, wanted)
	case value[0] == '[':
		return flattenItems(value, origin, inherited, depth)
	}
	o, err := readHeader(value, inherited)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	o.origin = origin
	if stem := len(o.Kind) - len("List"); stem >= 0 && strings.EqualFold(o.Kind[stem:], "List") {
		if stem == 0 && o.Items == nil {
			return nil, fmt.Errorf(`%s: the List has no "items": %s`, origin, wanted)
		}
		return flatten(o.Items, origin, metav1.TypeMeta{APIVersion: o.APIVersion, Kind: o.Kind[:stem]}, depth+1)
	}
	if o.kind, err = recognize(o.TypeMeta); err != nil {
		return nil, fmt.Errorf("%s: %w", o, err)
	}
	return []object{o}, nil
}

func flattenItems(array []byte, origin string, inherited metav1.TypeMeta, depth int) ([]object, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(array, &items); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	var objects []object
	for i, item := range items {
		found, err := flatten(item, fmt.Sprintf("%s, item %d", origin, i+1), inherited, depth+1)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func readHeader(value []byte, inherited metav1.TypeMeta) (object, error) {
	if value[0] != '{' {
		return object{}, errors.New("this is not a Kubernetes object: " + wanted)
	}
	o := object{json: value}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(value, &o); err != nil {
		return object{}, explainDecoding(err)
	}
	o.Kind, o.APIVersion = strings.TrimSpace(o.Kind), strings.TrimSpace(o.APIVersion)
	if o.Kind == "" {
		o.TypeMeta = inherited
	}
	if err := checkTypeKeys(o); err != nil {
		return object{}, err
	}
	if o.Kind == "" {
		return object{}, errors.New(`this has no "kind", so it is cut short or not a Kubernetes object: ` + wanted)
	}
	return o, nil
}
