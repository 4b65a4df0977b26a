# promtool test rules charts/drover/tests/alerts.test.yaml
rule_files: [../files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stall alerts once it lasts, and missing nodes have an alert of their own
    interval: 1m
    input_series:
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="failed", type="Stalled", reason="CreateFailed"}
        values: 1x30
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="fixed", type="Stalled", reason="CreateFailed"}
        values: 1x10 stale
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="short", type="Stalled", reason="SubnetFull"}
        values: 1x30
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="new", type="Reconciling", reason="WaitingForNodes"}
        values: 1x30
    alert_rule_test:
      - {alertname: DroverResourceStalled, eval_time: 10m}
      - alertname: DroverResourceStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, workload_cluster: dev, kind: NodeGroup, resource_namespace: platform, name: failed, reason: CreateFailed}
            exp_annotations:
              summary: "NodeGroup failed of cluster dev is stalled: CreateFailed."
              description: Its Ready condition gives the cause and the remedy.
              runbook_url: docs/runbooks.md#droverresourcestalled
      - alertname: DroverNodesNotJoining
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, workload_cluster: dev, resource_namespace: platform, name: short}
            exp_annotations:
              summary: Nodes of platform/short are not joining cluster dev.
              description: The NodeGroup's Ready condition gives the cause, and drover diagnose lists what was checked.
              runbook_url: docs/runbooks.md#drovernodesnotjoining

  - name: lost nodes alert while a roll waits and the reason changes, and a group that starts in time does not
    interval: 1m
    input_series:
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="lost", type="Reconciling", reason="RolloutPaused"}
        values: 1x30
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="lost", type="Available", reason="NodesNotReady"}
        values: 0x4 stale
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="lost", type="Available", reason="SubnetFull"}
        values: _x5 0x25
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="whole", type="Ready", reason="RolloutPaused"}
        values: 0x30
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="whole", type="Available", reason="NodesReady"}
        values: 1x30
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="new", type="Available", reason="WaitingForNodes"}
        values: 0x7 stale
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="new", type="Available", reason="NodesReady"}
        values: _x8 1x22
    alert_rule_test:
      - {alertname: DroverNodeGroupUnavailable, eval_time: 9m}
      - alertname: DroverNodeGroupUnavailable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, workload_cluster: dev, resource_namespace: platform, name: lost}
            exp_annotations:
              summary: platform/lost of cluster dev lacks usable nodes.
              description: The NodeGroup's Available condition gives the cause, and drover diagnose lists what was checked.
              runbook_url: docs/runbooks.md#drovernodegroupunavailable

  - name: a repair that stays stopped alerts, once
    interval: 1m
    input_series:
      - series: drover_nodegroup_repair_stopped{job="drover", workload_cluster="dev", resource_namespace="platform", name="storm"}
        values: 1x30
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", resource_namespace="platform", name="storm", type="Stalled", reason="RepairStopped"}
        values: 1x30
      - series: drover_nodegroup_repair_stopped{job="drover", workload_cluster="dev", resource_namespace="platform", name="passing"}
        values: 1x3 0x27
    alert_rule_test:
      - {alertname: DroverResourceStalled, eval_time: 20m}
      - alertname: DroverRepairStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, workload_cluster: dev, resource_namespace: platform, name: storm}
            exp_annotations:
              summary: Bad nodes of platform/storm in cluster dev are not being replaced.
              description: The NodeGroup's status.replacement.stopped gives the cause and the remedy.
              runbook_url: docs/runbooks.md#droverrepairstopped

  - name: a broken aws-auth alerts, and so do repeated repairs but not a single one
    interval: 1m
    input_series:
      - series: drover_resource_condition{job="drover", workload_cluster="dev", type="AwsAuthIntact", reason="AwsAuthUnparsable"}
        values: 0x60
      - series: drover_resource_condition{job="drover", workload_cluster="prod", type="AwsAuthIntact", reason="AwsAuthParses"}
        values: 1x60
      - series: drover_aws_auth_repairs_total{job="drover", workload_cluster="dev"}
        values: 0x10 1x10 2x10 3x150
      - series: drover_aws_auth_repairs_total{job="drover", workload_cluster="prod"}
        values: 0x10 1x170
    alert_rule_test:
      - alertname: DroverAwsAuthBroken
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, workload_cluster: dev}
            exp_annotations:
              summary: aws-auth in cluster dev failed to parse, or was deleted.
              description: People may be locked out. The WorkloadCluster's AwsAuthIntact condition says how to fix it.
              runbook_url: docs/runbooks.md#droverawsauthbroken
      - {alertname: DroverAwsAuthOverwritten, eval_time: 30m}
      - alertname: DroverAwsAuthOverwritten
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, workload_cluster: dev}
            exp_annotations:
              summary: Something keeps overwriting aws-auth in cluster dev.
              description: Find it in the cluster's audit log. Terraform, Argo CD or Flux must not manage that ConfigMap.
              runbook_url: docs/runbooks.md#droverawsauthoverwritten
      - {alertname: DroverAwsAuthOverwritten, eval_time: 2h}

  - name: access that outlives its resource alerts for as long as it lasts, and other findings do not
    interval: 1m
    input_series:
      - series: drover_resource_findings{job="drover", workload_cluster="dev", kind="WorkloadCluster", code="access-remains"}
        values: 2x180 stale
      - series: drover_resource_findings{job="drover", workload_cluster="prod", kind="WorkloadCluster", code="claimant-missing"}
        values: 1x180 stale
      - series: drover_resource_findings{job="drover", workload_cluster="test", kind="WorkloadCluster", code="role-retained"}
        values: 1x200
    alert_rule_test:
      - {alertname: DroverAccessRemains, eval_time: 10m}
      - alertname: DroverAccessRemains
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, workload_cluster: dev, code: access-remains}
            exp_annotations:
              summary: Someone whose resource is gone can still sign in to cluster dev.
              description: The WorkloadCluster's finding access-remains says who, and how to end that.
              runbook_url: docs/runbooks.md#droveraccessremains
          - exp_labels: {severity: warning, workload_cluster: prod, code: claimant-missing}
            exp_annotations:
              summary: Someone whose resource is gone can still sign in to cluster prod.
              description: The WorkloadCluster's finding claimant-missing says who, and how to end that.
              runbook_url: docs/runbooks.md#droveraccessremains
      - {alertname: DroverAccessRemains, eval_time: 3h5m}

  - name: a grant that outlives its time alerts, and one that ends then does not
    interval: 1m
    input_series:
      - {series: 'drover_access_next_expiry_timestamp_seconds{job="drover", workload_cluster="dev"}', values: 600x20}
      - {series: 'drover_access_next_expiry_timestamp_seconds{job="drover", workload_cluster="prod"}', values: 600x10 stale}
    alert_rule_test:
      - {alertname: DroverGrantOverdue, eval_time: 11m}
      - alertname: DroverGrantOverdue
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, workload_cluster: dev}
            exp_annotations:
              summary: A grant in cluster dev has outlived its expiresAt.
              description: The WorkloadCluster's status says what holds Drover up, and drover access list says whose grant it is.
              runbook_url: docs/runbooks.md#drovergrantoverdue

  - name: an unreachable cluster alerts once, not for each of its resources
    interval: 1m
    input_series:
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="WorkloadCluster", type="Ready", reason="ClusterUnreachable"}
        values: 0x20
      - series: drover_resource_condition{job="drover", workload_cluster="dev", kind="NodeGroup", type="Ready", reason="ClusterUnreachable"}
        values: 0x20
    alert_rule_test:
      - {alertname: DroverClusterUnreachable, eval_time: 5m}
      - alertname: DroverClusterUnreachable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, workload_cluster: dev}
            exp_annotations:
              summary: Drover cannot reach cluster dev.
              description: Check the route to its endpoint, its security groups and its endpoint access.
              runbook_url: docs/runbooks.md#droverclusterunreachable

  - name: heavy throttling alerts and light throttling does not
    interval: 1m
    input_series:
      - {series: 'drover_aws_requests_total{job="drover", service="cloudformation", result="ok"}', values: 0+10x30}
      - {series: 'drover_aws_requests_total{job="drover", service="cloudformation", result="throttled"}', values: 0+10x30}
      - {series: 'drover_aws_requests_total{job="drover", service="eks", result="ok"}', values: 0+20x30}
      - {series: 'drover_aws_requests_total{job="drover", service="eks", result="throttled"}', values: 0+1x30}
    alert_rule_test:
      - alertname: DroverAwsThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, service: cloudformation}
            exp_annotations:
              summary: AWS is throttling 50% of Drover's calls to cloudformation.
              description: Lower operator.awsRate, or find what else uses up the account's limit.
              runbook_url: docs/runbooks.md#droverawsthrottled

  - name: failing reconciles alert, but not another operator's
    interval: 1m
    input_series:
      - {series: 'controller_runtime_reconcile_total{job="drover", controller="nodegroup"}', values: 0+10x30}
      - {series: 'controller_runtime_reconcile_errors_total{job="drover", controller="nodegroup"}', values: 0+9x30}
      - {series: 'controller_runtime_reconcile_total{job="drover", controller="identitymapping"}', values: 0+10x30}
      - {series: 'controller_runtime_reconcile_errors_total{job="drover", controller="identitymapping"}', values: 0+1x30}
      - {series: 'controller_runtime_reconcile_total{job="karpenter", controller="nodeclass"}', values: 0+10x30}
      - {series: 'controller_runtime_reconcile_errors_total{job="karpenter", controller="nodeclass"}', values: 0+10x30}
    alert_rule_test:
      - alertname: DroverReconcileErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, controller: nodegroup}
            exp_annotations:
              summary: Most reconciles of the nodegroup controller fail.
              description: The leader's log gives each cause.
              runbook_url: docs/runbooks.md#droverreconcileerrors

  - name: a leader that stops reconciling alerts, but only while there is a cluster
    interval: 1m
    input_series:
      - {series: 'drover_resource_condition{job="drover", kind="WorkloadCluster", type="Ready"}', values: 1x45 stale}
      - {series: 'controller_runtime_reconcile_total{job="drover", controller="workloadcluster"}', values: 0+1x20 20x50}
    alert_rule_test:
      - {alertname: DroverNotReconciling, eval_time: 20m}
      - alertname: DroverNotReconciling
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Drover has a leader, but it reconciles nothing.
              description: Save the leader's log and delete its pod.
              runbook_url: docs/runbooks.md#drovernotreconciling
      - {alertname: DroverNotReconciling, eval_time: 60m}

  - name: a change of leader is quiet, while only standbys or no pods at all alert
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="drover", pod="a"}', values: 1x10 stale}
      - {series: 'leader_election_master_status{job="drover", pod="b"}', values: 0x11 1x8 0x10 stale}
      - {series: 'leader_election_master_status{job="karpenter"}', values: 1x60}
    alert_rule_test:
      - {alertname: DroverNoLeader, eval_time: 11m}
      - {alertname: DroverNoLeader, eval_time: 18m}
      - alertname: DroverNoLeader
        eval_time: 30m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Drover leads.
              description: Nodes keep running, but nothing repairs aws-auth. Look at Drover's pods and their logs.
              runbook_url: docs/runbooks.md#drovernoleader
      - {alertname: DroverNoLeader, eval_time: 50m, exp_alerts: *no-leader}

  - name: a rollback alerts at once, and only once
    interval: 1m
    input_series:
      - {series: 'drover_nodegroup_rolled_back{job="drover", workload_cluster="dev", resource_namespace="platform", name="a"}', values: 0x4 1x30}
      - {series: 'drover_resource_condition{job="drover", kind="NodeGroup", name="a", type="Stalled", reason="RolledBack"}', values: 1x35}
    alert_rule_test:
      - {alertname: DroverRolledBack, eval_time: 3m}
      - {alertname: DroverResourceStalled, eval_time: 30m}
      - alertname: DroverRolledBack
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, workload_cluster: dev, resource_namespace: platform, name: a}
            exp_annotations:
              summary: platform/a of cluster dev has been rolled back.
              description: It runs on its old nodes. drover rollout history gives the evidence.
              runbook_url: docs/runbooks.md#droverrolledback

  - name: nodes alert once they have been outdated for 30 days, and current ones never do
    interval: 1m
    input_series:
      # The test's clock starts at 0, so this is 30 days before its tenth minute.
      - {series: 'drover_nodegroup_outdated_since_timestamp_seconds{job="drover", workload_cluster="dev", resource_namespace="platform", name="a"}', values: '-2591400+0x20'}
      - {series: 'drover_nodegroup_outdated_since_timestamp_seconds{job="drover", workload_cluster="dev", resource_namespace="platform", name="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: DroverNodesOutdated, eval_time: 9m}
      - alertname: DroverNodesOutdated
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, workload_cluster: dev, resource_namespace: platform, name: a}
            exp_annotations:
              summary: AWS has had a newer release for platform/a of cluster dev for 30 days.
              description: drover status --outdated says what is on offer, and what it waits for.
              runbook_url: docs/runbooks.md#drovernodesoutdated
