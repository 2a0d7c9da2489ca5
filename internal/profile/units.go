package profile

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const unitDirectory = layout.UnitDir + "/"

var (
	// unitName captures what comes before an @, the @ with the instance, and the type.
	unitName   = regexp.MustCompile(`^([\w:\\-][\w:.\\-]*)(@[\w:.@\\-]*)?(\.(?:` + layout.UnitTypes + `))$`)
	dropInName = regexp.MustCompile(`^\w[\w:.@+-]*\.conf$`)
)

// compileUnits follows the kubelet and the files, whose changes it makes restart units.
func (p *Profile) compileUnits(at *field.Path) {
	units := map[string]rebootv1.HostUnit{}
	for i, unit := range p.Spec.Units {
		if unit.Name = strings.TrimSpace(unit.Name); p.checkUnitName(at.Index(i).Child("name"), unit.Name, units) {
			units[unit.Name] = unit
			p.linkFiles(at.Index(i).Child("restartOn"), unit)
		}
	}
	for i, source := range p.Spec.Units {
		if unit, valid := units[strings.TrimSpace(source.Name)]; valid {
			source.Name = unit.Name
			p.compileUnit(at.Index(i), source, running(unit.Name, units))
		}
	}
	for _, c := range p.claims {
		for _, name := range c.restart {
			c.action = c.action.AtLeast(rebootv1.HostRestart).AtLeast(units[name].Action)
		}
	}
}

func (p *Profile) checkUnitName(at *field.Path, name string, earlier map[string]rebootv1.HostUnit) bool {
	switch _, listed := earlier[name]; {
	case !unitName.MatchString(name):
		p.fail(field.Invalid(at, name, "must be a unit's name with its type in lower case, such as chrony.service or fstrim.timer, and no directory"))
	case reservedPath(unitDirectory+name) != "":
		p.fail(field.Invalid(at, name, reservedPath(unitDirectory+name)))
	case listed:
		p.fail(field.Invalid(at, name, "is listed twice: join the two entries"))
	default:
		return true
	}
	return false
}

func (p *Profile) linkFiles(at *field.Path, unit rebootv1.HostUnit) {
	for i, name := range unit.RestartOn {
		if c := p.claims[hostspec.FileKey+strings.TrimSpace(name)]; c != nil {
			c.restart = append(c.restart, unit.Name)
		} else {
			p.fail(field.Invalid(at.Index(i), name, "must be the path of a file in this profile's spec.files"))
		}
	}
}

// running names what runs from a unit's files: the unit itself or, for a template, its instances among the units.
func running(name string, units map[string]rebootv1.HostUnit) []string {
	if !isTemplate(name) {
		return []string{name}
	}
	var instances []string
	for other := range units {
		if other != name && unitName.ReplaceAllString(other, "$1@$3") == name && strings.Contains(other, "@") {
			instances = append(instances, other)
		}
	}
	return instances
}

func isTemplate(name string) bool {
	return unitName.FindStringSubmatch(name)[2] == "@"
}

func (p *Profile) compileUnit(at *field.Path, unit rebootv1.HostUnit, restart []string) {
	action := unit.Action.AtLeast(rebootv1.HostRestart)
	claimFile := func(at *field.Path, name, content string) {
		file := &hostspec.File{Path: unitDirectory + name, Mode: publicMode, User: root, Group: root, Content: []byte(content)}
		p.claim(hostspec.FileKey+file.Path, &claim{at: at, action: action, restart: restart, file: file})
	}
	if unit.Content != "" {
		claimFile(at.Child("content"), unit.Name, unit.Content)
	}
	for i, dropIn := range unit.DropIns {
		at, name := at.Child("dropIns").Index(i).Child("name"), strings.TrimSpace(dropIn.Name)
		below := unit.Name + ".d/" + name
		if !dropInName.MatchString(name) {
			p.fail(field.Invalid(at, dropIn.Name, "must be a file's name that ends in .conf, such as 50-limits.conf, with no directory"))
		} else if cure := reservedPath(unitDirectory + below); cure != "" {
			p.fail(field.Invalid(at, dropIn.Name, cure))
		} else {
			claimFile(at, below, dropIn.Content)
		}
	}
	switch {
	case isTemplate(unit.Name) && (unit.Enabled != nil || len(unit.RestartOn) > 0):
		p.fail(field.Invalid(at.Child("name"), unit.Name, "is a template, which cannot run: give enabled and restartOn to an instance, such as "+
			strings.Replace(unit.Name, "@", "@one", 1)))
	case unit.Enabled == nil:
	case unit.Name == hostspec.KubeletUnit && !*unit.Enabled:
		p.fail(field.Forbidden(at.Child("enabled"), "the kubelet cannot be disabled: to take a node out of service, cordon it or delete its Machine"))
	default:
		p.claim(hostspec.UnitKey+unit.Name, &claim{at: at.Child("enabled"), action: action, unit: &hostspec.Unit{Name: unit.Name, Enabled: *unit.Enabled}})
	}
}
