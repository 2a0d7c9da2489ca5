package kured

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// maxEntries is many times the number of kured's flags.
const maxEntries = 1000

// variablesWinSince is the release from which a variable is applied after the flags, and not only in place of one.
var variablesWinSince = version.MustParseGeneric("1.16.2")

// Settings is what kured makes of its arguments and variables.
type Settings struct {
	Flags
	// Release is nil if the image's tag does not say.
	Release *version.Version
	// Unknown says, by flag, what would have to be read to know its value.
	Unknown map[string]string
	// Strange are the flags, with their dashes, and the KURED_ variables that kured 1.23 does not have.
	Strange []string
	// Surprises say where kured does not do what the manifest seems to ask.
	Surprises []string
	// Faults say why the settings cannot be read, or why kured would not start.
	Faults []error

	set *pflag.FlagSet
	env *environment
}

// Read works out the settings of a container that Container has returned.
func Read(ds *appsv1.DaemonSet, c *corev1.Container, sources Sources) *Settings {
	s := &Settings{Release: releaseOf(c), Unknown: map[string]string{}, env: &environment{}}
	s.set = s.define()
	if len(c.Command)+len(c.Args)+len(c.Env)+len(c.EnvFrom) > maxEntries {
		s.fault("its container has more than %d arguments and variables: in a copy, keep only those of kured", maxEntries)
		return s
	}
	s.env = environmentOf(ds, c, sources)
	if !startsDirectly(*c) {
		s.fault("its container starts %q and not kured itself, so what kured is given cannot be told: "+
			"in a copy, make the command /usr/bin/kured and put each flag in args", firstWord(c.Command[0]))
		return s
	}
	var args []text
	for _, arg := range slices.Concat(c.Command[min(1, len(c.Command)):], c.Args) {
		args = append(args, s.env.expand(arg))
	}
	if s.env.overflows() {
		s.fault("its references to variables come to more than %d MiB: in a copy, write kured's arguments out", maxExpandedMiB)
		return s
	}
	for last := "the program"; len(args) > 0; {
		last, args = s.readArgument(last, args)
	}
	s.set.VisitAll(s.readVariable)
	for _, name := range slices.Sorted(maps.Keys(s.env.variables)) {
		if strings.HasPrefix(strings.ToUpper(name), variablePrefix) && !slices.ContainsFunc(s.Names(), func(flag string) bool { return variableOf(flag) == name }) {
			s.Strange = append(s.Strange, name)
		}
	}
	return s
}

// Names returns those of all flags.
func (s *Settings) Names() []string {
	var names []string
	s.set.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}

// Given reports whether a flag is set, if only to its default.
func (s *Settings) Given(flag string) bool {
	return s.set.Changed(flag)
}

// InUse reports whether a flag has, or may have, another value than its default.
func (s *Settings) InUse(flag string) bool {
	f := s.set.Lookup(flag)
	return s.Unknown[flag] != "" || f.Value.String() != f.DefValue
}

// Variable returns one of the container's. It is empty if it is not set, and known is false if that cannot be told.
func (s *Settings) Variable(name string) (value string, known bool) {
	v, _ := s.env.lookup(name)
	return v.value, v.missing == ""
}

func (s *Settings) fault(format string, args ...any) {
	s.Faults = append(s.Faults, fmt.Errorf(format, args...))
}

func (s *Settings) surprise(format string, args ...any) {
	s.Surprises = append(s.Surprises, fmt.Sprintf(format, args...))
}

var (
	leadingWord = regexp.MustCompile(`^[\w./-]*`)
	// Anything else may be a part of a secret, and is not repeated.
	harmless = regexp.MustCompile(`^[a-zA-Z,]{1,9}$|^[\d:]{1,8}$`)
)

func firstWord(s string) string {
	return leadingWord.FindString(strings.TrimSpace(s))
}

