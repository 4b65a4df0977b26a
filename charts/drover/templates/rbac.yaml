{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "drover.fullname" . }}
  labels:
    {{- include "drover.labels" . | nindent 4 }}
rules:
  # The patches are of finalizers.
  - apiGroups: [eks.drover.dev]
    resources: [workloadclusters, nodegroups, identitymappings]
    verbs: [get, list, watch, patch]
  - apiGroups: [eks.drover.dev]
    resources: [workloadclusters/status, nodegroups/status, identitymappings/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # A deletion is held if it comes from the removal of a namespace or a CRD.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodegroups.eks.drover.dev, identitymappings.eks.drover.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "drover.fullname" . }}
  labels:
    {{- include "drover.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "drover.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "drover.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
rules:
  # Leader election. RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [drover]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "drover.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "drover.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
