// Package webhooks refuses bad input when it is written, and warns of input that will not do what it
// seems to. config/webhook/manifests.yaml says which writes reach each webhook.
package webhooks
