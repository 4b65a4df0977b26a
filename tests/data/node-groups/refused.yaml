# What is refused at apply: the field under `spec` that is named, words of the message, and the spec of a group that is
# self-managed unless it says otherwise.

# Types
- [instancesDistribution, use instanceTypes and spot, {type: Managed, instancesDistribution: {}}]
- [targetGroupARNs, is for type SelfManaged, {type: Managed, targetGroupARNs: []}]
- [classicLoadBalancerNames, is for type SelfManaged, {type: Managed, classicLoadBalancerNames: [a]}]
- [asgMetricsCollection, is for type SelfManaged, {type: Managed, asgMetricsCollection: [{granularity: 1Minute}]}]
- [asgSuspendProcesses, is for type SelfManaged, {type: Managed, asgSuspendProcesses: [AZRebalance]}]
- [maxInstanceLifetime, is for type SelfManaged, {type: Managed, maxInstanceLifetime: 86400}]
- [updateConfig, is for type Managed, {updateConfig: {maxUnavailable: 1}}]
- [nodeRepairConfig, is for type Managed, {nodeRepairConfig: {enabled: true}}]
- [launchTemplate, is for type Managed, {launchTemplate: {id: lt-1}}]
- - instanceTypes
  - EKS takes up to 20
  - type: Managed
    instanceTypes: [a.a, a.b, a.c, a.d, a.e, a.f, a.g, a.h, a.i, a.j, a.k, a.l, a.m, a.n, a.o, a.p, a.q, a.r, a.s, a.t, a.u]

# Instances, and how they are paid for
- ["", give only one of, {instanceType: m5.large, instanceTypes: [m6i.large]}]
- ["", give only one of, {instanceTypes: [m6i.large], instanceSelector: {vCPUs: 2}}]
- [instanceType, mixed needs the types, {instanceType: mixed}]
- ["instanceTypes[0]", one EC2 instance type, {instanceTypes: ["m5.large,m6i.large"]}]
- [instanceSelector, would take any, {instanceSelector: {cpuArchitecture: arm64}}]
- [instanceSelector.memory, amount of memory, {instanceSelector: {memory: plenty}}]
- [instanceSelector.memory, amount of memory, {instanceSelector: {memory: 0}}]
- [instancesDistribution, cannot go with spot, {spot: true, instancesDistribution: {}}]
- [instancesDistribution.maxPrice, at least 0.001, {instancesDistribution: {maxPrice: 0}}]
- - instancesDistribution.spotInstancePools
  - lowest-price
  - instancesDistribution: {spotInstancePools: 2, spotAllocationStrategy: capacity-optimized}
- - capacityReservation
  - Spot instances cannot
  - {spot: true, capacityReservation: {capacityReservationTarget: &target {capacityReservationID: cr-1}}}
- - capacityReservation.capacityReservationTarget
  - open or none
  - capacityReservation: {capacityReservationPreference: open, capacityReservationTarget: *target}
- [capacityReservation.capacityReservationTarget, give either, {capacityReservation: {capacityReservationTarget: {}}}]
- - capacityReservation.capacityReservationTarget.capacityReservationID
  - reservation's id
  - capacityReservation: {capacityReservationTarget: {capacityReservationID: mine}}
- - capacityReservation.capacityReservationTarget.capacityReservationResourceGroupARN
  - resource group's ARN
  - capacityReservation: {capacityReservationTarget: {capacityReservationResourceGroupARN: mine}}
- [instanceMarketOptions, a Capacity Block needs, {instanceMarketOptions: &block {marketType: capacity-block}}]
- [instanceMarketOptions, cannot go with instancesDistribution, {instanceMarketOptions: *block, instancesDistribution: {}}]
- [disablePodIMDS, only with IMDSv2, {disablePodIMDS: true, disableIMDSv1: false}]
- [placement.groupName, a name in AWS, {placement: {groupName: "{{resolve:ssm:x}}"}}]

