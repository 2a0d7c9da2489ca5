package install_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

// shell runs programs in one directory, with additions to the environment.
type shell struct {
	dir string
	env []string
}

func (s shell) run(program string, args ...string) string {
	GinkgoHelper()
	var complaints strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stderr = s.dir, append(os.Environ(), s.env...), &complaints
	output, err := command.Output()
	Expect(err).NotTo(HaveOccurred(), "%s %v: %s", program, args, &complaints)
	return strings.TrimSpace(string(output))
}

// forget takes out of the module cache what installing this commit has put there.
func forget(cache, commit string) {
	GinkgoHelper()
	version, downloads := "*-"+commit[:12], filepath.Join(cache, "cache", "download", scratch.Module, "@v")
	paths := append(must(filepath.Glob(filepath.Join(cache, scratch.Module+"@"+version))), must(filepath.Glob(filepath.Join(downloads, version+".*")))...)
	// Go writes the list anew from the versions that are left.
	paths = append(paths, filepath.Join(downloads, "list"))
	for _, info := range must(filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))) {
		if strings.HasSuffix(string(must(os.ReadFile(info))), scratch.Module) {
			clone := strings.TrimSuffix(info, ".info")
			paths = append(paths, clone, info, clone+".lock")
		}
	}
	for _, path := range paths {
		// Go makes a module's directories read-only.
		_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) })
		Expect(os.RemoveAll(path)).To(Succeed())
	}
}

var _ = Describe("go install", func() {
	// Go itself refuses a go.mod with a replace, and files that a module's zip may not hold.
	It("builds the command from a git URL, with its time zones", func() {
		root, dir := must(workspace.Root()), GinkgoT().TempDir()
		origin := filepath.Join(dir, "origin")
		elsewhere := shell{dir: dir, env: []string{
			"GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
			"GOPRIVATE=" + scratch.Module, "GONOPROXY=" + scratch.Module, "GOPROXY=off", "GOSUMDB=off", "GOBIN=" + dir,
		}}
		elsewhere.run("git", "config", "--global", "url.file://"+origin+".insteadOf", "https://"+scratch.Module)
		elsewhere.run("git", "init", "--bare", origin)
		git := func(args ...string) string {
			GinkgoHelper()
			return elsewhere.run("git", append([]string{"-C", root, "--git-dir", origin, "--work-tree", root}, args...)...)
		}
		git("add", "--all")
		git("-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message", dir)
		commit := git("rev-parse", "HEAD")

		// A module cache of its own would have Go compile every dependency again. No one else has this commit.
		checkout := shell{dir: root}
		checkout.run("go", "mod", "graph")
		checkout.run("go", "list", "-deps", "./cmd/clusterctl-reboot")
		DeferCleanup(forget, checkout.run("go", "env", "GOMODCACHE"), commit)
		elsewhere.run("go", "install", "-ldflags=-s -w", scratch.Module+"/cmd/clusterctl-reboot@"+commit)

		command := filepath.Join(dir, "clusterctl-reboot")
		Expect(elsewhere.run(command, "version")).To(MatchRegexp(`^clusterctl-reboot v0\.0\.0-\d+-%s `, commit[:12]))
		Expect(elsewhere.run(command, "windows", "Sat 08:00-10:00 Europe/Berlin", "--from", "2027-07-01T00:00:00Z", "-n", "1", "-o", "json")).
			To(ContainSubstring("2027-07-03T06:00:00Z"))
	})
})
