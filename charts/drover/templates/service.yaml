apiVersion: v1
kind: Service
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
spec:
  # Each replica has its own metrics, so there is nothing to balance.
  clusterIP: None
  selector:
    {{- include "drover.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
