{{- define "waitscope.name" -}}
{{ ternary .Release.Name (printf "%s-waitscope" .Release.Name) (contains "waitscope" .Release.Name) }}
{{- end }}

{{- define "waitscope.selector" -}}
app.kubernetes.io/name: waitscope
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the top context, and more labels. */}}
{{- define "waitscope.metadata" -}}
{{- $top := first . -}}
name: {{ include "waitscope.name" $top }}
namespace: {{ $top.Release.Namespace | quote }}
labels:
  {{- include "waitscope.selector" $top | nindent 2 }}
  app.kubernetes.io/version: {{ $top.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $top.Release.Service }}
  {{- with last . }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* Takes the top context, a kind of the Prometheus Operator, and its `enabled`. Empty unless one is to be made. */}}
{{- define "waitscope.wants" -}}
{{- $isKnown := (first .).Capabilities.APIVersions.Has (printf "monitoring.coreos.com/v1/%s" (index . 1)) }}
{{- $enabled := toString (last .) }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") $isKnown) }}yes{{ end }}
{{- end }}
