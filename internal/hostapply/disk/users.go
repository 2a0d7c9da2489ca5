package disk

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
)

// UID finds a user in the host's /etc/passwd, or takes a number.
func (d Disk) UID(user string) (int, error) { return d.id("user", user, "/etc/passwd") }

// GID finds a group in the host's /etc/group, or takes a number.
func (d Disk) GID(group string) (int, error) { return d.id("group", group, "/etc/group") }

func (d Disk) id(noun, name, file string) (int, error) {
	if name == "" || name == "root" {
		return 0, nil
	}
	if id, ok := parseID(name); ok {
		return id, nil
	}
	content, err := d.Read(file)
	if err != nil && !hostfs.Absent(err) {
		return 0, err
	}
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] == name {
			if id, ok := parseID(fields[2]); ok {
				return id, nil
			}
		}
	}
	return 0, fmt.Errorf("the host has no %s %q in %s; create it first, or give a number", noun, name, file)
}

// parseID refuses the highest number, which tells chown to change nothing.
func parseID(text string) (int, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return int(id), err == nil && id != math.MaxUint32
}
