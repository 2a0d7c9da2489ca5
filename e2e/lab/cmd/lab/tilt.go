package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

// managerPlace is what the lab has set aside for a manager that Tilt runs.
type managerPlace struct {
	Args          []string `json:"args"`
	HealthAddress string   `json:"healthAddress"`
}

// tiltCommand groups the Tiltfile's steps. They know only the lab's own kubeconfig, so they reach no other cluster.
func tiltCommand() *cobra.Command {
	tilt := &cobra.Command{Use: "tilt", Short: "The steps of the Tiltfile", Hidden: true}
	tilt.AddCommand(
		subcommand("serve", "Run the lab in the foreground, with no manager", serveLab),
		subcommand("apply", "Bring the lab's CRDs and RBAC up to date with config/default", applyManifests),
		subcommand("probe", "Fail unless the manager is ready", probeManager),
		&cobra.Command{
			Use: "manager PROGRAM [FLAG]...", Short: "Run a manager against the lab", Args: cobra.MinimumNArgs(1), DisableFlagParsing: true,
			RunE: func(command *cobra.Command, args []string) error {
				return runManager(command.Context(), command.OutOrStdout(), args[0], args[1:])
			},
		},
	)
	return tilt
}

// whileParentLives ends the context if Tilt is killed, since its commands have sessions of their own and get no signal.
func whileParentLives(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	parent := os.Getppid()
	go func() {
		for pause.For(ctx, pollInterval) == nil {
			if os.Getppid() != parent {
				cancel()
			}
		}
	}()
	return ctx, cancel
}

func serveLab(ctx context.Context, out io.Writer) error {
	ctx, cancel := whileParentLives(ctx)
	defer cancel()
	return runLab(ctx, lab.Options{Progress: out, DeferManager: true}, func(dir stateDir, l *lab.Lab) error {
		place, err := json.Marshal(managerPlace{Args: l.Manager.Args(), HealthAddress: l.Manager.HealthAddress})
		if err != nil {
			return err
		}
		if err := dir.write(managerArgsFile, place); err != nil {
			return err
		}
		say(out, "%s", instructions)
		for pause.For(ctx, time.Second) == nil {
			if err := l.Err(); err != nil {
				return err
			}
		}
		return nil
	})
}

func readPlace() (dir stateDir, place managerPlace, err error) {
	if dir, err = findStateDir(); err != nil {
		return dir, place, err
	}
	content, err := os.ReadFile(dir.path(managerArgsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return dir, place, errors.New(`the lab is not up: see the resource "lab" in Tilt`)
	} else if err != nil {
		return dir, place, err
	}
	err = json.Unmarshal(content, &place)
	return dir, place, err
}

func runManager(ctx context.Context, out io.Writer, program string, flags []string) error {
	ctx, cancel := whileParentLives(ctx)
	defer cancel()
	_, place, err := readPlace()
	if err != nil {
		return err
	}
	manager := exec.CommandContext(ctx, program, slices.Concat(place.Args, flags)...)
	manager.Stdout, manager.Stderr = out, out
	// Tilt signals the whole group, and a second SIGTERM would cut the manager's shutdown short.
	manager.Cancel = func() error { return nil }
	manager.WaitDelay = 5 * time.Second
	if err := manager.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the manager ended: %w", err)
	}
	return nil
}

func probeManager(ctx context.Context, _ io.Writer) error {
	_, place, err := readPlace()
	if err != nil {
		return err
	}
	return process.Answers(http.DefaultClient, "http://"+place.HealthAddress+"/readyz")(ctx)
}

func applyManifests(ctx context.Context, out io.Writer) error {
	dir, _, err := readPlace()
	if err != nil {
		return err
	}
	set, err := manifests.Kustomize(lab.Scheme, filepath.Join(filepath.Dir(string(dir)), "config", "default"))
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", dir.path(managementKubeconfig))
	if err != nil {
		return err
	}
	management, err := client.New(config, client.Options{Scheme: lab.Scheme})
	if err != nil {
		return err
	}
	objects := set.Others
	for _, crd := range set.CRDs {
		objects = append(objects, crd)
	}
	for _, object := range objects {
		content, err := json.Marshal(object)
		if err == nil {
			err = management.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, content), client.FieldOwner("tilt"), client.ForceOwnership)
		}
		if err != nil {
			return fmt.Errorf("applying %s: %w", object.GetName(), err)
		}
	}
	say(out, "Applied %d objects to the lab.", len(objects))
	return nil
}
