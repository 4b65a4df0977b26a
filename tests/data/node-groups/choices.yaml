# The values from which specs are generated, by the type of group that takes the field. Not all go together.

Both:
  instanceType: [m7g.large, t3.large, g5.xlarge, g5g.xlarge, inf2.xlarge, c5n.18xlarge, mac1.metal]
  instanceTypes: [[m5.large, c6i.xlarge], [m5.large, m7g.large], [g4dn.xlarge, m5.large, m5.large]]
  instanceSelector: [{}, {vCPUs: 2}, {memory: 16GiB, cpuArchitecture: arm64}, {gpus: 8}, {allow: "("}]
  spot: [true, false]
  capacityReservation: [{}, {capacityReservationPreference: none}]
  maxSize: [1, 9]
  version: ["1.31", "1.32"]
  releaseVersion: [Latest, ""]
  availabilityZones: [[eu-west-1b], [eu-west-1a, eu-west-1c], [eu-west-1z]]
  subnets: [[dev-private-a], [dev-public-b, dev-private-a], [elsewhere]]
  privateNetworking: [true, false]
  securityGroups: [{}, {attachIDs: [sg-0a]}, {withShared: false}]
  ssh:
    - allow: true
    - publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f größe ${x}
    - {publicKeyName: ops, sourceSecurityGroupIds: [sg-0a]}
    - enableSsm: true
  volumeSize: [19, 20, 50, 500]
  volumeType: [gp2, gp3, io1, io2]
  volumeName: [/dev/xvda, /dev/xvdb, /dev/sda1]
  volumeEncrypted: [true, false]
  volumeKmsKeyID: [alias/nodes]
  volumeIOPS: [3000, 4000, 16000]
  volumeThroughput: [125, 750]
  additionalVolumes:
    - [{volumeName: /dev/sdf}, {volumeName: xvdg, volumeType: st1, volumeSize: 125}]
    - [{volumeName: /dev/xvdb, snapshotID: snap-0a}]
    - [{volumeName: /dev/xvda, volumeType: io2}]
  ebsOptimized: [true, false]
  disableIMDSv1: [true, false]
  disablePodIMDS: [true, false]
  enableDetailedMonitoring: [true]
  cpuCredits: [standard, null, null]
  efaEnabled: [true, false, false]
  enclaveEnabled: [true, false, false]
  placement: [{groupName: rack}]
  propagateASGTags: [true, false]
  iam:
    - instanceRoleARN: arn:aws:iam::111122223333:role/nodes
    - {instanceRoleName: named, instanceRolePermissionsBoundary: "arn:aws:iam::111122223333:policy/boundary"}
    - withAddonPolicies: {autoScaler: true, ebs: true, efs: true, albIngress: true, certManager: true}
    - withAddonPolicies: {imageBuilder: true, fsx: true, appMesh: true, xRay: true, cloudWatch: true}
    - attachPolicy:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "s3:GetObject", Resource: "arn:aws:s3:::reports/*"}]

Managed:
  updateConfig: [{maxUnavailable: 2}, {maxUnavailablePercentage: 50}]
  nodeRepairConfig:
    - {}
    - enabled: true
      maxParallelNodesRepairedCount: 1
      nodeRepairConfigOverrides:
        - {nodeMonitoringCondition: A, nodeUnhealthyReason: B, minRepairWaitTimeMins: 15, repairAction: Terminate}
  launchTemplate: [{id: lt-0a}, {id: lt-0a, version: "2"}, null, null]

SelfManaged:
  instancesDistribution:
    - {onDemandPercentageAboveBaseCapacity: 0, maxPrice: 0.5, spotInstancePools: 2}
    - {instanceTypes: [m5.large, m6i.large], spotAllocationStrategy: capacity-optimized, capacityRebalance: true}
  targetGroupARNs: [["arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0a"]]
  classicLoadBalancerNames: [[legacy]]
  asgMetricsCollection: [[{granularity: 1Minute}], [{granularity: 1Minute, metrics: [GroupMinSize]}]]
  maxInstanceLifetime: [86400]
