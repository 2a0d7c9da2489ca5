{{- /* One row of a type's table. A type that is only a choice of words has no section, and is spelt out here. */ -}}
{{- define "field" -}}
{{- $parent := .parent }}{{ with .field -}}
{{- $item := .Type -}}
{{- $list := eq (toJson $item.Kind) `"SLICE"` -}}
{{- if $list }}{{ $item = $item.UnderlyingType }}{{ end -}}
{{- if eq (toJson $item.Kind) `"POINTER"` }}{{ $item = $item.UnderlyingType }}{{ end -}}
| `{{ .Name }}` | {{ if $list }}list of {{ end }}{{ template "typeName" $item }} | {{ template "text" (trimPrefix (print .Name " ") .Doc | printf "`%s` %s" .Name) }}
{{- with .Default }} The default is `{{ replace "{  }" "{}" . }}`.{{ end }} | {{ template "validation" (dict "field" . "item" $item "list" $list "parent" $parent) }} |
{{- end }}{{ end -}}

{{- define "typeName" -}}
{{- if eq .Name "IntOrString" }}integer or string
{{- else if eq .Name "Time" }}RFC 3339 time
{{- else if .KeyType }}map of {{ markdownRenderType .ValueType }}
{{- else if .IsAlias }}{{ markdownRenderType .UnderlyingType }}
{{- else }}{{ markdownRenderType . }}
{{- end -}}
{{- end -}}

{{- define "validation" -}}
{{- $prefix := "kubebuilder:validation:" -}}
{{- $bounds := list
  (list "Minimum" "at least %v") (list "Maximum" "at most %v") (list "MinLength" "length ≥ %v") (list "MaxLength" "length ≤ %v")
  (list "Pattern" "matches `%v`") (list "MinItems" "items ≥ %v") (list "MaxItems" "items ≤ %v") (list "MaxProperties" "keys ≤ %v")
  (list "items:Minimum" "each at least %v") (list "items:Maximum" "each at most %v") (list "items:MaxLength" "length of each ≤ %v") -}}
{{- $known := list "Enum" "XValidation" "XIntOrString" "Schemaless" "Type" -}}
{{- $markers := .field.Markers -}}
{{- $rules := list -}}
{{- if index $markers "required" }}{{ $rules = append $rules "**required**" }}{{ end -}}
{{- range index (ternary .item.Markers $markers .list) (print $prefix "Enum") -}}
  {{- $rules = append $rules (printf "one of `%s`" (join "`, `" .)) -}}
{{- end -}}
{{- range $bound := $bounds -}}
  {{- $known = append $known (first $bound) -}}
  {{- range index $markers (print $prefix (first $bound)) }}{{ $rules = append $rules (printf (last $bound) .) }}{{ end -}}
{{- end -}}
{{- /* CEL rules are given by their messages: the field's own, and those of its parent that point at it. */ -}}
{{- $inherited := index .item.Markers (print $prefix "XValidation") -}}
{{- range index $markers (print $prefix "XValidation") -}}
  {{- if not (and $inherited (has . $inherited)) }}{{ $rules = append $rules .Message }}{{ end -}}
{{- end -}}
{{- range index .parent.Markers (print $prefix "XValidation") -}}
  {{- if eq .FieldPath (print "." $.field.Name) }}{{ $rules = append $rules .Message }}{{ end -}}
{{- end -}}
{{- range $name, $_ := $markers -}}
  {{- if and (hasPrefix $prefix $name) (not (has (trimPrefix $prefix $name) $known)) }}{{ fail (print "add words for the marker " $name) }}{{ end -}}
{{- end -}}
{{- template "text" (join "; " $rules) -}}
{{- end -}}
