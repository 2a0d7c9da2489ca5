package kubelet

import (
	"fmt"
	"strings"
)

// Commands adds the ExecStart settings of one unit file to those of the files before it. They stay as they are
// written, with their quotes, variables and specifiers, so they mean the same in another file.
func Commands(before []string, unitFile []byte) []string {
	var section, joined string
	// The empty line ends a last one that is continued.
	for line := range strings.Lines(string(unitFile) + "\n\n") {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			joined += line[:len(line)-1] + " "
			continue
		}
		line, joined = joined+line, ""
		key, value, _ := strings.Cut(line, "=")
		switch value = strings.TrimSpace(value); {
		case strings.HasPrefix(line, "["):
			section = line
		case section != "[Service]" || strings.TrimSpace(key) != "ExecStart":
		case value == "":
			before = nil
		default:
			before = append(before, value)
		}
	}
	return before
}

// DropIn runs the node's own command with more arguments.
func DropIn(command string, args []string) []byte {
	// After the prefix ":" systemd leaves every $ alone.
	expands := !strings.Contains(command[:len(command)-len(strings.TrimLeft(command, "@-:+!|"))], ":")
	for _, arg := range args {
		if expands {
			arg = strings.ReplaceAll(arg, "$", "$$")
		}
		command += " " + quote(arg)
	}
	return []byte("# Written from a HostProfile: the node's own command, and then kubelet.extraArgs.\n" +
		"[Service]\nExecStart=\nExecStart=" + command + "\n")
}

func quote(arg string) string {
	var quoted strings.Builder
	for _, b := range []byte(arg) {
		switch {
		case b == '%':
			quoted.WriteString("%%")
		case b == '"' || b == '\\':
			quoted.Write([]byte{'\\', b})
		case b < ' ' || b == 0x7f:
			fmt.Fprintf(&quoted, `\x%02x`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}
