{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- $job := printf "job=%q" (include "drover.fullname" .) }}
{{- $group := (.Files.Get "files/alerts.yaml" | replace `job="drover"` $job | fromYaml).groups | first }}
{{- $rules := list }}
{{- $unknown := $values.disabled | default list }}
{{- range $group.rules }}
{{- if $values.runbookURL }}
{{- $_ := set .annotations "runbook_url" (replace "docs/runbooks.md" $values.runbookURL .annotations.runbook_url) }}
{{- end }}
{{- if has .alert $unknown }}
{{- $unknown = without $unknown .alert }}
{{- else }}
{{- $rules = append $rules (set . "labels" (merge dict ($values.alertLabels | default dict) .labels)) }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabled names no such alert: %s" (join ", " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
    {{- with $values.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
