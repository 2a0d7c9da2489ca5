package simhost

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
)

const vendorDir = "/usr/lib/systemd/system"

// Definition is what a unit's files say. They are read here with no code of the product's, which they test.
type Definition struct {
	Files  []string
	Masked bool
	Values map[string][]string
}

func (d Definition) last(key string) string {
	if values := d.Values[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// name follows a path's links inside the host.
func (h *Host) name(path string) string {
	name, err := securejoin.SecureJoin(h.Root(), path)
	if err != nil {
		return filepath.Join(h.dir, "nowhere")
	}
	return name
}

func (h *Host) load(name string) Definition {
	d := Definition{Values: map[string][]string{}}
	dropIns := map[string]string{}
	for _, dir := range []string{vendorDir, layout.UnitDir} {
		file := dir + "/" + name
		if _, err := os.Stat(h.name(file)); err == nil {
			d.Files = []string{file}
		} else if h.name(file) == h.name("/dev/null") {
			return Definition{Masked: true}
		}
		entries, _ := os.ReadDir(h.name(file + ".d")) // Most have none.
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".conf") {
				dropIns[entry.Name()] = file + ".d/" + entry.Name()
			}
		}
	}
	if len(d.Files) == 0 {
		return d
	}
	for _, dropIn := range slices.Sorted(maps.Keys(dropIns)) {
		d.Files = append(d.Files, dropIns[dropIn])
	}
	for _, file := range d.Files {
		for _, setting := range h.settingsIn(file) {
			if key, value, _ := strings.Cut(setting, "="); value == "" {
				delete(d.Values, key)
			} else {
				d.Values[key] = append(d.Values[key], value)
			}
		}
	}
	return d
}

func (h *Host) settingsIn(file string) (settings []string) {
	content, _ := os.ReadFile(h.name(file)) // One that is missing sets nothing.
	for line := range strings.Lines(strings.ReplaceAll(string(content), "\\\n", " ")) {
		if line = strings.TrimSpace(line); strings.Contains(line, "=") && line[0] != '#' {
			settings = append(settings, line)
		}
	}
	return settings
}

var (
	word     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|\S+`)
	variable = regexp.MustCompile(`\$\$|\$\{\w*\}`)
	wholeVar = regexp.MustCompile(`^\$\w+$`)
	// specifier stands for all that systemd knows.
	specifier = strings.NewReplacer("%%", "%", "%H", "node")
)

func words(text string) []string {
	found := word.FindAllString(specifier.Replace(text), -1)
	for i, each := range found {
		if unquoted, err := strconv.Unquote(each); err == nil {
			found[i] = unquoted
		} else {
			found[i] = strings.Trim(each, "'")
		}
	}
	return found
}

// commandOf gives the arguments of a service's last command, with its variables put in.
func (h *Host) commandOf(u *unit) (args []string) {
	settings := words(strings.Join(u.Values["Environment"], " "))
	for _, file := range u.Values["EnvironmentFile"] {
		settings = append(settings, h.settingsIn(strings.TrimPrefix(file, "-"))...)
	}
	environment := map[string]string{"$": "$"}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		environment[key] = strings.Trim(value, `"`)
	}
	for _, each := range words(u.last("ExecStart")) {
		if wholeVar.MatchString(each) {
			args = append(args, strings.Fields(environment[each[1:]])...)
			continue
		}
		args = append(args, variable.ReplaceAllStringFunc(each, func(name string) string { return environment[strings.Trim(name[1:], "{}")] }))
	}
	return args
}
