package notify

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nicholas-fedor/shoutrrr/pkg/format"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/specialized/generic"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify/scheme"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
)

// maxURLKiB is more than web servers take. Hiding a URL's parts in an error costs the square of its length.
const maxURLKiB = 32

// Receiver sends to one URL. No error of its shows that URL, its host or a token in it.
type Receiver struct {
	service types.Service
	word    wording
	private []string
}

// ReadReceiver returns the receiver that a Secret names.
func ReadReceiver(ctx context.Context, secrets client.Reader, name client.ObjectKey) (*Receiver, error) {
	secret, err := sources.PolicySecret(ctx, secrets, name, "the")
	if err != nil {
		return nil, err
	}
	text, found := secret.Data[rebootv1.NotificationURLKey]
	if !found {
		return nil, fmt.Errorf("the Secret %s has no key %s: put the webhook's URL under it", name.Name, rebootv1.NotificationURLKey)
	}
	receiver, err := ParseReceiver(text)
	if err != nil {
		return nil, fmt.Errorf("the %s in the Secret %s %w", rebootv1.NotificationURLKey, name.Name, err)
	}
	return receiver, nil
}

// ParseReceiver reads a URL as it was pasted, or saved to a file by an editor or PowerShell.
func ParseReceiver(saved []byte) (*Receiver, error) {
	if len(saved) > maxURLKiB<<10 {
		return nil, fmt.Errorf("is larger than %d KiB: give the URL alone", maxURLKiB)
	}
	text, _, err := transform.String(xunicode.BOMOverride(xunicode.UTF8.NewDecoder()), string(saved))
	text = strings.Trim(strings.TrimSpace(text), `"'`)
	address, unreadable := url.Parse(text)
	if err != nil || unreadable != nil || address.Host == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return nil, errors.New("is not a URL: give one, such as https://hooks.slack.com/services/..., and do not encode it twice")
	}
	r := &Receiver{private: privateParts(address)}
	if err := r.connect(address); err != nil {
		return nil, errors.New(r.conceal(err))
	}
	return r, nil
}

func (r *Receiver) connect(address *url.URL) error {
	host, pasted := strings.ToLower(address.Hostname()), scheme.Pasted(address.Scheme)
	outer, wrapped, _ := strings.Cut(address.Scheme, "+")
	switch {
	case !scheme.Supported(address.Scheme):
		return errors.New("is for a service that is not supported: start it with https://, slack://, teams:// or generic://")
	case pasted && host == "hooks.slack.com" && strings.HasPrefix(address.Path, "/services/"):
		token := strings.ReplaceAll(strings.Trim(strings.TrimPrefix(address.Path, "/services/"), "/"), "/", "-")
		return r.use(&slack.Service{}, forSlack, &url.URL{Scheme: slack.Scheme, User: url.UserPassword(slack.HookTokenIdentifier, token), Host: "webhook"})
	case pasted && strings.HasSuffix(host, ".webhook.office.com"):
		return r.useWrapped(&teams.Service{}, forTeamsConnector, address)
	case pasted && (strings.HasSuffix(host, ".logic.azure.com") || strings.HasSuffix(host, ".api.powerplatform.com")):
		service := &generic.Service{}
		return errors.Join(
			service.SetTemplateString("card", "{{.message}}"), r.use(service, forTeamsWorkflow, genericURL(address, "card")))
	case pasted:
		return r.use(&generic.Service{}, forWebhook, genericURL(address, generic.JSONTemplate))
	case address.Scheme == slack.Scheme:
		return r.use(&slack.Service{}, forSlack, address)
	case address.Scheme == teams.Scheme:
		return r.use(&teams.Service{}, forTeamsConnector, address)
	case address.Scheme == generic.Scheme:
		return r.use(&generic.Service{}, forWebhook, address)
	case outer == teams.Scheme:
		return r.useWrapped(&teams.Service{}, forTeamsConnector, address)
	}
	return r.useGenericWrapped(address, wrapped)
}

func (r *Receiver) use(service types.Service, word wording, address *url.URL) error {
	r.service, r.word = service, word
	if err := service.Initialize(address, nil); err != nil {
		return notWhole(service, err)
	}
	return nil
}

func (r *Receiver) useWrapped(service types.CustomURLService, word wording, address *url.URL) error {
	own, err := service.GetConfigURLFromCustom(address)
	if err != nil {
		return notWhole(service, err)
	}
	return r.use(service, word, own)
}

func notWhole(service types.Service, err error) error {
	return fmt.Errorf("is not a whole %s URL: %w", service.GetID(), err)
}

func (r *Receiver) useGenericWrapped(address *url.URL, scheme string) error {
	query := address.Query()
	query.Set("disabletls", format.PrintBool(scheme == "http"))
	own := *address
	own.Scheme, own.RawQuery = generic.Scheme, query.Encode()
	return r.use(&generic.Service{}, forWebhook, &own)
}

// genericURL keeps the library from taking a pasted URL's own parameters, such as title, for its settings.
func genericURL(address *url.URL, template string) *url.URL {
	_, settings := generic.DefaultConfig()
	query := url.Values{"template": {template}, "disabletls": {format.PrintBool(address.Scheme == "http")}}
	for key, values := range address.Query() {
		if slices.Contains(settings.QueryFields(), key) {
			key = format.EscapeKey(key)
		}
		query[key] = values
	}
	own := *address
	own.Scheme, own.RawQuery = generic.Scheme, query.Encode()
	return &own
}

// Send makes one try.
func (r *Receiver) Send(notice Notice) error {
	message, params, err := r.word(notice)
	if err == nil {
		err = r.service.Send(message, &params)
	}
	if err != nil {
		return errors.New(r.conceal(err))
	}
	return nil
}

// quotedURL is how the standard library and shoutrrr put an address into an error.
var quotedURL = regexp.MustCompile(`"[A-Za-z+]+://[^"]*"`)

func (r *Receiver) conceal(err error) string {
	text := quotedURL.ReplaceAllString(err.Error(), "***")
	for _, part := range r.private {
		text = strings.ReplaceAll(text, part, "***")
	}
	return prose.Failure(errors.New(text))
}

// privateParts returns, longest first, a URL's host and its runs of letters and digits that are long enough to be a
// token. Some services give each receiver a host of its own, and that name is then the whole secret.
func privateParts(address *url.URL) []string {
	const shortestToken = 8
	password, _ := address.User.Password()
	all := []string{address.Host, address.User.Username(), password, address.Path, address.RawQuery}
	for _, values := range address.Query() {
		all = append(all, values...)
	}
	parts := strings.FieldsFunc(strings.Join(all, " "), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < shortestToken })
	// A name with no dot may be a plain word, such as Slack's "webhook".
	if strings.ContainsAny(address.Hostname(), ".:") {
		parts = append(parts, address.Host, address.Hostname())
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	return parts
}
