package notify

import (
	"encoding/json"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// wording puts a notice as one service takes it. What people wrote must not become a mention or a disguised link.
type wording func(Notice) (message string, params types.Params, err error)

var (
	slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// A connector's card takes both HTML and Markdown.
	connectorText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "[", "&#91;", "*", "&#42;", "_", "&#95;", "`", "&#96;")
)

func forSlack(n Notice) (string, types.Params, error) {
	return slackText.Replace(n.Text), nil, nil
}

func forTeamsConnector(n Notice) (string, types.Params, error) {
	return connectorText.Replace(n.Text), nil, nil
}

func forWebhook(n Notice) (string, types.Params, error) {
	return n.Text, types.Params{
		"event": string(n.Event), "time": prose.Time(n.At), "namespace": n.Namespace, "cluster": n.Cluster,
		"machine": n.Machine, "reboot": n.Reboot, "reason": n.Reason,
	}, nil
}

// element is any part of an Adaptive Card, or the message around it.
type element struct {
	Type        string       `json:"type"`
	Version     string       `json:"version,omitempty"`
	Text        string       `json:"text,omitempty"`
	Body        []element    `json:"body,omitempty"`
	Inlines     []element    `json:"inlines,omitempty"`
	Attachments []attachment `json:"attachments,omitempty"`
}

type attachment struct {
	ContentType string  `json:"contentType"`
	Content     element `json:"content"`
}

// forTeamsWorkflow uses a TextRun, which unlike a TextBlock is not read as Markdown.
func forTeamsWorkflow(n Notice) (string, types.Params, error) {
	card := element{Type: "AdaptiveCard", Version: "1.2", Body: []element{
		{Type: "RichTextBlock", Inlines: []element{{Type: "TextRun", Text: n.Text}}},
	}}
	message, err := json.Marshal(element{
		Type: "message", Attachments: []attachment{{ContentType: "application/vnd.microsoft.card.adaptive", Content: card}},
	})
	return string(message), nil, err
}