// readArgument takes one flag, with its value, off the arguments. Messages place a stray word after the last flag.
func (s *Settings) readArgument(last string, args []text) (read string, rest []text) {
	arg, rest := args[0], args[1:]
	key, value, hasValue := strings.Cut(arg.value, "=")
	flag := s.set.Lookup(strings.TrimPrefix(key, "--"))
	switch {
	case arg.missing != "" && strings.Contains(key, "$("):
		s.fault("the argument after %s comes from %s, and could be any flag: add that to the input, or write the argument out", last, arg.missing)
	case arg.value == "--":
		if len(rest) > 0 {
			s.surprise("kured ignores all arguments after --, and so does the policy")
		}
		return last, nil
	case !strings.HasPrefix(strings.TrimLeft(key, " "), "-"):
		s.stray(last, arg.value)
	case !strings.HasPrefix(key, "--") || key != firstWord(key):
		s.fault("kured would not start with the argument that begins %q: write each flag as an item of its own, as --flag=value", firstWord(key))
	case flag == nil:
		s.Strange = append(s.Strange, key)
	case hasValue:
		s.assign(key, flag, text{value, arg.missing})
	case flag.NoOptDefVal != "":
		s.assign(key, flag, text{value: flag.NoOptDefVal})
	case len(rest) == 0:
		s.fault("kured would not start, because %s has no value: write %[1]s=VALUE", key)
	default:
		s.assign(key, flag, rest[0])
		return key, rest[1:]
	}
	if strings.HasPrefix(key, "--") {
		return firstWord(key), rest
	}
	return last, rest
}

func (s *Settings) stray(last, word string) {
	switch {
	case word == "" || slices.Contains(s.Strange, last):
	case harmless.MatchString(word):
		s.surprise("kured ignores the argument %q after %s, and so does the policy: a boolean's value, or a list, is written --flag=a,b", word, last)
	default:
		s.surprise("kured ignores the argument after %s, which is no flag, and so does the policy", last)
	}
}

func (s *Settings) readVariable(flag *pflag.Flag) {
	name := variableOf(flag.Name)
	v, set := s.env.lookup(name)
	old := s.Release != nil && s.Release.LessThan(variablesWinSince)
	given, kind := flag.Changed || s.Unknown[flag.Name] != "", flag.Value.Type()
	_, written := s.env.variables[name]
	switch {
	case !set || (old && v == text{}):
		return
	case old && given:
		if written {
			s.surprise("kured %s ignores %s, because --%s is given, and so does the policy", s.Release, name, flag.Name)
		}
		return
	case !old && kind == "stringArray":
		if written {
			s.surprise("kured ignores %s, and so does the policy: only --%s has an effect", name, flag.Name)
		}
		return
	case !given || v.missing != "":
	case kind == "stringSlice":
		s.surprise("kured adds %s to --%s, and so does the policy", name, flag.Name)
	case v.value != flag.Value.String():
		s.surprise("kured lets %s override --%s, and so does the policy", name, flag.Name)
	}
	// In a variable, a leading zero does not make a number octal.
	if n, err := strconv.Atoi(v.value); err == nil && kind == "int" && !old {
		v.value = strconv.Itoa(n)
	}
	s.assign(name, flag, v)
}

// valueForms are for the types that can refuse a value. None of their flags holds a secret.
var valueForms = map[string]string{
	"bool": "true or false", "int": "a whole number", "duration": "a duration such as 90s or 1h30m", "stringSlice": "a list such as a,b",
}

func (s *Settings) assign(origin string, flag *pflag.Flag, v text) {
	if v.missing != "" {
		s.Unknown[flag.Name] = v.missing
		return
	}
	if _, grows := flag.Value.(pflag.SliceValue); !grows {
		delete(s.Unknown, flag.Name)
	}
	if s.set.Set(flag.Name, v.value) != nil {
		s.fault("kured would not start, because %s is %q: write %s", origin, v.value, valueForms[flag.Value.Type()])
	}
}
