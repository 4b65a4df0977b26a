# Specs that between them set every field of a NodeGroup to something other than its default.

self-managed:
  type: SelfManaged
  version: "1.33"
  releaseVersion: 1.33.1-20260101
  instanceType: mixed
  instancesDistribution:
    instanceTypes: [m6i.large, m5.large]
    maxPrice: 0.017
    onDemandBaseCapacity: 1
    onDemandPercentageAboveBaseCapacity: 25
    spotInstancePools: 2
    spotAllocationStrategy: lowest-price
    capacityRebalance: true
  minSize: 1
  maxSize: 4
  labels: {team: a}
  taints: [{key: dedicated, value: batch, effect: NoSchedule}]
  availabilityZones: [eu-west-1a]
  privateNetworking: false
  tags: {cost-centre: "42", kubernetes.io/cluster/dev: owned}
  instanceName: batch
  instancePrefix: eu
  securityGroups: {attachIDs: [sg-0a]}
  ssh:
    publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops@bastion
    enableSsm: true
  volumeSize: 200
  volumeKmsKeyID: alias/nodes
  volumeIOPS: 4000
  volumeThroughput: 250
  additionalVolumes:
    - {volumeName: /dev/sdf, volumeSize: 500, volumeType: st1, volumeEncrypted: false}
    - {volumeName: /dev/sdg, snapshotID: snap-0a, volumeKmsKeyID: alias/nodes, volumeIOPS: 3500, volumeThroughput: 200}
  ebsOptimized: true
  disablePodIMDS: true
  enableDetailedMonitoring: true
  placement: {groupName: rack}
  preBootstrapCommands: [sysctl -w vm.max_map_count=262144]
  kubeletExtraConfig: {kubeReserved: {cpu: 250m}}
  maxPodsPerNode: 58
  clusterDNS: 10.100.0.53
  targetGroupARNs: ["arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0a"]
  classicLoadBalancerNames: [legacy]
  asgMetricsCollection: [{granularity: 1Minute, metrics: [GroupDesiredCapacity]}]
  asgSuspendProcesses: [ScheduledActions]
  maxInstanceLifetime: 604800
  iam:
    instanceRoleName: batch-nodes
    instanceRolePermissionsBoundary: arn:aws:iam::111122223333:policy/boundary
    attachPolicyARNs: ["arn:aws:iam::111122223333:policy/reports"]
    withCNIPolicy: true
    attachPolicy:
      Version: "2012-10-17"
      Statement: [{Effect: Allow, Action: "s3:GetObject", Resource: "arn:aws:s3:::reports/*"}]
    withAddonPolicies:
      {imageBuilder: true, autoScaler: true, certManager: true, appMesh: true, appMeshPreview: true, ebs: true,
       fsx: true, efs: true, awsLoadBalancerController: true, xRay: true, cloudWatch: true}

managed:
  type: Managed
  instanceTypes: [m7g.large, m6g.large]
  spot: true
  desiredCapacity: 1
  minSize: 0
  maxSize: 3
  subnets: [dev-private-a]
  tags: {cost-centre: "42"}
  propagateASGTags: true
  ssh: {allow: true, publicKeyName: ops, sourceSecurityGroupIds: [sg-0a]}
  volumeType: io1
  volumeEncrypted: false
  disableIMDSv1: false
  overrideBootstrapCommand: |
    apiVersion: node.eks.aws/v1alpha1
    kind: NodeConfig
    spec: {kubelet: {config: {shutdownGracePeriod: 30s}}}
  updateConfig: {maxUnavailable: 2}
  nodeRepairConfig:
    enabled: true
    maxUnhealthyNodeThresholdCount: 3
    maxParallelNodesRepairedPercentage: 15
    nodeRepairConfigOverrides:
      - {nodeMonitoringCondition: NetworkingReady, nodeUnhealthyReason: InterfaceNotUp, minRepairWaitTimeMins: 15,
         repairAction: Restart}
  iam: {withAddonPolicies: {externalDNS: true, albIngress: true}}

capacity-block:
  type: Managed
  instanceType: p4d.24xlarge
  minSize: 1
  efaEnabled: true
  enclaveEnabled: true
  availabilityZones: [eu-west-1a]
  capacityReservation: {capacityReservationTarget: {capacityReservationID: cr-0a}}
  instanceMarketOptions: {marketType: capacity-block}
  updateConfig: {maxUnavailablePercentage: 33}
  nodeRepairConfig: {enabled: true, maxUnhealthyNodeThresholdPercentage: 20, maxParallelNodesRepairedCount: 1}

fabric:
  type: SelfManaged
  instanceType: p4d.24xlarge
  minSize: 1
  efaEnabled: true
  securityGroups: {withShared: false}
  iam: {instanceProfileARN: "arn:aws:iam::111122223333:instance-profile/nodes"}

launch-template:
  type: Managed
  minSize: 1
  launchTemplate: {id: lt-0a, version: "2"}

custom-bottlerocket:
  type: SelfManaged
  minSize: 1
  amiFamily: Bottlerocket
  ami: ami-0a
  instanceType: t3.large
  cpuCredits: standard
  volumeName: /dev/xvda
  capacityReservation: {capacityReservationPreference: none}
  bottlerocket: {enableAdminContainer: true, settings: {motd: hello}}
  iam: {instanceRoleARN: "arn:aws:iam::111122223333:role/nodes"}

own-groups:
  type: SelfManaged
  minSize: 0
  version: "1.32"
  instanceType: m6i.large
  availabilityZones: [eu-west-1b]
  securityGroups: {withShared: false, withLocal: false, attachIDs: [sg-0a]}
  capacityReservation:
    capacityReservationTarget:
      capacityReservationResourceGroupARN: arn:aws:resource-groups:eu-west-1:111122223333:group/reserved

by-cores: {type: Managed, minSize: 1, instanceSelector: {vCPUs: 2, allow: "^m", deny: "^m4"}}
by-memory: {type: SelfManaged, minSize: 1, instanceSelector: {memory: 16GiB, gpus: 1, cpuArchitecture: arm64}}
by-gpus: {type: Managed, minSize: 1, instanceSelector: {gpus: 1}}
by-devices: {type: SelfManaged, minSize: 1, instanceSelector: {neuron_devices: 1}}
by-size: {type: SelfManaged, minSize: 1, spot: true, instanceSelector: {memory: 8}}
by-address: {type: SelfManaged, ssh: {allow: true, sourceCIDRs: [192.0.2.0/24], port: 3389}}
