// Package simulation runs the packages that decide through seeded random worlds full of faults, and checks the
// promises at every write. It has only tests; docs/faults.md says what they cover.
package simulation
