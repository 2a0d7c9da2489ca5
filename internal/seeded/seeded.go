// Package seeded makes property tests try the same cases in every run. Only tests import it.
package seeded

import (
	"flag"
	"strconv"
)

// Properties has rapid try so many cases from a fixed seed, and leave no file behind. A flag that was given, such as
// -rapid.seed or -rapid.checks, stays as it is.
func Properties(checks int) error {
	unset := map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"}
	flag.Visit(func(f *flag.Flag) { delete(unset, f.Name) })
	for name, value := range unset {
		if err := flag.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}
