package main

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = 3 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// offer keeps the choices that begin with what is typed.
func offer(choices []string, typed string) ([]string, cobra.ShellCompDirective) {
	var kept []string
	for _, choice := range choices {
		if strings.HasPrefix(choice, typed) {
			kept = append(kept, display.OneLine(choice))
		}
	}
	slices.Sort(kept)
	directive := cobra.ShellCompDirectiveNoFileComp
	if slices.ContainsFunc(kept, func(choice string) bool { return strings.HasSuffix(choice, "/") }) {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return slices.Compact(kept), directive
}

// ask returns no choices on an error, which has no place in a line that is being typed.
func (f *scopeFlags) ask(cmd *cobra.Command, find func(context.Context, session) []string) []string {
	*f.kube.Timeout = completionTimeout.String()
	c, err := management.Connect(f.kube, io.Discard)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	return find(ctx, session{c, f.scope(c.Namespace)})
}

func (f *scopeFlags) names(cmd *cobra.Command, prefix string, kinds ...target.Kind) []string {
	return f.ask(cmd, func(ctx context.Context, s session) (names []string) {
		set, _ := s.Read(ctx, s.scope, kinds...)
		for _, kind := range kinds {
			for _, name := range target.Names(set, kind) {
				names = append(names, prefix+name)
			}
		}
		return names
	})
}

func (f *scopeFlags) completeNames(kind target.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(f.names(cmd, "", kind), typed)
	}
}

func (f *scopeFlags) completeTargets(grammar target.Grammar) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		word, prefix := "", ""
		if before, _, found := strings.Cut(typed, "/"); found {
			word, prefix = before, before+"/"
		} else if len(args) > 0 && !strings.Contains(args[0], "/") {
			word = args[0]
		}
		if kind, _ := target.ParseKind(word); slices.Contains(grammar.Kinds, kind) {
			return offer(f.names(cmd, prefix, kind), typed)
		}
		choices := f.names(cmd, "", slices.DeleteFunc(slices.Clone(grammar.Bare), func(k target.Kind) bool { return k == target.Node })...)
		for _, kind := range grammar.Kinds {
			choices = append(choices, kind.Word()+"/")
		}
		return offer(choices, typed)
	}
}

func (f *scopeFlags) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(f.ask(cmd, func(ctx context.Context, s session) (names []string) {
		var namespaces corev1.NamespaceList
		if s.List(ctx, &namespaces) != nil {
			return nil
		}
		for _, namespace := range namespaces.Items {
			names = append(names, namespace.Name)
		}
		return names
	}), typed)
}

func (a *app) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.kube.ToRawKubeConfigLoader().RawConfig()
	return offer(slices.Collect(maps.Keys(config.Contexts)), typed)
}
