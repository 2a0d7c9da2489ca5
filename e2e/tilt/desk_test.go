package tilt_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// desk is a developer's set-up in a scratch directory: a copy of the repository, and a tilt that knows nothing of the
// real user's clusters, Docker engine or settings.
type desk struct {
	dir, repository string
	// bin comes first on PATH.
	bin  string
	env  []string
	tilt string
	// clusterURL is the server of the kube context, until that is changed. It only counts requests.
	clusterURL      string
	clusterRequests atomic.Int32
}

func newDesk(ctx context.Context) *desk {
	GinkgoHelper()
	dir := must(filepath.EvalSymlinks(GinkgoT().TempDir()))
	d := &desk{dir: dir, repository: filepath.Join(dir, "reboot"), bin: filepath.Join(dir, "bin")}
	d.copyRepository(ctx)
	paths := must(programs.Find(ctx, GinkgoWriter, programs.Tilt, programs.Kubectl))
	d.tilt = paths[programs.Tilt]
	Expect(os.Mkdir(d.bin, 0o700)).To(Succeed())
	Expect(os.Symlink(paths[programs.Kubectl], filepath.Join(d.bin, programs.Kubectl))).To(Succeed())

	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.clusterRequests.Add(1)
		http.NotFound(w, r)
	}))
	DeferCleanup(cluster.Close)
	d.clusterURL = cluster.URL
	d.useContext("production", &rest.Config{Host: d.clusterURL})

	// It takes the place of the Docker engine, and of the site that Tilt asks for its newest version.
	nothing := httptest.NewServer(http.NotFoundHandler())
	DeferCleanup(nothing.Close)
	port := must(url.Parse(nothing.URL)).Port()
	d.env = []string{
		"PATH=" + d.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "KUBECONFIG=" + d.kubeconfig(),
		"DOCKER_HOST=tcp://" + nothing.Listener.Addr().String(), "DOCKER_CONTEXT=", "DOCKER_CONFIG=" + filepath.Join(dir, "docker"),
		"TILT_DISABLE_ANALYTICS=1", "TILT_CLOUD_ADDRESS=localhost:" + port, "TILT_HOST=" + process.Loopback,
	}
	for _, name := range []string{"TILT_DEV_DIR", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		d.env = append(d.env, name+"="+filepath.Join(dir, "state"))
	}
	return d
}

func (d *desk) copyRepository(ctx context.Context) {
	root := must(workspace.Root())
	Expect(os.MkdirAll(filepath.Join(d.repository, "bin"), 0o700)).To(Succeed())
	for _, entry := range must(os.ReadDir(root)) {
		if name := entry.Name(); name != "bin" && name != "out" && !strings.HasPrefix(name, ".") || name == ".dockerignore" {
			d.run(ctx, root, "cp", "-R", name, d.repository)
		}
	}
	// The programs that labs have installed or built are shared.
	for _, name := range []string{"lab", "kubernetes-" + programs.KubernetesVersion} {
		Expect(os.MkdirAll(filepath.Join(root, "bin", name), 0o750)).To(Succeed())
		Expect(os.Symlink(filepath.Join(root, "bin", name), filepath.Join(d.repository, "bin", name))).To(Succeed())
	}
}

func (d *desk) kubeconfig() string { return filepath.Join(d.dir, "kubeconfig") }

func (d *desk) useContext(name string, config *rest.Config) {
	Expect(kube.WriteKubeconfig(d.kubeconfig(), name, config)).To(Succeed())
}

func (d *desk) output(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stderr = dir, slices.Concat(os.Environ(), d.env), GinkgoWriter
	return command.Output()
}

func (d *desk) run(ctx context.Context, dir, program string, args ...string) []byte {
	GinkgoHelper()
	return must(d.output(ctx, dir, program, args...))
}

func write(path, content string) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	Expect(os.WriteFile(path, []byte(content), 0o700)).To(Succeed())
}

// edit saves a file of the copy with one text in the place of another.
func (d *desk) edit(name, from, to string) {
	GinkgoHelper()
	path := filepath.Join(d.repository, name)
	content := string(must(os.ReadFile(path)))
	Expect(content).To(ContainSubstring(from))
	write(path, strings.Replace(content, from, to, 1))
}

// managerSources lists the files of this module that the manager is built from, the embedded ones too.
func (d *desk) managerSources(ctx context.Context) []string {
	const files = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`
	sources := strings.FieldsFunc(string(d.run(ctx, d.repository, "go", "list", "-deps", "-f", files, ".")), func(r rune) bool { return r == '\n' })
	Expect(sources).To(ContainElements(HaveSuffix("/main.go"), HaveSuffix("/zoneinfo.zip")))
	return append(sources, filepath.Join(d.repository, "go.mod"), filepath.Join(d.repository, "go.sum"))
}

func (d *desk) expectManagerWatched(ctx context.Context, watched []string) {
	GinkgoHelper()
	unwatched := slices.DeleteFunc(d.managerSources(ctx), func(source string) bool {
		return slices.ContainsFunc(watched, func(path string) bool { return source == path || strings.HasPrefix(source, path+"/") })
	})
	Expect(unwatched).To(BeEmpty(), "add these to live_reload_deps in tilt-provider.yaml")
}

// plan is the part of Tilt's reading of a Tiltfile that the specs look at.
type plan struct {
	Name         string
	DeployTarget struct {
		// Of a local resource.
		UpdateCmdSpec struct{ Args []string }
		Deps          []string
		// Of one in Kubernetes.
		YAML string
	}
	ImageTargets []struct {
		Selector       string
		BuildDetails   struct{ Context string }
		LiveUpdateSpec struct {
			BasePath string
			Syncs    []struct{ LocalPath, ContainerPath string }
			Execs    []struct{ Args []string }
		}
	}
}

// read has Tilt evaluate a Tiltfile, and gives its resources by name.
func (d *desk) read(ctx context.Context, tiltfile string) map[string]plan {
	GinkgoHelper()
	var result struct{ Manifests []plan }
	Expect(json.Unmarshal(d.run(ctx, d.dir, d.tilt, "alpha", "tiltfile-result", "--file", tiltfile), &result)).To(Succeed())
	plans := map[string]plan{}
	for _, p := range result.Manifests {
		plans[p.Name] = p
	}
	return plans
}
