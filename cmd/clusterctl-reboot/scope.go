package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

// scopeFlags choose the Clusters that a command looks at.
type scopeFlags struct {
	*app
	namespace, clusterName string
	clusters               selectorFlag
	all, allNamespaces     bool
}

func (f *scopeFlags) addTo(a *app, cmd *cobra.Command) {
	f.app = a
	flags := cmd.Flags()
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the namespace, in place of the kubeconfig's")
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "every namespace: the whole fleet")
	flags.StringVar(&f.clusterName, "cluster-name", "", "only the Cluster of this name")
	flags.Var(&f.clusters, "cluster-selector", "only the Clusters with these labels, such as env=prod")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	completeFlag(cmd, "namespace", f.completeNamespaces)
	completeFlag(cmd, "cluster-name", f.completeNames(target.Cluster))
	cmd.ValidArgsFunction = cobra.NoFileCompletions
}

// addTargetsTo is addTo for a command whose arguments name objects.
func (f *scopeFlags) addTargetsTo(a *app, cmd *cobra.Command, grammar target.Grammar) {
	f.addTo(a, cmd)
	cmd.ValidArgsFunction = f.completeTargets(grammar)
	if len(grammar.All) > 0 {
		cmd.Flags().BoolVar(&f.all, "all", false, "all in the namespace, of the KIND if one is given, else each "+display.Series(words(grammar.All), "and"))
	}
}

// scope takes the namespace to use if the flags give none.
func (f *scopeFlags) scope(fallback string) target.Scope {
	s := target.Scope{ClusterName: target.Tidy(f.clusterName), Clusters: f.clusters.Selector}
	if !f.allNamespaces {
		s.Namespace = cmp.Or(target.Tidy(f.namespace), fallback)
	}
	return s
}

// session is a management cluster, and the part of it that is meant.
type session struct {
	*management.Cluster
	scope target.Scope
}

func (f *scopeFlags) connect(cmd *cobra.Command) (session, error) {
	if err := refuseEmpty(cmd, "cluster-name"); err != nil {
		return session{}, err
	}
	c, err := management.Connect(f.kube, cmd.ErrOrStderr())
	if err != nil {
		return session{}, err
	}
	return session{c, f.scope(c.Namespace)}, nil
}

// selection is the objects that a command's arguments name, and all that was read to find them.
type selection struct {
	session
	set     *manifest.Set
	targets []target.Target
	// sweeping means that they were not named one by one.
	sweeping bool
}

// find connects and resolves the arguments.
func (f *scopeFlags) find(cmd *cobra.Command, grammar target.Grammar, args []string) (selection, error) {
	query, err := grammar.Parse(args, f.all || f.allNamespaces)
	if err != nil {
		return selection{}, err
	}
	if len(grammar.All) > 0 {
		if err := f.checkReach(cmd, query); err != nil {
			return selection{}, err
		}
	}
	s := selection{sweeping: query.Sweeping()}
	if s.session, err = f.connect(cmd); err != nil {
		return s, err
	}
	if s.set, err = s.Read(cmd.Context(), s.scope, query.Kinds()...); err != nil {
		return s, err
	}
	s.targets, err = query.Resolve(s.set, s.scope)
	return s, err
}

// checkReach keeps an unset shell variable from widening or moving what a command acts on. If `request $NODE -A`
// worked, it would one day reboot the fleet.
func (f *scopeFlags) checkReach(cmd *cobra.Command, query target.Query) error {
	switch {
	case query.Sweeping():
	case f.all:
		return fmt.Errorf("--all and the name %q exclude each other: leave one out", query[0].Name)
	case f.allNamespaces:
		return fmt.Errorf("-A means the whole fleet, and takes no name such as %q: give its namespace with -n, which `%s status -A` shows", query[0].Name, f.program)
	}
	return refuseEmpty(cmd, "namespace", "context", "kubeconfig")
}

// none is the error for a scope that holds nothing of what is wanted.
func (s session) none(what string) error {
	return fmt.Errorf("there is no %s %s: check -n and --context, or look in all namespaces with -A", what, s.scope)
}

// workloadFlag bounds the look at each workload cluster.
type workloadFlag struct{ durationFlag }

func (f *workloadFlag) addTo(cmd *cobra.Command) {
	f.Duration = 3 * time.Second
	cmd.Flags().Var(f, "workload-timeout", "how long to wait for a workload cluster's Nodes; 0 leaves them, and its kubeconfig Secret, unread")
}

// readClusters reads all about the Clusters of a scope, and if it can, the Nodes of those that wanted picks.
func (s session) readClusters(cmd *cobra.Command, timeout time.Duration, wanted func(*plan.Cluster) bool) (*manifest.Set, []*plan.Cluster, error) {
	set, err := s.ReadAll(cmd.Context(), s.scope)
	if err != nil {
		return nil, nil, err
	}
	display.Warnings(cmd.ErrOrStderr(), set.Warnings...)
	clusters := slices.DeleteFunc(plan.Split(set), func(c *plan.Cluster) bool { return wanted != nil && !wanted(c) })
	s.addNodes(cmd.Context(), clusters, timeout)
	return set, clusters, nil
}

func (s session) addNodes(ctx context.Context, clusters []*plan.Cluster, timeout time.Duration) {
	management.Each(len(clusters), func(i int) {
		c := clusters[i]
		var err error
		c.Live = true
		if c.Nodes, err = s.Nodes(ctx, c.Key(), timeout); err != nil {
			c.NoNodes = err.Error()
		} else if c.Kured, err = s.Kured(ctx, c.Key(), timeout); err != nil {
			c.Kured.Unseen = err.Error()
		}
	})
}
