// Package budget reads limits on how many Machines may be unavailable at once.
package budget

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	maxLength = 32
	forms     = `write a count such as 2, or a percentage such as "25%"; 0 stops reboots`
)

// Limit is a count of Machines, or a percentage of a group. The zero value allows none.
type Limit struct {
	value   int
	percent bool
}

var syntax = regexp.MustCompile(`^([+-]?\d+)([.,]\d+)? ?(%?)$`)

// Parse reads a count such as "2" or a percentage such as "25%".
func Parse(text string) (Limit, error) {
	if len(text) > maxLength {
		return Limit{}, fmt.Errorf("the limit is %d bytes long: %s", len(text), forms)
	}
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return Limit{}, errors.New("the limit is empty: " + forms)
	}
	parts := syntax.FindStringSubmatch(text)
	if parts == nil {
		return Limit{}, fmt.Errorf("%q is not a limit: %s", text, forms)
	}
	value, err := strconv.ParseInt(parts[1], 10, 32)
	limit := Limit{value: int(value), percent: parts[3] != ""}
	switch {
	case parts[2] != "":
		return Limit{}, fmt.Errorf("%q is not a whole number: %s", text, forms)
	case value < 0:
		return Limit{}, fmt.Errorf("%q is negative: %s", text, forms)
	case limit.percent && value > 100:
		return Limit{}, fmt.Errorf(`%q is more than the whole group: the most is "100%%"`, text)
	case err != nil:
		return Limit{}, fmt.Errorf(`%q is too large: for no limit write "100%%"`, text)
	}
	return limit, nil
}

// FromIntOrString reads a limit from an API field.
func FromIntOrString(v intstr.IntOrString) (Limit, error) {
	return Parse(v.String())
}

// Of returns how many Machines the limit allows in a group of the desired size.
// A percentage rounds down and is at least 1, but 0 and 0% give 0.
func (l Limit) Of(desired int) int {
	if !l.percent || l.value == 0 {
		return l.value
	}
	return max(1, desired*l.value/100)
}

// String returns the limit in the form that Parse reads.
func (l Limit) String() string {
	if l.percent {
		return strconv.Itoa(l.value) + "%"
	}
	return strconv.Itoa(l.value)
}
