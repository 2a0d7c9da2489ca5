package simnode

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const exitKilled = 137

// profileRun is a pod of a HostProfile, whose containers run beside the kubelet that they may restart.
type profileRun struct {
	kill      context.CancelFunc
	startedAt metav1.Time
	// exits has one for each container that ran, in order. It may be read once done is closed.
	exits []*corev1.ContainerStateTerminated
	done  chan struct{}
}

func argumentsOf(pod *corev1.Pod, c corev1.Container) []string {
	return expand(slices.Concat(c.Command[min(1, len(c.Command)):], c.Args), pod.Name)
}

// startProfilePod starts the pod, or says what it waits for.
func (k *kubelet) startProfilePod(ctx context.Context, pod *corev1.Pod, c *container, s state) (*corev1.PodStatus, error) {
	sys := k.node.system.Load()
	if sys == nil || sys.boot == nil {
		// It runs from the next tick on.
		_, err := k.node.useSystem()
		return nil, err
	}
	// The pod's directory has its images and its volumes.
	dirs := map[string]Image{}
	for _, volume := range pod.Spec.Volumes {
		dir := filepath.Join("volumes", volume.Name)
		if dirs[dir] = (Image{}); volume.Secret == nil {
			continue
		}
		secret, err := k.client.CoreV1().Secrets(pod.Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return podStatus(pod, corev1.PodPending, waitingAs("ContainerCreating", "")), nil
		} else if err != nil {
			return nil, err
		}
		for key, value := range secret.Data {
			dirs[dir][key] = string(value)
		}
	}
	images := map[string]Image{pod.Spec.Containers[0].Image: {helper.Path: "the helper"}}
	maps.Copy(images, s.Images)
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		image, pulled := images[spec.Image]
		if !pulled {
			return stuckInInit(pod, corev1.PodPending, i, notPulled(spec)), nil
		}
		dirs[filepath.Join("images", spec.Name)] = image
	}
	dir := filepath.Join(sys.dir, string(pod.UID))
	if err := writeDirs(dir, dirs); err != nil {
		return nil, err
	}

	run := &profileRun{startedAt: metav1.Now().Rfc3339Copy(), done: make(chan struct{})}
	process, kill := context.WithCancel(sys.boot)
	c.ranIn, c.run, run.kill = s.bootID, run, kill
	sys.spawn(func(context.Context) {
		defer close(run.done)
		defer kill()
		run.exits = (&host{node: k.node, state: s, pod: pod}).runContainers(process, sys, dir)
		_ = os.RemoveAll(dir) // What is left goes with the node.
	})
	return run.status(pod), nil
}

func writeDirs(root string, dirs map[string]Image) (err error) {
	for dir, files := range dirs {
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, dir), 0o755))
		for path, content := range files {
			name := filepath.Join(root, dir, path)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o755))
		}
	}
	return err
}

// runContainers stops at the first that fails.
func (h *host) runContainers(ctx context.Context, sys *system, dir string) (exits []*corev1.ContainerStateTerminated) {
	for _, spec := range h.pod.Spec.InitContainers {
		exit := h.runContainer(ctx, sys, dir, spec)
		if exits = append(exits, exit); exit.ExitCode != 0 {
			return exits
		}
	}
	spec := h.pod.Spec.Containers[0]
	// The first argument is the command, and the second the job.
	job := append(argumentsOf(h.pod, spec), "")[1]
	if job == string(hostspec.Apply) && h.state.KillApplyAfter != "" {
		ctx = killedOnceThere(ctx, filepath.Join(sys.Root(), h.state.KillApplyAfter))
	}
	exit := h.runContainer(ctx, sys, dir, spec)
	report, _ := hostspec.Decode(exit.Message)
	if exit.ExitCode == exitKilled {
		report.Outcome = "Killed"
	}
	h.log(Event{Kind: ProfileRan, Job: job, Outcome: string(report.Outcome)})
	return append(exits, exit)
}

func (h *host) runContainer(ctx context.Context, sys *system, dir string, spec corev1.Container) *corev1.ContainerStateTerminated {
	mounts := simhost.Mounts{"/": filepath.Join(dir, "images", spec.Name)}
	for _, mount := range spec.VolumeMounts {
		i := slices.IndexFunc(h.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if onHost := h.pod.Spec.Volumes[i].HostPath; onHost != nil {
			mounts[mount.MountPath] = filepath.Join(sys.Root(), onHost.Path)
		} else {
			mounts[mount.MountPath] = filepath.Join(dir, "volumes", mount.Name)
		}
	}
	if info, err := os.Stat(mounts.Path(program(spec))); err != nil || info.IsDir() {
		return noSuchProgram(spec)
	}
	message, code := hostapply.Main(ctx, argumentsOf(h.pod, spec), granted{Host: sys.Host, pod: h.pod}, mounts.Path)
	if ctx.Err() != nil {
		return exited(exitKilled, "Error", "")
	}
	return reported(spec, code, message)
}

// killedOnceThere ends at the helper's first look after a file has appeared. It looks before each change.
func killedOnceThere(ctx context.Context, file string) context.Context {
	ctx, kill := context.WithCancel(ctx)
	return tripwire{Context: ctx, kill: kill, file: file}
}

type tripwire struct {
	context.Context
	kill context.CancelFunc
	file string
}

func (t tripwire) Err() error {
	if _, err := os.Stat(t.file); err == nil {
		t.kill()
	}
	return t.Context.Err()
}

func (r *profileRun) status(pod *corev1.Pod) *corev1.PodStatus {
	select {
	case <-r.done:
	default:
		return podStatus(pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: r.startedAt}})
	}
	last := len(r.exits) - 1
	if last < len(pod.Spec.InitContainers) {
		return stuckInInit(pod, corev1.PodFailed, last, corev1.ContainerState{Terminated: r.exits[last]})
	}
	return endedStatus(pod, r.exits[last])
}

// stuckInInit gives the status of a pod that has not got past one of its init containers.
func stuckInInit(pod *corev1.Pod, phase corev1.PodPhase, index int, state corev1.ContainerState) *corev1.PodStatus {
	status := podStatus(pod, phase, waitingAs("PodInitializing", ""))
	stuck := pod.Spec.InitContainers[index]
	status.InitContainerStatuses = []corev1.ContainerStatus{{Name: stuck.Name, Image: stuck.Image, State: state}}
	return status
}

func waitingAs(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}
