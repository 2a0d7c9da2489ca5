package estate

import (
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const (
	version = "v1.36.3"
	zones   = 3
	images  = 12
)

// machineConditions are those that Cluster API keeps on a healthy Machine.
var machineConditions = []struct {
	kind   string
	status metav1.ConditionStatus
	reason string
}{
	{"Available", "True", "Available"}, {"Ready", "True", "Ready"}, {"UpToDate", "True", "UpToDate"},
	{"BootstrapConfigReady", "True", "Ready"}, {"InfrastructureReady", "True", "Ready"}, {"NodeHealthy", "True", "NodeHealthy"},
	{"NodeReady", "True", "NodeReady"}, {"HealthCheckSucceeded", "True", "HealthCheckSucceeded"},
	{"Updating", "False", "NotUpdating"}, {"Paused", "False", "NotPaused"}, {"Deleting", "False", "NotDeleting"},
}

// uuid is the same for the same words.
func uuid(words ...string) string {
	sum := sha256.Sum256(fmt.Append(nil, words))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func metadata(kind, name string, created time.Time) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: "production", Name: name, UID: types.UID(uuid(kind, name)), ResourceVersion: "184467440", Generation: 1,
		CreationTimestamp: metav1.NewTime(created), Labels: map[string]string{clusterv1.ClusterNameLabel: clusterName},
	}
}

// Node returns a Ready Node with what a kubelet reports in a cloud.
func Node(name, zone string, joined time.Time) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metadata("Node", name, joined), Spec: corev1.NodeSpec{ProviderID: "cloud:///" + uuid("instance", name)}}
	node.Namespace = ""
	node.Labels = map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelTopologyRegion: "eu-central", corev1.LabelTopologyZone: zone, corev1.LabelInstanceTypeStable: "general-16",
		"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/instance-type": "general-16",
		"topology.csi.example.org/zone": zone,
	}
	node.Annotations = map[string]string{
		clusterv1.ClusterNameAnnotation: clusterName, clusterv1.ClusterNamespaceAnnotation: "production", clusterv1.MachineAnnotation: name,
		clusterv1.OwnerKindAnnotation: "MachineSet", clusterv1.OwnerNameAnnotation: name, "node.alpha.kubernetes.io/ttl": "0",
		"volumes.kubernetes.io/controller-managed-attach-detach": "true", "csi.volume.kubernetes.io/nodeid": `{"csi.example.org":"` + name + `"}`,
	}
	size := corev1.ResourceList{"cpu": resource.MustParse("16"), "memory": resource.MustParse("64Gi"), "pods": resource.MustParse("110")}
	node.Status = corev1.NodeStatus{
		Capacity: size, Allocatable: size.DeepCopy(),
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.17"}, {Type: corev1.NodeHostName, Address: name}},
		NodeInfo: corev1.NodeSystemInfo{
			MachineID: uuid("machine-id", name), SystemUUID: uuid("system", name), BootID: uuid("boot", name), KernelVersion: "6.8.0-51-generic",
			OSImage: "Ubuntu 24.04.1 LTS", ContainerRuntimeVersion: "containerd://2.1.4", KubeletVersion: version, OperatingSystem: "linux", Architecture: "amd64",
		},
	}
	at := metav1.NewTime(joined)
	for _, kind := range []corev1.NodeConditionType{corev1.NodeNetworkUnavailable, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse,
			Reason: "KubeletHasNo" + string(kind), Message: "kubelet has no " + string(kind), LastHeartbeatTime: at, LastTransitionTime: at})
	}
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue,
		Reason: "KubeletReady", Message: "kubelet is posting ready status", LastHeartbeatTime: at, LastTransitionTime: at})
	for i := range images {
		image := fmt.Sprintf("registry.example.org/team/service-%d", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%x", image, sha256.Sum256([]byte(image))), image + ":v1.20.3"}, SizeBytes: 180 << 20})
	}
	return node
}

// Machine returns the healthy Machine of a Node, in a MachineDeployment or, if that is empty, in the control plane.
func Machine(node *corev1.Node, deployment string) *clusterv1.Machine {
	name, joined := node.Name, node.CreationTimestamp
	machine := &clusterv1.Machine{ObjectMeta: metadata("Machine", name, joined.Add(-time.Minute))}
	owner := metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: deployment + "-7d9fk", Controller: new(true)}
	if deployment == "" {
		owner.Kind, owner.Name = "KubeadmControlPlane", clusterName
		machine.Labels[clusterv1.MachineControlPlaneLabel], machine.Labels[clusterv1.MachineControlPlaneNameLabel] = "", clusterName
	} else {
		machine.Labels[clusterv1.MachineDeploymentNameLabel], machine.Labels[clusterv1.MachineSetNameLabel] = deployment, owner.Name
		machine.Labels[clusterv1.MachineDeploymentUniqueLabel] = "2868419375-7d9fk"
	}
	machine.Labels["example.org/tier"], machine.Labels["example.org/team"] = "general", "platform"
	machine.OwnerReferences, machine.Finalizers = []metav1.OwnerReference{owner}, []string{clusterv1.MachineFinalizer}
	machine.Spec = clusterv1.MachineSpec{
		ClusterName: clusterName, Version: version, ProviderID: node.Spec.ProviderID, FailureDomain: node.Labels[corev1.LabelTopologyZone],
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "CloudMachine", Name: name},
		Bootstrap: clusterv1.Bootstrap{DataSecretName: &name,
			ConfigRef: clusterv1.ContractVersionedObjectReference{APIGroup: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfig", Name: name}},
	}
	machine.Status = clusterv1.MachineStatus{
		NodeRef: clusterv1.MachineNodeReference{Name: name}, NodeInfo: node.Status.NodeInfo.DeepCopy(), Phase: "Running", ObservedGeneration: 1,
		Addresses: clusterv1.MachineAddresses{{Type: clusterv1.MachineInternalIP, Address: "192.0.2.17"}, {Type: clusterv1.MachineHostName, Address: name}},
	}
	for _, c := range machineConditions {
		machine.Status.Conditions = append(machine.Status.Conditions,
			metav1.Condition{Type: c.kind, Status: c.status, Reason: c.reason, ObservedGeneration: 1, LastTransitionTime: joined})
	}
	return machine
}
