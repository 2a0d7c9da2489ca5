{{- /* The page. crd-ref-docs starts at the template of this name. */ -}}
{{- define "gvList" -}}
{{- $api := index . 0 -}}
<!-- `make generate` writes this page from api/v1alpha1. Edit the comments there. -->

# API reference

The kinds of `{{ $api.GroupVersionString }}` are {{ range $i, $kind := $api.SortedKinds }}{{ if $i }}, {{ end }}{{ markdownRenderLocalLink $kind }}{{ end }}. All are namespaced. For the annotations, see [Requests](requests.md#by-annotation), [Hooks](gates.md#holding-a-stage-with-an-annotation) and [Stored state](architecture.md#stored-state).

A field is optional unless it is marked as required. A policy's defaults are in the descriptions and are not stored, since [policies merge](policies.md#several-policies). The webhooks check more than is listed here, such as the syntax of windows.

## Kinds
{{ range $api.SortedKinds }}{{ template "type" ($api.TypeForKind .) }}{{ end }}
## Types
{{ range $api.SortedTypes }}{{ if and .References .Members (not .GVK) }}{{ template "type" . }}{{ end }}{{ end }}
{{- end -}}

{{- define "type" }}
### {{ .Name }}

{{ template "text" .Doc }}
{{- with .SortedReferences }} Part of {{ range $i, $type := . }}{{ if $i }}, {{ end }}{{ markdownRenderLocalLink $type.Name }}{{ end }}.{{ end }}

| Field | Type | Description | Validation |
|---|---|---|---|
{{ range .Members }}{{ if ne .Name "metadata" }}{{ template "field" (dict "field" . "parent" $) }}
{{ end }}{{ end }}
{{- range index .Markers "kubebuilder:validation:XValidation" }}{{ if not .FieldPath }}
Rule: {{ .Message }}.
{{ end }}{{ end }}
{{- end -}}

{{- /* A comment on one line, with nothing that Markdown would take for a table's edge or a tag. */ -}}
{{- define "text" }}{{ regexReplaceAll `\s+` (trim .) " " | replace "|" `\|` | replace "<" "&lt;" }}{{ end -}}
