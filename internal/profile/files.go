package profile

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const (
	publicMode, privateMode = 0o644, 0o600
	root                    = "root"
)

var accountName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,30}[A-Za-z0-9_.$-]?$`)

func (p *Profile) compileFiles(at *field.Path) {
	for i, source := range p.Spec.Files {
		at := at.Index(i)
		c := &claim{at: at.Child("path"), action: source.Action, file: &hostspec.File{Path: strings.TrimSpace(source.Path)}}
		if cure := cmp.Or(uncleanPath(c.file.Path), reservedPath(c.file.Path)); cure != "" {
			p.fail(field.Invalid(c.at, source.Path, cure))
		}
		p.compileContent(at, source, c)
		c.file.Mode = publicMode
		if c.from != nil && c.from.Kind == Secret {
			c.file.Mode = privateMode
		}
		p.compileMode(at.Child("mode"), source.Mode, c.file)
		p.compileOwner(at.Child("owner"), source.Owner, c.file)
		p.claim(hostspec.FileKey+c.file.Path, c)
	}
}

func (p *Profile) compileContent(at *field.Path, source rebootv1.HostFile, c *claim) {
	from, fromAt := cmp.Or(source.ContentFrom, &rebootv1.FileSource{}), at.Child("contentFrom")
	given := 0
	if source.Content != nil {
		given++
		c.file.Content = []byte(*source.Content)
	}
	if from.Secret != nil {
		given++
		c.from = p.reference(fromAt.Child("secret"), Secret, *from.Secret)
	}
	if from.ConfigMap != nil {
		given++
		c.from = p.reference(fromAt.Child("configMap"), ConfigMap, *from.ConfigMap)
	}
	if from.Image != nil {
		given++
		c.file.Image = p.image(fromAt.Child("image"), *from.Image)
	}
	const choices = "one of content, contentFrom.secret, contentFrom.configMap and contentFrom.image"
	if given == 0 {
		p.fail(field.Required(at.Child("content"), "give "+choices+`; for an empty file, write content: ""`))
	} else if given > 1 {
		p.fail(field.Forbidden(fromAt, "give only "+choices))
	}
}

// reference leaves values out of its errors, since people put the secret itself there by mistake.
func (p *Profile) reference(at *field.Path, kind Kind, source rebootv1.KeyReference) *Reference {
	from := &Reference{Source: sourceOf(kind, source), Key: strings.TrimSpace(source.Key), At: at}
	if len(validation.IsDNS1123Subdomain(from.Name)) > 0 {
		p.fail(field.Invalid(at.Child("name"), field.OmitValueType{},
			"must be the name of a "+string(kind)+" in the profile's own namespace: lower-case letters, digits, '-' and '.'"))
	}
	if len(validation.IsConfigMapKey(from.Key)) > 0 {
		p.fail(field.Invalid(at.Child("key"), field.OmitValueType{}, "must be a key of the "+string(kind)+": letters, digits, '-', '_' and '.'"))
	}
	return from
}

func (p *Profile) image(at *field.Path, source rebootv1.ImageFile) *hostspec.ImageFile {
	image := &hostspec.ImageFile{Reference: strings.TrimSpace(source.Reference), Path: strings.TrimSpace(source.Path)}
	const form = "write it as registry.example/tools@sha256:HEX, with all 64 digits"
	// The kubelet uses this parser.
	if named, err := reference.ParseNormalizedNamed(image.Reference); err != nil {
		p.fail(field.Invalid(at.Child("reference"), source.Reference, "is not an image: "+form+", in lower case and with no https://"))
	} else if _, pinned := named.(reference.Digested); !pinned {
		p.fail(field.Invalid(at.Child("reference"), source.Reference, "must be pinned by digest, since a tag can move: "+form))
	}
	if cure := uncleanPath(image.Path); cure != "" {
		p.fail(field.Invalid(at.Child("path"), source.Path, cure))
	}
	return image
}

func (p *Profile) compileMode(at *field.Path, source string, file *hostspec.File) {
	text := strings.ToLower(strings.TrimSpace(source))
	if text == "" {
		return
	}
	digits := strings.TrimPrefix(text, "0o")
	mode, err := strconv.ParseUint(digits, 8, 12)
	if err != nil || len(digits) < 3 {
		p.fail(field.Invalid(at, source, `must be three or four octal digits in quotes, such as "0644" or "0755"`))
	}
	file.Mode = uint32(mode)
}

func (p *Profile) compileOwner(at *field.Path, source string, file *hostspec.File) {
	user, group, hasGroup := strings.Cut(strings.TrimSpace(source), ":")
	file.User, file.Group = account(user), account(group)
	// To chown, "USER:" means the user's own group, which only the host knows.
	if file.User == "" || file.Group == "" || (hasGroup && group == "") {
		p.fail(field.Invalid(at, source, `must be USER or USER:GROUP, each a name on the host or a number, such as "root:adm" or "1000:1000"`))
	}
}

// account gives a user or a group in one spelling, and is empty for what is neither.
func account(text string) string {
	text = strings.TrimSpace(text)
	id, err := strconv.ParseUint(text, 10, 32)
	switch {
	case text == "" || (err == nil && id == 0):
		return root
	// To chown, the highest number means "leave it".
	case err == nil && id < math.MaxUint32:
		return strconv.FormatUint(id, 10)
	case accountName.MatchString(text):
		return text
	default:
		return ""
	}
}

// checkRestarts follows the units, which say what a file restarts.
func (p *Profile) checkRestarts(at *field.Path) {
	for i, source := range p.Spec.Files {
		if source.Action == rebootv1.HostRestart && len(p.claims[hostspec.FileKey+strings.TrimSpace(source.Path)].restart) == 0 {
			p.fail(field.Invalid(at.Index(i).Child("action"), source.Action, "would restart nothing: list the path in the restartOn of a unit in spec.units"))
		}
	}
}
