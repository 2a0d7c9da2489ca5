package rules

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// merger picks each setting from one of several policies, and notes which.
type merger struct {
	policies []*Policy
	origins  map[string]string
}

// pick returns one setting: that of the highest priority that sets it, then the safer, then the first.
// The zero value means unset; safer may be nil.
func pick[T comparable](m merger, path string, get func(*Policy) T, safer func(a, b T) bool) T {
	var unset, best T
	var priority int32
	for _, p := range m.policies {
		value := get(p)
		if value == unset {
			continue
		}
		rank := cmp.Compare(p.Spec.Priority, priority)
		if best == unset || rank > 0 || (rank == 0 && safer != nil && safer(value, best)) {
			best, priority, m.origins[path] = value, p.Spec.Priority, p.Name
		}
	}
	return best
}

// pickList takes a list whole.
func pickList[T any](m merger, path string, get func(*Policy) []T) []T {
	return ptr.Deref(pick(m, path, func(p *Policy) *[]T {
		if list := get(p); list != nil {
			return &list
		}
		return nil
	}, nil), nil)
}

func smaller(a, b *int32) bool              { return *a < *b }
func larger(a, b *int32) bool               { return *a > *b }
func off(a, b *bool) bool                   { return !*a && *b }
func on(a, b *bool) bool                    { return *a && !*b }
func selectsAll(a, b *labels.Selector) bool { return (*a).Empty() && !(*b).Empty() }

func earlierOf[T comparable](order ...T) func(a, b T) bool {
	return func(a, b T) bool { return slices.Index(order, a) < slices.Index(order, b) }
}
