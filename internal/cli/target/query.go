// Package target works out which objects the command's arguments name.
package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Kind is the kind of an object that can be named. The zero value is that of a bare name.
type Kind string

// The kinds.
const (
	Machine       Kind = "Machine"
	Node          Kind = "Node"
	Deployment         = Kind(rules.TargetDeployment)
	Pool               = Kind(rules.TargetPool)
	ControlPlane       = Kind(rules.TargetControlPlane)
	Cluster            = Kind(rules.TargetCluster)
	MachineReboot Kind = "MachineReboot"
	RollingReboot Kind = "RollingReboot"
)

// Word is the kind as it is typed.
func (k Kind) Word() string { return strings.ToLower(string(k)) }

// ParseKind reads a kind as kubectl would. It is stricter than a RollingReboot's field, because here the word may
// as well be a name, such as kind-control-plane or cp.example.org.
func ParseKind(text string) (Kind, bool) {
	word, group, _ := strings.Cut(Tidy(text), ".")
	word = strings.TrimSuffix(word, "s")
	hyphenated := []string{"control-plane", "machine-deployment", "machine-pool", "machine-reboot", "rolling-reboot"}
	if (group != "" && !strings.HasSuffix(group, "cluster.x-k8s.io")) || (strings.Contains(word, "-") && !slices.Contains(hyphenated, word)) {
		return "", false
	}
	word = strings.ReplaceAll(word, "-", "")
	for _, kind := range []Kind{Machine, Node, MachineReboot, RollingReboot} {
		if word == kind.Word() {
			return kind, true
		}
	}
	if word == "ma" {
		return Machine, true
	}
	kind, known := rules.ParseTargetKind(word)
	return Kind(kind), known
}

// Grammar is what one command takes.
type Grammar struct {
	// Kinds may be spelt out. Bare are those that a name alone may be of, and All those that --all alone stands for.
	Kinds, Bare, All []Kind
}

// Ref is an object as a person named it. No name means all of the kind.
type Ref struct {
	// Kinds are those that it may be of.
	Kinds []Kind
	Name  string
}

// Query is what some arguments ask for.
type Query []Ref

// Parse reads NAME..., KIND/NAME... or KIND NAME.... With all, it also takes a KIND alone, or nothing.
func (g Grammar) Parse(args []string, all bool) (Query, error) {
	kinds := g.Bare
	if len(args) == 0 {
		kinds = g.All
	} else if kind, named := ParseKind(args[0]); named && !strings.Contains(args[0], "/") {
		if err := g.allows(kind, args[0]); err != nil {
			return nil, err
		}
		kinds, args = []Kind{kind}, args[1:]
	}
	var query Query
	if len(args) == 0 {
		if !all || len(kinds) == 0 {
			return nil, errors.New(g.usage())
		}
		for _, kind := range kinds {
			query = append(query, Ref{Kinds: []Kind{kind}})
		}
	}
	for _, arg := range args {
		ref := Ref{Kinds: kinds, Name: Tidy(arg)}
		if word, name, found := strings.Cut(arg, "/"); found {
			kind, _ := ParseKind(word)
			if err := g.allows(kind, word); err != nil {
				return nil, err
			}
			ref = Ref{Kinds: []Kind{kind}, Name: Tidy(name)}
		}
		if ref.Name == "" {
			return nil, fmt.Errorf("the argument %q has no name in it", arg)
		}
		query = append(query, ref)
	}
	return query, nil
}

func (g Grammar) allows(kind Kind, word string) error {
	if slices.Contains(g.Kinds, kind) {
		return nil
	}
	return fmt.Errorf("%q is not a kind that this command takes: use %s; a namespace goes after -n", word, g.words())
}

func (g Grammar) usage() string {
	text := "name what is meant, as NAME or KIND/NAME, where KIND is " + g.words()
	if len(g.All) > 0 {
		text += "; or give --all for the whole namespace, or -A for the fleet"
	}
	return text
}

func (g Grammar) words() string {
	words := make([]string, len(g.Kinds))
	for i, kind := range g.Kinds {
		words[i] = kind.Word()
	}
	return display.Series(words, "or")
}

// Kinds returns those that must be read to answer the query.
func (q Query) Kinds() []Kind {
	var kinds []Kind
	for _, ref := range q {
		kinds = append(kinds, ref.Kinds...)
	}
	return kinds
}

// Sweeping reports whether the query is for all of a kind, so that nobody has picked each object.
func (q Query) Sweeping() bool {
	return len(q) > 0 && q[0].Name == ""
}

// Tidy forgives how a name was typed. It goes by names being in lower case, with no spaces.
func Tidy(text string) string {
	return strings.ToLower(strings.TrimSpace(text))
}
