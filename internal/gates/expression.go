package gates

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/lru"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	// costLimit is for all of a gate's objects together. It is what Kubernetes allows one expression.
	costLimit = 1_000_000
	// interruptEvery is how many steps of a loop pass between two looks at the clock.
	interruptEvery = 100
	keptPrograms   = 512
)

var (
	errTooCostly = fmt.Errorf("its expression costs more than the limit of %d: simplify it, or select fewer objects", costLimit)
	errTooSlow   = errors.New("its expression did not finish in time")

	programs = lru.New(keptPrograms)

	// dialect is Kubernetes' own, whose functions all have a cost.
	dialect = sync.OnceValues(func() (*cel.Env, error) {
		set, err := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).Extend(environment.VersionedOptions{
			IntroducedVersion: version.MajorMinor(1, 0),
			EnvOptions:        []cel.EnvOption{cel.Variable("object", cel.DynType)},
		})
		if err != nil {
			return nil, err
		}
		return set.Env(environment.StoredExpressions)
	})
)

func compile(expression string) (cel.Program, error) {
	cached, _ := programs.Get(expression)
	if program, ok := cached.(cel.Program); ok {
		return program, nil
	}
	env, err := dialect()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf(`does not compile, at line %d, column %d: %s; write CEL over object, such as object.status.phase == "Ready"`,
			first.Location.Line(), first.Location.Column()+1, prose.Text(first.Message))
	}
	if !tree.OutputType().IsExactType(cel.BoolType) {
		return nil, errors.New(`must give true or false: compare the value, as in object.status.phase == "Ready" or object.status.ready == true`)
	}
	program, err := env.Program(tree, cel.CostLimit(costLimit), cel.InterruptCheckFrequency(interruptEvery))
	if err != nil {
		return nil, fmt.Errorf("does not compile: %s", prose.Text(err.Error()))
	}
	programs.Add(expression, program)
	return program, nil
}

// judgeObjects returns nil if the expression is true for each. They are unstructured because they may be of any kind.
func judgeObjects(ctx context.Context, program cel.Program, kind string, objects []unstructured.Unstructured) error {
	var unsafe []string
	var spent uint64
	for i := range objects {
		result, details, err := program.ContextEval(ctx, map[string]any{"object": objects[i].Object})
		if cost := details.ActualCost(); cost != nil {
			spent += *cost
		}
		cancelled, stopped := errors.AsType[interpreter.EvalCancelledError](err)
		switch {
		case spent > costLimit || (stopped && cancelled.Cause == interpreter.CostLimitExceeded):
			return errTooCostly
		case ctx.Err() != nil:
			return errTooSlow
		case err != nil:
			return fmt.Errorf("its expression gives no answer for %s %s: %w", kind, nameOf(&objects[i]), err)
		case result != types.True:
			unsafe = append(unsafe, nameOf(&objects[i]))
		}
	}
	if len(unsafe) > 0 {
		return fmt.Errorf("its expression is false for %s %s", kind, prose.Names(unsafe))
	}
	return nil
}

func nameOf(object *unstructured.Unstructured) string {
	if object.GetNamespace() == "" {
		return object.GetName()
	}
	return object.GetNamespace() + "/" + object.GetName()
}
