image:
  # A release's chart names its image. With the chart of a checkout, name the one that you have built and pushed.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:..., instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replaces the name of every object but the CRDs.
fullnameOverride: ""

# One leads and the rest stand by.
replicas: 2

crds:
  # Install and upgrade the CRDs with the chart.
  enabled: true
  # Leave them at uninstall. Removing a CRD deletes every resource of its kind.
  keep: true

serviceAccount:
  create: true
  # Defaults to the release's full name.
  name: ""
  # For IRSA, set eks.amazonaws.com/role-arn. Pod Identity needs no annotation.
  annotations: {}

rbac:
  create: true

# The flags of `drover run`.
operator:
  leaseDuration: 15s
  sweepInterval: 4m
  retryAfter: 30s
  accessEntryDelay: 10s
  awsRate: 5
  logLevel: info
  logFormat: json

# Where /metrics, /healthz and /readyz are served. The kubelet must reach it; in an IPv6 cluster, set host to "::".
metrics:
  host: 0.0.0.0
  port: 8080

serviceMonitor:
  enabled: false
  interval: 30s
  # Whatever your Prometheus selects by.
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # The names of alerts to leave out.
  disabled: []
  # Where docs/runbooks.md is served, for each alert's runbook_url. A release's chart names its own.
  runbookURL: ""

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Sized for 500 groups and 2,500 Nodes: see docs/performance.md. No CPU limit: a throttled leader can lose its lease.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# Drover is safest off the nodes whose access it may have to restore. Were that required, a replica evicted from a
# group that Drover has adopted would have nowhere to go, and the group's roll would never finish.
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - key: eks.drover.dev/nodegroup
              operator: DoesNotExist
# Each is given the pods' labels as its selector, unless it has one. A small cluster still runs both replicas.
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podLabels: {}
podAnnotations: {}
# For credentials outside EKS, or a private certificate authority.
env: []
envFrom: []
volumes: []
volumeMounts: []