# Tags
- [tags, each key must be, {tags: {"größe": a}}]
- [tags, are reserved, {tags: {"AWS:owner": a}}]
- [tags, are reserved, {tags: {eks.drover.dev/nodegroup: other}}]
- [tags, ASCII letters, {tags: {owner: "${user}"}}]
- [instanceName, ASCII letters, {instanceName: "a\nb"}]
- [instanceName, the tag Name, {instanceName: a, tags: {Name: b}}]
- [instancePrefix, the tag Name, {instancePrefix: a, tags: {Name: b}}]

# Network
- [availabilityZones, cannot go with subnets, {availabilityZones: [eu-west-1a], subnets: [subnet-1]}]
- ["availabilityZones[0]", an availability zone, {availabilityZones: ["eu-west-1a, eu-west-1b"]}]
- ["subnets[0]", a subnet id, {subnets: ["${subnet}"]}]
- [securityGroups, with none, {securityGroups: {withShared: false, withLocal: false}}]
- ["securityGroups.attachIDs[0]", security group's id, {securityGroups: {attachIDs: [default]}}]
- [ssh.publicKeyPath, put its text in publicKey, {ssh: {publicKeyPath: ~/.ssh/id_rsa.pub}}]
- [ssh.publicKey, one RSA or Ed25519 public key, {ssh: {publicKey: "ssh-rsa AAAA a\nssh-rsa BBBB b"}}]
- [ssh.publicKey, cannot go with publicKeyName, {ssh: {publicKey: ssh-rsa AAAA, publicKeyName: ops}}]
- [ssh.publicKeyName, key pair's name, {ssh: {publicKeyName: "{{resolve:ssm:x}}"}}]
- [ssh.sourceSecurityGroupIds, opens nothing, {ssh: {sourceSecurityGroupIds: [sg-1]}}]
- [ssh.sourceSecurityGroupIds, opens nothing, {ssh: {allow: false, publicKeyName: ops, sourceSecurityGroupIds: [sg-1]}}]
- [ssh.sourceCIDRs, opens nothing, {ssh: {sourceCIDRs: [10.0.0.0/8]}}]
- [ssh.sourceCIDRs, must be a CIDR block, {ssh: {allow: true, sourceCIDRs: [192.0.2.7]}}]
- [ssh.port, must be 22 or 3389, {ssh: {allow: true, port: 2222}}]
- [iam.instanceRolePermissionsBoundary, or be None, {iam: {instanceRolePermissionsBoundary: none}}]
- [ssh, give an RSA key, {amiFamily: WindowsServer2022CoreContainer, ssh: {publicKey: ssh-ed25519 AAAA}}]
- [outpostARN, Outposts, {outpostARN: "arn:aws:outposts:eu-west-1:111122223333:outpost/op-1"}]
- [localZones, in spec.subnets, {localZones: [us-west-2-lax-1a]}]

# Volumes
- [volumeSize, smaller than the image, {volumeSize: 19}]
- [volumeSize, smaller than the image, {volumeSize: 19, volumeName: /dev/sda1, amiFamily: Ubuntu2404}]
- [volumeSize, 50 for Windows, {volumeSize: 49, amiFamily: WindowsServer2022CoreContainer}]
- [volumeType, cannot be booted from, {volumeType: st1, volumeSize: 500}]
- [volumeIOPS, is only for gp3, {volumeType: gp2, volumeIOPS: 3000}]
- [volumeIOPS, for gp3 must be, {volumeIOPS: 2999}]
- [volumeIOPS, for io1 must be, {volumeType: io1, volumeIOPS: 4001}]
- [volumeIOPS, for io2 must be, {volumeType: io2, volumeSize: 20, volumeIOPS: 20001}]
- [volumeThroughput, is only for gp3, {volumeType: io1, volumeThroughput: 125}]
- [volumeThroughput, a quarter of volumeIOPS, {volumeThroughput: 751}]
- [volumeKmsKeyID, needs an encrypted volume, {volumeKmsKeyID: alias/a, volumeEncrypted: false}]
- [volumeKmsKeyID, KMS key's id, {volumeKmsKeyID: "${key}"}]
- [volumeName, must be a device, {volumeName: /dev/nvme1n1}]
- ["additionalVolumes[0]", needs a volumeName, {additionalVolumes: [{volumeSize: 10}]}]
- ["additionalVolumes[0].volumeType", a larger volumeSize, {additionalVolumes: [{volumeName: xvdf, volumeType: sc1}]}]
- ["additionalVolumes[0].snapshotID", snapshot's id, {additionalVolumes: [{volumeName: xvdf, snapshotID: latest}]}]
- [additionalVolumes, the same volumeName, {additionalVolumes: [{volumeName: xvdf}, {volumeName: xvdf}]}]

# Images
- [ami, an image id, {ami: "resolve:ssm:/images/nodes"}]
- [version, minor version, {version: v1.34}]
- [releaseVersion, must be Latest, {releaseVersion: latest}]
- [releaseVersion, make them agree, {version: "1.33", releaseVersion: 1.34.1-20260101}]
- [releaseVersion, is for published images, {ami: ami-1, releaseVersion: Latest}]
- [releaseVersion, no release to pin, {amiFamily: Ubuntu2404, releaseVersion: 1.34.1-20260101}]
- [version, ends with 1.32, {amiFamily: AmazonLinux2, version: "1.33"}]
- [version, begins with 1.29, {amiFamily: UbuntuPro2204, version: "1.28"}]
- [version, begins with 1.31, {amiFamily: Ubuntu2404, version: "1.30"}]
- [version, begins with 1.35, {amiFamily: WindowsServer2025FullContainer, version: "1.34"}]

# Booting
- [bottlerocket, is for amiFamily Bottlerocket, {bottlerocket: {enableAdminContainer: true}}]
- [preBootstrapCommands, not read by Bottlerocket, {amiFamily: Bottlerocket, preBootstrapCommands: [date]}]
- ["preBootstrapCommands[0]", holds a NUL, {preBootstrapCommands: ["a\0b"]}]
- [kubeletExtraConfig, not read on Windows, {amiFamily: WindowsServer2019FullContainer, kubeletExtraConfig: {}}]
- [efaEnabled, is for Linux, {amiFamily: WindowsServer2019FullContainer, efaEnabled: true}]
- [overrideBootstrapCommand, cannot reach, {type: Managed, amiFamily: AmazonLinux2, overrideBootstrapCommand: date}]
- [clusterDNS, one IP address, {clusterDNS: "10.100.0.10,10.100.0.11"}]
- [volumeSize, set it in the template, {type: Managed, launchTemplate: {id: lt-1}, volumeSize: 100}]
- [efaEnabled, set it in the template, {type: Managed, launchTemplate: {id: lt-1}, efaEnabled: true}]
- [ssh, set it in the template, {type: Managed, launchTemplate: {id: lt-1}, ssh: {publicKeyName: ops}}]
- [launchTemplate.id, launch template's id, {type: Managed, launchTemplate: {id: workers}}]
- [launchTemplate.version, a version number, {type: Managed, launchTemplate: {id: lt-1, version: $Latest}}]

# The role
- [iam.instanceRoleARN, has a region, {iam: {instanceRoleARN: "arn:aws:iam:eu-west-1:111122223333:role/nodes"}}]
- [iam.instanceRoleARN, STS session, {iam: {instanceRoleARN: "arn:aws:sts::111122223333:assumed-role/nodes/i-1"}}]
- [iam.instanceRoleARN, an instance profile, {iam: {instanceRoleARN: "arn:aws:iam::111122223333:instance-profile/a"}}]
- [iam.instanceProfileARN, placeholder, {iam: {instanceProfileARN: "<profile>"}}]
- [iam.instanceRoleName, without a path, {iam: {instanceRoleName: eks/nodes}}]
- ["iam.attachPolicyARNs[0]", policy/NAME, {iam: {attachPolicyARNs: [AmazonEKSWorkerNodePolicy]}}]
- - iam.withCNIPolicy
  - is for a role that Drover makes
  - iam: {instanceRoleARN: "arn:aws:iam::111122223333:role/nodes", withCNIPolicy: false}
- - iam.attachPolicy
  - a role that Drover makes
  - iam: {instanceRoleARN: &role "arn:aws:iam::111122223333:role/nodes", attachPolicy: {}}
- [iam.withAddonPolicies, a role that Drover makes, {iam: {instanceRoleARN: *role, withAddonPolicies: {ebs: true}}}]
- [ssh, attach AmazonSSMManagedInstanceCore, {iam: {instanceRoleARN: *role}, ssh: {enableSsm: true}}]

# The group as a whole
- [updateConfig, give either, {type: Managed, updateConfig: {maxUnavailable: 1, maxUnavailablePercentage: 10}}]
- - nodeRepairConfig.maxUnhealthyNodeThresholdCount
  - cannot go with
  - type: Managed
    nodeRepairConfig: {enabled: true, maxUnhealthyNodeThresholdCount: 1, maxUnhealthyNodeThresholdPercentage: 1}
- - nodeRepairConfig.maxParallelNodesRepairedCount
  - cannot go with
  - type: Managed
    nodeRepairConfig: {enabled: true, maxParallelNodesRepairedCount: 1, maxParallelNodesRepairedPercentage: 1}
- - nodeRepairConfig.maxParallelNodesRepairedCount
  - needs enabled
  - {type: Managed, nodeRepairConfig: {maxParallelNodesRepairedCount: 1}}
- ["targetGroupARNs[0]", target group's ARN, {targetGroupARNs: [web]}]
- ["asgMetricsCollection[0].granularity", must be 1Minute, {asgMetricsCollection: [{granularity: 5Minute}]}]
- ["asgMetricsCollection[0].metrics[0]", a metric such as, {asgMetricsCollection: [{granularity: 1Minute, metrics: [CPU]}]}]
- ["asgSuspendProcesses[0]", needed to replace nodes, {asgSuspendProcesses: [Launch]}]
- ["asgSuspendProcesses[0]", must be AddToLoadBalancer, {asgSuspendProcesses: [Rebalance]}]
- [adopt.stackName, not its ARN, {adopt: {stackName: "arn:aws:cloudformation:eu-west-1:111122223333:stack/a/b"}}]
- [name, differs from metadata.name, {name: other}]
- [cluster, of a WorkloadCluster, {cluster: Dev}]
- [minSize, above maxSize, {minSize: 3, maxSize: 2}]
- [minSize, above desiredCapacity, {minSize: 3, desiredCapacity: 2}]
- [desiredCapacity, above maxSize, {desiredCapacity: 3, maxSize: 2}]
- [maxSize, at least 1, {type: Managed, maxSize: 0}]
- [rollout, set maxUnavailable, {rollout: {maxSurge: 0}}]
- [rollout.maxSurge, such as 25%, {rollout: {maxSurge: "2"}}]
- [drain.timeout, such as 90s, {drain: {timeout: "10"}}]

# Labels and taints
- [labels, each key must be, {labels: {"a --v=9": b}}]
- [labels, set for you, {labels: {eks.amazonaws.com/nodegroup: other}}]
- [labels, must be empty, {labels: {team: "a,b=c"}}]
- ["taints[0].key", must be a name, {taints: [{key: a b, effect: NoSchedule}]}]
- [taints, the same key and effect, {taints: [&taint {key: a, effect: NoSchedule}, *taint]}]
- - taints
  - up to 63 characters
  - {type: Managed, taints: [{key: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.example.com/team, effect: NoSchedule}]}

# Repair and age
- [repair.after, at least 30s, {repair: {after: 5s}}]
- [repair.maxUnhealthy, a percentage such as, {repair: {maxUnhealthy: 120%}}]
- [repair, nodeRepairConfig.enabled, {type: Managed, repair: {}, nodeRepairConfig: {enabled: true}}]
- [maxNodeAge, longer than replacing a node, {maxNodeAge: 45m}]
- [maxNodeAge, longer than replacing a node, {maxNodeAge: 2h, drain: {timeout: 2h}}]
- [maxNodeAge, "hours, minutes and seconds", {maxNodeAge: 30d}]
- [repair.after, "hours, minutes and seconds", {repair: {after: "10"}}]
- [drain.timeout, "hours, minutes and seconds", {maxNodeAge: 720h, drain: {timeout: 1d}}]
- [rollout.canary.nodes, must be 1 or more, {rollout: {canary: {nodes: 0%}}}]
- ["rollout.after[0]", a NodeGroup in this namespace, {rollout: {after: [platform/system]}}]
- ["maintenanceWindows[0].start", a time of day, {maintenanceWindows: [{start: 3am, duration: 1h}]}]
