// Command image builds the project's container image, with no container engine.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run() error {
	tag := flag.String("tag", scratch.DefaultTag, "the image's name and tag")
	architecture := flag.String("arch", runtime.GOARCH, "the nodes' architecture: amd64, arm64, ppc64le or s390x")
	output := flag.String("output", "out/image.tar", "the archive to write")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name the image with --tag and the archive with --output", flag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	fmt.Printf("Building %s for %s\n", *tag, *architecture)
	if err := scratch.Product(*tag, *architecture).Write(ctx, *output); err != nil {
		return err
	}
	fmt.Printf("Wrote %[1]s. Load it with `docker load -i %[1]s` or `ctr -n k8s.io images import %[1]s`.\n", *output)
	return nil
}
