# A Prometheus rule file. The chart makes a PrometheusRule of it, with its own Service's name as the job
# and prometheusRule.runbookURL as the runbooks' address.
# Other operators export controller_runtime_* and leader_election_* too, so every selector names the job.
groups:
  - name: drover
    rules:
      - alert: DroverResourceStalled
        expr: |-
          max by (workload_cluster, kind, resource_namespace, name, reason) (
            drover_resource_condition{job="drover", type="Stalled", reason!~"RolledBack|RepairStopped|NodesNotJoining|NodesNotReady|InsufficientCapacity|QuotaExceeded|KmsKeyUnusable|LaunchRefused|SubnetFull|SubnetHasNoRoute|RoleNotAuthorised|RoleLacksPolicy|ControlPlaneUnreachable|BootstrapFailed"}
          ) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} of cluster {{ $labels.workload_cluster }} is stalled: {{ $labels.reason }}."
          description: Its Ready condition gives the cause and the remedy.
          runbook_url: docs/runbooks.md#droverresourcestalled

      # These reasons appear only once a cause is certain or joinTimeout has passed, so there is little more to wait for.
      - alert: DroverNodesNotJoining
        expr: |-
          max by (workload_cluster, resource_namespace, name) (
            drover_resource_condition{job="drover", type="Stalled", reason=~"NodesNotJoining|NodesNotReady|InsufficientCapacity|QuotaExceeded|KmsKeyUnusable|LaunchRefused|SubnetFull|SubnetHasNoRoute|RoleNotAuthorised|RoleLacksPolicy|ControlPlaneUnreachable|BootstrapFailed"}
          ) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Nodes of {{ $labels.resource_namespace }}/{{ $labels.name }} are not joining cluster {{ $labels.workload_cluster }}."
          description: The NodeGroup's Ready condition gives the cause, and drover diagnose lists what was checked.
          runbook_url: docs/runbooks.md#drovernodesnotjoining

      # A group that is being made is not Available either, so it gets time to start. The reason is left out, since a
      # new one would restart the wait.
      - alert: DroverNodeGroupUnavailable
        expr: |-
          max by (workload_cluster, resource_namespace, name) (
            drover_resource_condition{job="drover", type="Available"}
          ) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource_namespace }}/{{ $labels.name }} of cluster {{ $labels.workload_cluster }} lacks usable nodes."
          description: The NodeGroup's Available condition gives the cause, and drover diagnose lists what was checked.
          runbook_url: docs/runbooks.md#drovernodegroupunavailable

      # Nodes are due to be replaced, so they have been unhealthy for a while already.
      - alert: DroverRepairStopped
        expr: max by (workload_cluster, resource_namespace, name) (drover_nodegroup_repair_stopped{job="drover"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Bad nodes of {{ $labels.resource_namespace }}/{{ $labels.name }} in cluster {{ $labels.workload_cluster }} are not being replaced."
          description: The NodeGroup's status.replacement.stopped gives the cause and the remedy.
          runbook_url: docs/runbooks.md#droverrepairstopped

      - alert: DroverRolledBack
        expr: max by (workload_cluster, resource_namespace, name) (drover_nodegroup_rolled_back{job="drover"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource_namespace }}/{{ $labels.name }} of cluster {{ $labels.workload_cluster }} has been rolled back."
          description: It runs on its old nodes. drover rollout history gives the evidence.
          runbook_url: docs/runbooks.md#droverrolledback

      - alert: DroverNodesOutdated
        expr: |-
          time() - max by (workload_cluster, resource_namespace, name) (
            drover_nodegroup_outdated_since_timestamp_seconds{job="drover"} != 0
          ) > 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "AWS has had a newer release for {{ $labels.resource_namespace }}/{{ $labels.name }} of cluster {{ $labels.workload_cluster }} for 30 days."
          description: drover status --outdated says what is on offer, and what it waits for.
          runbook_url: docs/runbooks.md#drovernodesoutdated

      - alert: DroverAwsAuthBroken
        expr: max by (workload_cluster) (drover_resource_condition{job="drover", type="AwsAuthIntact"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "aws-auth in cluster {{ $labels.workload_cluster }} failed to parse, or was deleted."
          description: People may be locked out. The WorkloadCluster's AwsAuthIntact condition says how to fix it.
          runbook_url: docs/runbooks.md#droverawsauthbroken

      # One repair is expected when EKS unmaps a shared role. Three mean another writer.
      - alert: DroverAwsAuthOverwritten
        expr: sum by (workload_cluster) (increase(drover_aws_auth_repairs_total{job="drover"}[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Something keeps overwriting aws-auth in cluster {{ $labels.workload_cluster }}."
          description: Find it in the cluster's audit log. Terraform, Argo CD or Flux must not manage that ConfigMap.
          runbook_url: docs/runbooks.md#droverawsauthoverwritten

      # It lasts as long as the access does. The wait lets a restore from Git apply its resources.
      - alert: DroverAccessRemains
        expr: |-
          max by (workload_cluster, code) (
            drover_resource_findings{job="drover", kind="WorkloadCluster", code=~"access-remains|claimant-missing"}
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Someone whose resource is gone can still sign in to cluster {{ $labels.workload_cluster }}."
          description: "The WorkloadCluster's finding {{ $labels.code }} says who, and how to end that."
          runbook_url: docs/runbooks.md#droveraccessremains

      # The metric comes from the status, so it also shows while the cluster is out of reach.
      - alert: DroverGrantOverdue
        expr: time() - min by (workload_cluster) (drover_access_next_expiry_timestamp_seconds{job="drover"}) > 120
        labels: {severity: critical}
        annotations:
          summary: "A grant in cluster {{ $labels.workload_cluster }} has outlived its expiresAt."
          description: The WorkloadCluster's status says what holds Drover up, and drover access list says whose grant it is.
          runbook_url: docs/runbooks.md#drovergrantoverdue

      # This is no stall, since it may pass by itself. Meanwhile nothing guards aws-auth.
      - alert: DroverClusterUnreachable
        expr: |-
          max by (workload_cluster) (
            drover_resource_condition{job="drover", kind="WorkloadCluster", type="Ready", reason="ClusterUnreachable"}
          ) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Drover cannot reach cluster {{ $labels.workload_cluster }}."
          description: Check the route to its endpoint, its security groups and its endpoint access.
          runbook_url: docs/runbooks.md#droverclusterunreachable

      - alert: DroverAwsThrottled
        expr: |-
          sum by (service) (rate(drover_aws_requests_total{job="drover", result="throttled"}[10m]))
            / sum by (service) (rate(drover_aws_requests_total{job="drover"}[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "AWS is throttling {{ $value | humanizePercentage }} of Drover's calls to {{ $labels.service }}."
          description: Lower operator.awsRate, or find what else uses up the account's limit.
          runbook_url: docs/runbooks.md#droverawsthrottled

      - alert: DroverReconcileErrors
        expr: |-
          sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="drover"}[10m]))
            / sum by (controller) (rate(controller_runtime_reconcile_total{job="drover"}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most reconciles of the {{ $labels.controller }} controller fail."
          description: The leader's log gives each cause.
          runbook_url: docs/runbooks.md#droverreconcileerrors

      # Each WorkloadCluster is reconciled at least once a minute. A replica that has never finished one has no series.
      - alert: DroverNotReconciling
        expr: |-
          count(drover_resource_condition{job="drover", kind="WorkloadCluster", type="Ready"})
            unless sum(rate(controller_runtime_reconcile_total{job="drover", controller="workloadcluster"}[10m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Drover has a leader, but it reconciles nothing.
          description: Save the leader's log and delete its pod.
          runbook_url: docs/runbooks.md#drovernotreconciling

      - alert: DroverNoLeader
        expr: absent(leader_election_master_status{job="drover"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Drover leads.
          description: Nodes keep running, but nothing repairs aws-auth. Look at Drover's pods and their logs.
          runbook_url: docs/runbooks.md#drovernoleader
