{{- define "drover.fullname" -}}
{{- $ofRelease := ternary .Release.Name (printf "%s-drover" .Release.Name) (contains "drover" .Release.Name) -}}
{{- .Values.fullnameOverride | default $ofRelease | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "drover.selectorLabels" -}}
app.kubernetes.io/name: drover
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "drover.labels" -}}
{{ include "drover.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "drover-%s" .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end -}}

{{/* The name, namespace and labels that every namespaced object has. It ends inside `labels`, so more may follow. */}}
{{- define "drover.metadata" -}}
name: {{ include "drover.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "drover.labels" . | nindent 2 }}
{{- end -}}

{{- define "drover.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "drover.fullname" .) -}}
{{- else -}}
{{- required "set serviceAccount.name, since serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{- define "drover.image" -}}
{{- $image := .Values.image -}}
{{- required "set image.repository to where you have pushed the image; see docs/release-files.md" $image.repository -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end -}}

{{- define "drover.metricsAddress" -}}
{{- $host := .Values.metrics.host -}}
{{- ternary (printf "[%s]" $host) $host (contains ":" $host) }}:{{ .Values.metrics.port -}}
{{- end -}}
