package simnode

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// What containerd reports for a program that it could not start, and for one that it lost in a reboot.
const exitStartError, exitUnknown = 128, 255

// isHelperPod picks the pods whose command is really run. All others only pretend.
func isHelperPod(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	ofJob := owner != nil && owner.Kind == "Job"
	return (pod.Namespace == rebootv1.HostNamespace && !ofJob) || program(pod.Spec.Containers[0]) == helper.Path
}

func program(c corev1.Container) string {
	if len(c.Command) == 0 {
		return ""
	}
	return c.Command[0]
}

func (k *kubelet) helperStatus(pod *corev1.Pod, c *container, s state) *corev1.PodStatus {
	if cutOff := c.ranIn != "" && c.ranIn != s.bootID && c.exit == nil; cutOff && s.RerunHelper {
		c.ranIn = ""
	} else if cutOff {
		c.exit = exited(exitUnknown, "Unknown", "")
	}
	if c.ranIn == "" {
		switch s.HelperPods {
		case Hold:
			return nil
		case FailPull:
			return podStatus(pod, corev1.PodPending, notPulled(pod.Spec.Containers[0]))
		case Run, FailStart:
			c.ranIn, c.exit = s.bootID, k.runHelper(pod, s)
		}
	}
	if c.exit == nil {
		return nil
	}
	return endedStatus(pod, c.exit)
}

// runHelper returns how the container ended, or nil if the shutdown overtook its report.
func (k *kubelet) runHelper(pod *corev1.Pod, s state) *corev1.ContainerStateTerminated {
	spec := pod.Spec.Containers[0]
	if s.HelperPods == FailStart {
		return exited(exitStartError, "StartError", "failed to create the container's task")
	}
	if program(spec) != helper.Path {
		return noSuchProgram(spec)
	}
	h := &host{node: k.node, state: s, pod: pod}
	message, code := helper.Main(helper.WithEnvironment(argumentsOf(pod, spec), environmentOf(spec)), h)
	if report, probed := helper.DecodeReport(message); probed {
		h.log(Event{Kind: Probed, Outcome: string(report.Need)})
	} else {
		result, _ := helper.Decode(message)
		h.log(Event{Kind: HelperRan, Outcome: string(result.Outcome)})
	}
	if h.goingDown {
		return nil
	}
	return reported(spec, code, message)
}

func notPulled(c corev1.Container) corev1.ContainerState {
	return waitingAs("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", c.Image))
}

func noSuchProgram(c corev1.Container) *corev1.ContainerStateTerminated {
	return exited(exitStartError, "StartError", fmt.Sprintf("exec: %q: no such file or directory", program(c)))
}

// reported is the end of a helper, with its message if the kubelet looks where that is written.
func reported(spec corev1.Container, code int, message string) *corev1.ContainerStateTerminated {
	exit := exitedItself(int32(code))
	if spec.TerminationMessagePath == helper.TerminationLog {
		exit.Message = message
	}
	return exit
}

// expand does to arguments what a kubelet does, with one variable standing for a container's environment.
func expand(args []string, hostname string) []string {
	replacer := strings.NewReplacer("$$", "$", "$(HOSTNAME)", hostname)
	for i, arg := range args {
		args[i] = replacer.Replace(arg)
	}
	return args
}

func environmentOf(c corev1.Container) func(string) string {
	return func(name string) string {
		if i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
			return c.Env[i].Value
		}
		return ""
	}
}

func exited(code int32, reason, message string) *corev1.ContainerStateTerminated {
	now := metav1.Now()
	return &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message, StartedAt: now, FinishedAt: now}
}
