// Command release builds the manifests, the command and the image, as a local repository for clusterctl.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	release := repository.Release{Source: ".", Progress: os.Stdout}
	flag.StringVar(&release.Version, "version", repository.DefaultVersion, "the version, in one of metadata.yaml's series")
	flag.StringVar(&release.Image, "image", repository.DefaultImage, "where clusters will pull the image from; with no tag it gets the version")
	platforms := flag.String("platforms", "", fmt.Sprintf("some of %s, with commas between; those of Linux get the image too (default all)", repository.Platforms))
	output := flag.String("output", "out/release", "the repository's directory")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; give the version with --version", flag.Arg(0))
	}
	if release.Commands, err = repository.ParsePlatforms(*platforms); err != nil {
		return err
	}
	for _, platform := range release.Commands {
		if platform.System == "linux" {
			release.Images = append(release.Images, platform.Architecture)
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	written, err := release.Write(ctx, *output)
	if err != nil {
		return err
	}
	components, err := filepath.Abs(filepath.Join(written.Dir, repository.ComponentsFile))
	if err != nil {
		return err
	}
	fmt.Printf(nextSteps, written.Dir, written.Image, components, written.Version)
	return nil
}

const nextSteps = `Wrote %s, for the image %s. Push that, and add to clusterctl.yaml:

providers:
  - name: reboot
    type: AddonProvider
    url: %q

Then run: clusterctl init --addon reboot:%s
`
