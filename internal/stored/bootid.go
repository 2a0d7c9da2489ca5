package stored

import (
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// simulatedMark parts the kernel's boot ID from the count of reboots that were simulated within it.
const simulatedMark = "+simulated-"

// maxBootIDBytes is what a MachineReboot's spec can hold. A kernel's has 36.
const maxBootIDBytes = 128

// BootID returns the present boot of a Machine, which may be nil, given the one that its kernel reports. They
// differ only after a simulated reboot, which must end a boot for all other requests too. It is empty if what the node
// reports can be no boot ID.
func BootID(m *clusterv1.Machine, kernels string) string {
	if len(kernels) > maxBootIDBytes || strings.ContainsFunc(kernels, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return ""
	}
	if m == nil || kernels == "" || !strings.Contains(m.Annotations[rebootv1.LastBootAnnotation], simulatedMark) {
		return kernels
	}
	if last, _ := LastBootOf(m); KernelBootID(last.BootID) == kernels {
		return last.BootID
	}
	return kernels
}

// BootOf is BootID by a Node, which may be nil.
func BootOf(m *clusterv1.Machine, node *corev1.Node) string {
	if node == nil {
		return ""
	}
	return BootID(m, node.Status.NodeInfo.BootID)
}

// KernelBootID returns the part of a boot ID that the kernel reports.
func KernelBootID(bootID string) string {
	kernels, _, _ := strings.Cut(bootID, simulatedMark)
	return kernels
}

// NextSimulatedBoot returns the boot that follows another when its end is simulated.
func NextSimulatedBoot(bootID string) string {
	kernels, count, _ := strings.Cut(bootID, simulatedMark)
	n, _ := strconv.Atoi(count)
	return kernels + simulatedMark + strconv.Itoa(n+1)
}
