# Made from crds/src by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.eks.drover.dev
spec:
  group: eks.drover.dev
  names:
    categories:
    - drover
    kind: NodeGroup
    plural: nodegroups
    shortNames:
    - ng
    singular: nodegroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.size
      name: Size
      type: integer
    - jsonPath: .status.readyNodes
      name: Nodes
      type: integer
    - jsonPath: .status.revisions[*].stackName
      name: Stack
      priority: 1
      type: string
    - jsonPath: .status.roleARN
      name: Role
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A group of like nodes in a workload cluster.
        properties:
          spec:
            properties:
              additionalVolumes:
                description: Further EBS volumes, which are deleted with their instance.
                items:
                  properties:
                    snapshotID:
                      description: A snapshot to fill it from.
                      maxLength: 64
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be a snapshot's id, such as snap-0123456789abcdef0
                        rule: self.matches('^snap-[0-9a-z]+$')
                    volumeEncrypted:
                      description: Defaults to true. If false, the account's default decides.
                      nullable: true
                      type: boolean
                    volumeIOPS:
                      description: For `gp3`, `io1` and `io2`. Defaults to 3000, 100 and 100.
                      format: int32
                      maximum: 256000.0
                      minimum: 100.0
                      nullable: true
                      type: integer
                    volumeKmsKeyID:
                      description: A KMS key's id, alias or ARN. It must admit `AWSServiceRoleForAutoScaling`.
                      maxLength: 2048
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be a KMS key's id, alias or ARN
                        rule: self.matches('^[A-Za-z0-9][A-Za-z0-9:/_-]*$')
                    volumeName:
                      description: |-
                        The device, such as `/dev/sdf`. Directly under `spec` it defaults to the image's root, or to Bottlerocket's data
                        volume.
                      maxLength: 32
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be a device, such as /dev/sdf
                        rule: self.matches('^(/dev/sd|/dev/xvd|xvd)[a-z][a-z0-9]{0,2}$')
                    volumeSize:
                      description: The size in GiB. Defaults to 80, or with `snapshotID` to the snapshot's size.
                      format: int32
                      maximum: 16384.0
                      minimum: 1.0
                      nullable: true
                      type: integer
                    volumeThroughput:
                      description: In MiB/s, for `gp3`. Defaults to 125.
                      format: int32
                      maximum: 2000.0
                      minimum: 125.0
                      nullable: true
                      type: integer
                    volumeType:
                      description: Defaults to `gp3`.
                      enum:
                      - gp2
                      - gp3
                      - io1
                      - io2
                      - sc1
                      - st1
                      - null
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: needs a volumeName, such as /dev/sdf
                    rule: has(self.volumeName)
                  - fieldPath: .volumeIOPS
                    message: is only for gp3, io1 and io2; remove it
                    rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') in ['gp3', 'io1', 'io2']"
                  - fieldPath: .volumeIOPS
                    message: for gp3 must be 3000 to 80000, and at most 500 for each GiB
                    rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') != 'gp3' || self.volumeIOPS == 3000 || self.volumeIOPS > 3000 && self.volumeIOPS <= 80000 && self.volumeIOPS <= (has(self.volumeSize) ? self.volumeSize : 80) * 500"
                  - fieldPath: .volumeIOPS
                    message: for io1 must be 100 to 64000, and at most 50 for each GiB
                    rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') != 'io1' || self.volumeIOPS == 100 || self.volumeIOPS > 100 && self.volumeIOPS <= 64000 && self.volumeIOPS <= (has(self.volumeSize) ? self.volumeSize : 80) * 50"
                  - fieldPath: .volumeIOPS
                    message: for io2 must be 100 to 256000, and at most 1000 for each GiB
                    rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') != 'io2' || self.volumeIOPS == 100 || self.volumeIOPS > 100 && self.volumeIOPS <= 256000 && self.volumeIOPS <= (has(self.volumeSize) ? self.volumeSize : 80) * 1000"
                  - fieldPath: .volumeThroughput
                    message: is only for gp3; remove it
                    rule: "!has(self.volumeThroughput) || (has(self.volumeType) ? self.volumeType : 'gp3') == 'gp3'"
                  - fieldPath: .volumeThroughput
                    message: may be at most a quarter of volumeIOPS; raise that
                    rule: "!has(self.volumeThroughput) || self.volumeThroughput * 4 <= (has(self.volumeIOPS) ? self.volumeIOPS : 3000)"
                  - fieldPath: .volumeType
                    message: "needs a larger volumeSize: 4 for io1 and io2, 125 for sc1 and st1"
                    rule: "!has(self.volumeType) || (has(self.volumeSize) ? self.volumeSize : 80) >= (self.volumeType in ['sc1', 'st1'] ? 125 : self.volumeType in ['io1', 'io2'] ? 4 : 1)"
                  - fieldPath: .volumeKmsKeyID
                    message: needs an encrypted volume; remove it, or set volumeEncrypted to true
                    rule: "!has(self.volumeKmsKeyID) || !has(self.volumeEncrypted) || self.volumeEncrypted"
                maxItems: 16
                type: array
              adopt:
                description: Takes over an eksctl node group with its nodes, instead of making new ones.
                nullable: true
                properties:
                  stackName:
                    description: The stack, such as `eksctl-dev-nodegroup-workers`. `drover import` fills it in.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: must be a stack's name, not its ARN
                      rule: self.matches('^[A-Za-z][A-Za-z0-9-]*$')
                required:
                - stackName
                type: object
              ami:
                description: |-
                  An image of your own, which boots as `amiFamily` does. By default, or if `auto` or `auto-ssm`, the published one
                  is used.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be an image id, such as ami-0123456789abcdef0
                  rule: self.matches('^(auto|auto-ssm|ami-[0-9a-z]+)$')
              amiFamily:
                description: The operating system. Defaults to `AmazonLinux2023`.
                enum:
                - AmazonLinux2023
                - AmazonLinux2
                - Bottlerocket
                - Ubuntu2004
                - UbuntuPro2004
                - Ubuntu2204
                - UbuntuPro2204
                - Ubuntu2404
                - UbuntuPro2404
                - Ubuntu2604
                - UbuntuPro2604
                - WindowsServer2019CoreContainer
                - WindowsServer2019FullContainer
                - WindowsServer2022CoreContainer
                - WindowsServer2022FullContainer
                - WindowsServer2025CoreContainer
                - WindowsServer2025FullContainer
                - null
                nullable: true
                type: string
              asgMetricsCollection:
                description: >-
                  Metrics that the Auto Scaling group publishes. Self-managed only, changed in
                  place.
                items:
                  properties:
                    granularity:
                      description: Always `1Minute`.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: must be 1Minute, the only one that Auto Scaling has
                        rule: self == '1Minute'
                    metrics:
                      description: Such as `GroupDesiredCapacity`. Defaults to all.
                      items:
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: must be a metric such as GroupDesiredCapacity
                          rule: self.matches('^(Group|WarmPool)[A-Za-z]+$')
                      maxItems: 32
                      type: array
                  required:
                  - granularity
                  type: object
                maxItems: 8
                type: array
              asgSuspendProcesses:
                description: >-
                  Auto Scaling processes to suspend, besides `AZRebalance`. Self-managed only,
                  changed in place.
                items:
                  maxLength: 32
                  type: string
                  x-kubernetes-validations:
                  - message: is needed to replace nodes; set spec.suspend to freeze the group
                    rule: "!(self in ['Launch', 'Terminate'])"
                  - message: >-
                      must be AddToLoadBalancer, AlarmNotification, AZRebalance, HealthCheck,
                      InstanceRefresh, ReplaceUnhealthy or ScheduledActions
                    rule: >-
                      self.matches('^(Launch|Terminate|AddToLoadBalancer|AlarmNotification|AZRebalance|HealthCheck|InstanceRefresh|ReplaceUnhealthy|ScheduledActions)$')
                maxItems: 9
                type: array
              availabilityZones:
                description: Uses only the cluster's subnets in these zones.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: must be an availability zone, such as eu-west-1a
                    rule: self.matches('^[a-z]{2,4}(-[a-z0-9]+)+$')
                maxItems: 16
                type: array
              bottlerocket:
                description: "For `amiFamily: Bottlerocket`."
                nullable: true
                properties:
                  enableAdminContainer:
                    description: Runs the admin container. Defaults to whether SSH is allowed.
                    nullable: true
                    type: boolean
                  settings:
                    description: Bottlerocket's settings, without the leading `settings`.
                    maxProperties: 256
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              capacityReservation:
                description: Whether to use On-Demand Capacity Reservations, and which.
                nullable: true
                properties:
                  capacityReservationPreference:
                    description: "`open` uses any reservation that fits."
                    enum:
                    - open
                    - none
                    - capacity-reservations-only
                    - null
                    nullable: true
                    type: string
                  capacityReservationTarget:
                    description: One reservation, or a group of them.
                    nullable: true
                    properties:
                      capacityReservationID:
                        description: The reservation.
                        maxLength: 64
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be a capacity reservation's id, such as cr-0123456789abcdef0
                          rule: self.matches('^cr-[0-9a-z]+$')
                      capacityReservationResourceGroupARN:
                        description: The resource group.
                        maxLength: 1600
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be a resource group's ARN
                          rule: self.matches('^arn:aws[a-z-]*:resource-groups:[A-Za-z0-9:/_.-]+$')
                    type: object
                    x-kubernetes-validations:
                    - message: give either capacityReservationID or capacityReservationResourceGroupARN
                      rule: has(self.capacityReservationID) != has(self.capacityReservationResourceGroupARN)
                type: object
                x-kubernetes-validations:
                - fieldPath: .capacityReservationTarget
                  message: cannot go with the capacityReservationPreference open or none; remove one
                  rule: "!has(self.capacityReservationTarget) || !has(self.capacityReservationPreference) || self.capacityReservationPreference == 'capacity-reservations-only'"
              classicLoadBalancerNames:
                description: >-
                  Classic Load Balancers that the instances join. Self-managed only, changed in
                  place.
                items:
                  maxLength: 255
                  type: string
                  x-kubernetes-validations:
                  - message: must be a name in AWS, in ASCII
                    rule: self.matches('^[A-Za-z0-9][A-Za-z0-9 _.:/=+@-]*$')
                maxItems: 50
                type: array
              cluster:
                description: The name of a WorkloadCluster. Immutable.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be the metadata.name of a WorkloadCluster
                  rule: >-
                    self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                - message: cannot change; make another resource for the other cluster
                  rule: self == oldSelf
              clusterDNS:
                description: The pods' name server. Defaults to the cluster's.
                maxLength: 45
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be one IP address
                  rule: self.matches('^([0-9]{1,3}([.][0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F:]+)$')
              containerRuntime:
                description: Every image runs containerd; this only lets an eksctl block say so.
                enum:
                - containerd
                - null
                nullable: true
                type: string
              cpuCredits:
                description: For burstable instance types.
                enum:
                - standard
                - unlimited
                - null
                nullable: true
                type: string
              deletionPolicy:
                description: "`Delete`, the default, drains the nodes and deletes the stacks with the resource; `Orphan` leaves them running."
                enum:
                - Delete
                - Orphan
                - null
                nullable: true
                type: string
              desiredCapacity:
                description: |-
                  Applied at creation and when its value changes. In between, the size belongs to the autoscaler. Removing it
                  changes nothing.
                format: int32
                maximum: 10000.0
                minimum: 0.0
                nullable: true
                type: integer
              disableIMDSv1:
                description: Requires tokens for instance metadata. Defaults to true.
                nullable: true
                type: boolean
              disablePodIMDS:
                description: |-
                  Keeps pods that are not on the host's network from the instance's metadata, and so from its role. A new
                  group defaults to true if Drover makes its role and that has no extra policy; one that exists keeps what it has.
                nullable: true
                type: boolean
              drain:
                description: How nodes are drained before they are terminated.
                nullable: true
                properties:
                  allowStranding:
                    description: >-
                      Evicts pods even if no node that stays can take them. Other pods are still
                      waited for.
                    type: boolean
                  loadBalancerDelay:
                    description: |-
                      How long load balancers get to deregister a node before its pods are evicted. It applies if any Service is of
                      type `LoadBalancer` or `NodePort`. Defaults to `60s`.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                  onTimeout:
                    description: "`Stall`, the default, reports the timeout and keeps trying; `Force` terminates the node with its pods."
                    enum:
                    - Stall
                    - Force
                    - null
                    nullable: true
                    type: string
                  rescheduleTimeout:
                    description: |-
                      How long an evicted pod's replacement may be unschedulable before the drain is called off. Defaults to `5m`.
                      For a tenth of this, a replacement that has become Ready is still watched.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                  timeout:
                    description: >-
                      How long a node may take to drain, and an evicted pod's replacement to become
                      Ready. Defaults to `30m`.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                type: object
              ebsOptimized:
                description: Dedicated EBS bandwidth. Defaults to the instance type's own setting.
                nullable: true
                type: boolean
              efaEnabled:
                description: |-
                  Gives each network card an Elastic Fabric Adapter. Without `placement`, the nodes share one zone and a new
                  cluster placement group.
                type: boolean
              enableDetailedMonitoring:
                description: Sends EC2's metrics every minute.
                type: boolean
              enclaveEnabled:
                description: Allows Nitro Enclaves.
                type: boolean
              iam:
                description: >-
                  The nodes' role. Unless an existing one is named, Drover makes one for this
                  group.
                nullable: true
                properties:
                  attachPolicy:
                    description: An inline policy for the role that Drover makes, changed in place.
                    maxProperties: 256
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  attachPolicyARNs:
                    description: >-
                      Managed policies for the role that Drover makes, besides the worker, registry
                      and CNI policies. Changed in place.
                    items:
                      maxLength: 700
                      type: string
                      x-kubernetes-validations:
                      - message: must look like arn:aws:iam::111122223333:policy/NAME
                        rule: self.matches('^arn:aws[a-z-]*:iam::(aws|[0-9]+):policy(/[A-Za-z0-9_+=,.@-]+)+$')
                    maxItems: 17
                    type: array
                  instanceProfileARN:
                    description: >-
                      An instance profile that holds the role. EKS makes its own for a managed group,
                      so there it only names the role.
                    maxLength: 700
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: holds a placeholder or wildcard, which never matches; put in the real value
                      rule: "!self.matches('[<>${}*]')"
                    - message: has a region, which IAM ARNs never do; remove it
                      rule: "!self.matches('^arn:[^:]*:iam:[^:]+:')"
                    - message: is an STS session, which never matches; use the role's IAM ARN
                      rule: "!self.matches('^arn:[^:]*:sts:')"
                    - message: must look like arn:aws:iam::111122223333:instance-profile/NAME
                      rule: >-
                        self.matches('^arn:aws[a-z-]*:iam::[0-9]{12}:instance-profile(/[A-Za-z0-9_+=,.@-]+)+$')
                  instanceRoleARN:
                    description: An existing role. Any number of groups may share one.
                    maxLength: 640
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: is an instance profile, which never signs in; use the ARN of its role
                      rule: "!self.contains(':instance-profile/')"
                    - message: holds a placeholder or wildcard, which never matches; put in the real value
                      rule: "!self.matches('[<>${}*]')"
                    - message: has a region, which IAM ARNs never do; remove it
                      rule: "!self.matches('^arn:[^:]*:iam:[^:]+:')"
                    - message: is an STS session, which never matches; use the role's IAM ARN
                      rule: "!self.matches('^arn:[^:]*:sts:')"
                    - message: must look like arn:aws:iam::111122223333:role/NAME
                      rule: self.matches('^arn:aws[a-z-]*:iam::[0-9]{12}:role(/[A-Za-z0-9_+=,.@-]+)+$')
                  instanceRoleName:
                    description: The name of the role that Drover makes. Defaults to one made from the stack's.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be letters, digits and _+=,.@-, without a path
                      rule: self.matches('^[A-Za-z0-9_+=,.@-]+$')
                  instanceRolePermissionsBoundary:
                    description: >-
                      That role's permissions boundary, changed in place. To take one away, set this
                      to `None`.
                    maxLength: 700
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must look like arn:aws:iam::111122223333:policy/NAME, or be None
                      rule: >-
                        self.matches('^(None|arn:aws[a-z-]*:iam::(aws|[0-9]+):policy(/[A-Za-z0-9_+=,.@-]+)+)$')
                  withAddonPolicies:
                    description: >-
                      The rights that common add-ons need, changed in place. Every pod on the node
                      gets them.
                    nullable: true
                    properties:
                      albIngress:
                        description: The former name of `awsLoadBalancerController`.
                        nullable: true
                        type: boolean
                      appMesh:
                        description: App Mesh.
                        nullable: true
                        type: boolean
                      appMeshPreview:
                        description: App Mesh's preview channel.
                        nullable: true
                        type: boolean
                      autoScaler:
                        description: cluster-autoscaler.
                        nullable: true
                        type: boolean
                      awsLoadBalancerController:
                        description: The AWS Load Balancer Controller.
                        nullable: true
                        type: boolean
                      certManager:
                        description: cert-manager, with Route 53.
                        nullable: true
                        type: boolean
                      cloudWatch:
                        description: The CloudWatch agent.
                        nullable: true
                        type: boolean
                      ebs:
                        description: The EBS CSI driver.
                        nullable: true
                        type: boolean
                      efs:
                        description: The EFS CSI driver.
                        nullable: true
                        type: boolean
                      externalDNS:
                        description: ExternalDNS, with Route 53.
                        nullable: true
                        type: boolean
                      fsx:
                        description: The FSx for Lustre CSI driver.
                        nullable: true
                        type: boolean
                      imageBuilder:
                        description: Pushing to ECR.
                        nullable: true
                        type: boolean
                      xRay:
                        description: The X-Ray daemon.
                        nullable: true
                        type: boolean
                    type: object
                  withCNIPolicy:
                    description: |-
                      False leaves the VPC CNI's policy off the role that Drover makes, for a CNI that has a role of its own or needs
                      none. Defaults to true. Changed in place.
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .instanceRoleName
                  message: >-
                    is for a role that Drover makes; change the role that you named instead, and
                    remove this
                  rule: "!has(self.instanceRoleName) || !has(self.instanceRoleARN) && !has(self.instanceProfileARN)"
                - fieldPath: .instanceRolePermissionsBoundary
                  message: >-
                    is for a role that Drover makes; change the role that you named instead, and
                    remove this
                  rule: "!has(self.instanceRolePermissionsBoundary) || !has(self.instanceRoleARN) && !has(self.instanceProfileARN)"
                - fieldPath: .attachPolicyARNs
                  message: >-
                    is for a role that Drover makes; change the role that you named instead, and
                    remove this
                  rule: "!has(self.attachPolicyARNs) || !has(self.instanceRoleARN) && !has(self.instanceProfileARN)"
                - fieldPath: .withCNIPolicy
                  message: >-
                    is for a role that Drover makes; change the role that you named instead, and
                    remove this
                  rule: "!has(self.withCNIPolicy) || !has(self.instanceRoleARN) && !has(self.instanceProfileARN)"
                - fieldPath: .attachPolicy
                  message: >-
                    is for a role that Drover makes; change the role that you named instead, and
                    remove this
                  rule: "!has(self.attachPolicy) || !has(self.instanceRoleARN) && !has(self.instanceProfileARN)"
                - fieldPath: .withAddonPolicies
                  message: >-
                    is for a role that Drover makes; change the role that you named instead, and
                    remove this
                  rule: "!has(self.withAddonPolicies) || !has(self.instanceRoleARN) && !has(self.instanceProfileARN) || !(has(self.withAddonPolicies.imageBuilder) && self.withAddonPolicies.imageBuilder || has(self.withAddonPolicies.autoScaler) && self.withAddonPolicies.autoScaler || has(self.withAddonPolicies.externalDNS) && self.withAddonPolicies.externalDNS || has(self.withAddonPolicies.certManager) && self.withAddonPolicies.certManager || has(self.withAddonPolicies.appMesh) && self.withAddonPolicies.appMesh || has(self.withAddonPolicies.appMeshPreview) && self.withAddonPolicies.appMeshPreview || has(self.withAddonPolicies.ebs) && self.withAddonPolicies.ebs || has(self.withAddonPolicies.fsx) && self.withAddonPolicies.fsx || has(self.withAddonPolicies.efs) && self.withAddonPolicies.efs || has(self.withAddonPolicies.awsLoadBalancerController) && self.withAddonPolicies.awsLoadBalancerController || has(self.withAddonPolicies.albIngress) && self.withAddonPolicies.albIngress || has(self.withAddonPolicies.xRay) && self.withAddonPolicies.xRay || has(self.withAddonPolicies.cloudWatch) && self.withAddonPolicies.cloudWatch)"
              instanceMarketOptions:
                description: Marks `capacityReservation` as a Capacity Block.
                nullable: true
                properties:
                  marketType:
                    description: The kind of reservation.
                    enum:
                    - capacity-block
                    type: string
                required:
                - marketType
                type: object
              instanceName:
                description: >-
                  The instances' `Name` tag. Defaults to the cluster's name and the group's.
                  Changed as `tags` are.
                maxLength: 120
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be ASCII letters, digits, spaces and _.:/=+-@, which every AWS service
                    takes in a tag
                  rule: self.matches('^[A-Za-z0-9 _.:/=+@-]+$')
              instancePrefix:
                description: Goes before that name.
                maxLength: 120
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be ASCII letters, digits, spaces and _.:/=+-@, which every AWS service
                    takes in a tag
                  rule: self.matches('^[A-Za-z0-9 _.:/=+@-]+$')
              instanceSelector:
                description: Chooses up to 20 instance types by their size, each time nodes are replaced.
                nullable: true
                properties:
                  allow:
                    description: A regular expression that a type's name must match.
                    maxLength: 256
                    nullable: true
                    type: string
                  cpuArchitecture:
                    description: Defaults to `x86_64`.
                    enum:
                    - x86_64
                    - amd64
                    - arm64
                    - null
                    nullable: true
                    type: string
                  deny:
                    description: A regular expression that it must not match.
                    maxLength: 256
                    nullable: true
                    type: string
                  gpus:
                    description: The number of NVIDIA GPUs. Defaults to none.
                    format: int32
                    maximum: 64.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  memory:
                    description: The memory, such as `16GiB` or `512MiB`. A bare number is GiB.
                    maxLength: 16
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be an amount of memory, such as 16GiB or 512MiB; a bare number is GiB
                      rule: "type(self) == int ? self > 0 && self <= 999999 : self.matches('^(?i)[0-9]{1,6}([.][0-9]{1,3})? ?([mgt]i?b?)?$')"
                  neuron_devices:
                    description: The number of Inferentia or Trainium devices. Defaults to none.
                    format: int32
                    maximum: 64.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  vCPUs:
                    description: The number of vCPUs.
                    format: int32
                    maximum: 4096.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: would take any instance type; give vCPUs, memory, gpus, neuron_devices or allow
                  rule: >-
                    has(self.vCPUs) || has(self.memory) || has(self.gpus) ||
                    has(self.neuron_devices) || has(self.allow) || !has(self.cpuArchitecture) && !has(self.deny)
              instanceType:
                description: >-
                  The EC2 instance type, which also chooses the image for Arm, NVIDIA or Neuron.
                  Defaults to `m5.large`.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be one EC2 instance type, such as m6i.large
                  rule: self.matches('^(mixed|[a-z][a-z0-9-]*[.][a-z0-9-]+)$')
              instanceTypes:
                description: >-
                  Several instance types of one architecture, instead of `instanceType`. A
                  managed group takes 20.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: must be one EC2 instance type, such as m6i.large
                    rule: self.matches('^[a-z][a-z0-9-]*[.][a-z0-9-]+$')
                maxItems: 40
                type: array
              instancesDistribution:
                description: A mix of On-Demand and Spot instances. Self-managed only.
                nullable: true
                properties:
                  capacityRebalance:
                    description: >-
                      Lets Auto Scaling replace Spot instances that are at risk. Drover then has 10
                      minutes to drain them.
                    type: boolean
                  instanceTypes:
                    description: The instance types, the most wanted first.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be one EC2 instance type, such as m6i.large
                        rule: self.matches('^[a-z][a-z0-9-]*[.][a-z0-9-]+$')
                    maxItems: 40
                    type: array
                  maxPrice:
                    description: >-
                      The most to pay for a Spot instance, in dollars an hour. Defaults to the
                      On-Demand price.
                    format: double
                    maximum: 10000.0
                    nullable: true
                    type: number
                  onDemandBaseCapacity:
                    description: How many of the first instances are On-Demand. Defaults to 0.
                    format: int32
                    maximum: 10000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  onDemandPercentageAboveBaseCapacity:
                    description: The On-Demand share of the rest. Defaults to 100.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  spotAllocationStrategy:
                    description: >-
                      Defaults to AWS's `lowest-price`; `price-capacity-optimized` is interrupted
                      less.
                    enum:
                    - lowest-price
                    - capacity-optimized
                    - capacity-optimized-prioritized
                    - price-capacity-optimized
                    - null
                    nullable: true
                    type: string
                  spotInstancePools:
                    description: How many of the cheapest pools `lowest-price` spreads over.
                    format: int32
                    maximum: 20.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxPrice
                  message: must be at least 0.001; remove it to pay up to the On-Demand price
                  rule: "!has(self.maxPrice) || double(self.maxPrice) >= 0.001"
                - fieldPath: .spotInstancePools
                  message: is only for the spotAllocationStrategy lowest-price; remove it
                  rule: "!has(self.spotInstancePools) || !has(self.spotAllocationStrategy) || self.spotAllocationStrategy == 'lowest-price'"
              kubeletExtraConfig:
                description: Fields of a KubeletConfiguration, on Amazon Linux and Ubuntu.
                maxProperties: 256
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              labels:
                additionalProperties:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: >-
                      must be empty, or letters, digits, '-', '_' and '.' that begin and end with a
                      letter or digit
                    rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                description: >-
                  Node labels, changed in place. Those that a kubelet may not set are added once
                  the node has joined.
                maxProperties: 100
                type: object
                x-kubernetes-validations:
                - message: >-
                    each key must be a name of up to 63 letters, digits, '-', '_' and '.', after an
                    optional DNS prefix and '/', such as example.com/team
                  rule: >-
                    self.all(key,
                    key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                    !key.matches('^[^/]{254}'))
                - message: >-
                    keys under eks.drover.dev/ and eks.amazonaws.com/, and kubernetes.io/hostname,
                    os and arch, are set for you; remove them
                  rule: >-
                    self.all(key,
                    !key.matches('^(eks[.]drover[.]dev/|eks[.]amazonaws[.]com/|kubernetes[.]io/(hostname|os|arch)$)'))
              launchTemplate:
                description: >-
                  A launch template of your own, instead of the fields for images, volumes,
                  instances and booting. Managed only.
                nullable: true
                properties:
                  id:
                    description: The launch template.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a launch template's id, such as lt-0123456789abcdef0
                      rule: self.matches('^lt-[0-9a-z]+$')
                  version:
                    description: >-
                      Its version number, in quotes. Defaults to the default version when nodes are
                      made or replaced.
                    maxLength: 16
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a version number in quotes, such as "2"
                      rule: self.matches('^[1-9][0-9]{0,8}$')
                required:
                - id
                type: object
              localZones:
                description: "Refused: name the Local Zone's subnets in `subnets`."
                items:
                  type: string
                nullable: true
                type: array
                x-kubernetes-validations:
                - message: is not supported; name the Local Zone's subnets in spec.subnets
                  rule: "false"
              maintenanceWindows:
                description: >-
                  When nodes may be replaced, in place of the cluster's windows. An empty list
                  means always.
                items:
                  properties:
                    days:
                      description: The days on which it opens. Defaults to every day.
                      items:
                        enum:
                        - Monday
                        - Tuesday
                        - Wednesday
                        - Thursday
                        - Friday
                        - Saturday
                        - Sunday
                        type: string
                      maxItems: 7
                      type: array
                    duration:
                      description: How long it stays open, up to a week.
                      maxLength: 20
                      type: string
                      x-kubernetes-validations:
                      - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                        rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                    start:
                      description: When it opens, such as `22:00`.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time of day in quotes, such as "22:00"
                        rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                    timeZone:
                      description: An IANA time zone, such as `Europe/London`. Defaults to `UTC`.
                      maxLength: 64
                      nullable: true
                      type: string
                  required:
                  - duration
                  - start
                  type: object
                maxItems: 32
                nullable: true
                type: array
              maxInstanceLifetime:
                description: |-
                  Seconds after which Auto Scaling replaces an instance. Drover then has 10 minutes to drain it.
                  Self-managed only, changed in place.
                format: int32
                maximum: 31536000.0
                minimum: 86400.0
                nullable: true
                type: integer
              maxNodeAge:
                description: >-
                  Replaces each node in the last tenth of this age, in maintenance windows. Off
                  if absent.
                maxLength: 20
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                  rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
              maxPodsPerNode:
                description: >-
                  The most pods on a node. By default, or if 0, the image goes by the instance's
                  addresses.
                format: int32
                maximum: 10000.0
                minimum: 0.0
                nullable: true
                type: integer
              maxSize:
                description: |-
                  The most nodes. A new group defaults to `desiredCapacity`, or else to `minSize`, and if managed to at least 1;
                  one that exists keeps its maximum.
                format: int32
                maximum: 10000.0
                minimum: 0.0
                nullable: true
                type: integer
              minSize:
                description: |-
                  The fewest nodes. A new group defaults to `desiredCapacity`, or else to the lower of 2 and `maxSize`; one that
                  exists keeps its minimum.
                format: int32
                maximum: 10000.0
                minimum: 0.0
                nullable: true
                type: integer
              name:
                description: Lets an eksctl block be pasted whole. It must equal `metadata.name`.
                maxLength: 63
                nullable: true
                type: string
              nodeRepairConfig:
                description: Lets EKS replace unhealthy nodes. Managed only, changed in place.
                nullable: true
                properties:
                  enabled:
                    description: Turns repair on.
                    nullable: true
                    type: boolean
                  maxParallelNodesRepairedCount:
                    description: How many nodes are repaired at once.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxParallelNodesRepairedPercentage:
                    description: The same, as a share.
                    format: int32
                    maximum: 100.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxUnhealthyNodeThresholdCount:
                    description: Repair stops when more nodes than this are unhealthy.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxUnhealthyNodeThresholdPercentage:
                    description: The same, as a share.
                    format: int32
                    maximum: 100.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  nodeRepairConfigOverrides:
                    description: What to do about particular faults.
                    items:
                      properties:
                        minRepairWaitTimeMins:
                          description: How many minutes to wait first.
                          format: int32
                          maximum: 10000.0
                          minimum: 1.0
                          type: integer
                        nodeMonitoringCondition:
                          description: The Node's condition.
                          maxLength: 255
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name in AWS, in ASCII
                            rule: self.matches('^[A-Za-z0-9][A-Za-z0-9 _.:/=+@-]*$')
                        nodeUnhealthyReason:
                          description: The condition's reason.
                          maxLength: 255
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name in AWS, in ASCII
                            rule: self.matches('^[A-Za-z0-9][A-Za-z0-9 _.:/=+@-]*$')
                        repairAction:
                          description: What to do. `Terminate` means `Replace`, and `Restart` means `Reboot`.
                          enum:
                          - Replace
                          - Reboot
                          - NoAction
                          - Terminate
                          - Restart
                          type: string
                      required:
                      - minRepairWaitTimeMins
                      - nodeMonitoringCondition
                      - nodeUnhealthyReason
                      - repairAction
                      type: object
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxUnhealthyNodeThresholdCount
                  message: cannot go with maxUnhealthyNodeThresholdPercentage; remove one
                  rule: "!has(self.maxUnhealthyNodeThresholdCount) || !has(self.maxUnhealthyNodeThresholdPercentage)"
                - fieldPath: .maxParallelNodesRepairedCount
                  message: cannot go with maxParallelNodesRepairedPercentage; remove one
                  rule: "!has(self.maxParallelNodesRepairedCount) || !has(self.maxParallelNodesRepairedPercentage)"
                - fieldPath: .maxUnhealthyNodeThresholdCount
                  message: needs enabled to be true
                  rule: "!has(self.maxUnhealthyNodeThresholdCount) || has(self.enabled) && self.enabled"
                - fieldPath: .maxUnhealthyNodeThresholdPercentage
                  message: needs enabled to be true
                  rule: "!has(self.maxUnhealthyNodeThresholdPercentage) || has(self.enabled) && self.enabled"
                - fieldPath: .maxParallelNodesRepairedCount
                  message: needs enabled to be true
                  rule: "!has(self.maxParallelNodesRepairedCount) || has(self.enabled) && self.enabled"
                - fieldPath: .maxParallelNodesRepairedPercentage
                  message: needs enabled to be true
                  rule: "!has(self.maxParallelNodesRepairedPercentage) || has(self.enabled) && self.enabled"
                - fieldPath: .nodeRepairConfigOverrides
                  message: needs enabled to be true
                  rule: "!has(self.nodeRepairConfigOverrides) || has(self.enabled) && self.enabled"
              outpostARN:
                description: "Refused: Drover does not make nodes on Outposts."
                maxLength: 2048
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: Drover does not make nodes on Outposts; leave this group to eksctl
                  rule: "false"
              overrideBootstrapCommand:
                description: >-
                  Runs instead of the image's bootstrap. On Amazon Linux 2023 it is a NodeConfig,
                  which is merged over Drover's.
                maxLength: 16384
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: holds a NUL, which no script can; remove it
                  rule: "!self.matches('\\\\x00')"
              placement:
                description: An existing placement group.
                nullable: true
                properties:
                  groupName:
                    description: Its name.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be a name in AWS, in ASCII
                      rule: self.matches('^[A-Za-z0-9][A-Za-z0-9 _.:/=+@-]*$')
                required:
                - groupName
                type: object
              preBootstrapCommands:
                description: |-
                  Commands that run before the node joins: bash, or PowerShell on Windows. Anyone who may describe the instance
                  can read them. A node on which one fails joins with a label that says so, and a new one that fails holds a roll.
                items:
                  maxLength: 16384
                  type: string
                  x-kubernetes-validations:
                  - message: holds a NUL, which no script can; remove it
                    rule: "!self.matches('\\\\x00')"
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: >-
                    must be 131072 characters or fewer in all; have a short command download the
                    rest
                  rule: self.map(command, command.size()).sum() <= 131072
              privateNetworking:
                description: >-
                  Whether the subnets are private or public. By default, private ones are used
                  where the cluster has them.
                nullable: true
                type: boolean
              propagateASGTags:
                description: |-
                  By default the Auto Scaling group is tagged with the labels and taints, for cluster-autoscaler. False leaves
                  those off; true also copies all `tags` to a managed group's. Changed in place.
                nullable: true
                type: boolean
              releaseVersion:
                description: |-
                  The image's release, such as `1.34.2-20260108` or Bottlerocket's `1.52.0-b7ac6e1a`, or
                  `Latest` to replace nodes whenever AWS publishes one that the cluster's `releases` allows.
                  Defaults to the latest when the group is made or its version changes, and then stays.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be Latest, or a release such as 1.34.2-20260108
                  rule: self.matches('^(Latest|[0-9]{1,2}[.][0-9]{1,3}[.][0-9]{1,3}-[0-9a-f]{8})?$')
              repair:
                description: |-
                  Replaces a node that stays NotReady, has a bad condition, or whose Node was deleted. Off if absent; `repair: {}`
                  takes the defaults.
                nullable: true
                properties:
                  after:
                    description: >-
                      How long a node may be unhealthy before it is replaced. At least `30s`.
                      Defaults to `10m`.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                  maxUnhealthy:
                    description: |-
                      With more unhealthy nodes than this, none is replaced. A percentage is rounded down, and one node is always
                      allowed. Defaults to `20%`.
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of nodes up to 10000, or a percentage such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 10000 : self.matches('^(100|[1-9]?[0-9])%$')"
                type: object
                x-kubernetes-validations:
                - fieldPath: .after
                  message: must be at least 30s, or a kubelet's restart would cost its node
                  rule: "!has(self.after) || !(self.after != '' && self.after.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')) || duration(self.after) >= duration('30s')"
              rollout:
                description: How nodes are replaced, after an edit that needs new ones.
                nullable: true
                properties:
                  after:
                    description: >-
                      NodeGroups of this namespace and cluster that must be Ready before this one
                      begins a roll.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be the name of a NodeGroup in this namespace
                        rule: >-
                          self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    maxItems: 16
                    type: array
                  canary:
                    description: |-
                      Replaces some nodes first, and watches pods on them before the rest follow. Off if absent; `canary: {}` takes
                      the defaults.
                    nullable: true
                    properties:
                      approve:
                        description: The rest also wait for `drover rollout approve`.
                        type: boolean
                      nodes:
                        description: >-
                          How many nodes go first. A percentage is rounded up. Defaults to 1. More follow
                          until pods run on one.
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of nodes up to 10000, or a percentage such as 25%
                          rule: "type(self) == int ? self >= 0 && self <= 10000 : self.matches('^(100|[1-9]?[0-9])%$')"
                      soak:
                        description: How long their pods are watched. Defaults to `15m`.
                        maxLength: 20
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                          rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .nodes
                      message: must be 1 or more; remove canary to have none
                      rule: "!has(self.nodes) || !(self.nodes == 0 || self.nodes == '0%')"
                  joinTimeout:
                    description: >-
                      How long nodes may be missing before the group stalls, or its roll is rolled
                      back. Defaults to `15m`.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                  maxSurge:
                    description: |-
                      How many instances there may be above the group's size while nodes are replaced. A percentage is rounded up.
                      Defaults to 1. To reach a zone that a pod needs, a roll may add one more for each other zone of the group.
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of nodes up to 10000, or a percentage such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 10000 : self.matches('^(100|[1-9]?[0-9])%$')"
                  maxUnavailable:
                    description: |-
                      How many usable nodes there may be below the group's size while nodes are replaced. A percentage is rounded
                      down, but to 1 if there is no surge. Defaults to 0.
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of nodes up to 10000, or a percentage such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 10000 : self.matches('^(100|[1-9]?[0-9])%$')"
                  onRegression:
                    description: |-
                      What to do when new nodes do not join, or pods fail on them and not on old ones. `Rollback`, the default, goes
                      back to the old nodes; `Pause` stalls and keeps the new ones for you to look at.
                    enum:
                    - Rollback
                    - Pause
                    - null
                    nullable: true
                    type: string
                  paused:
                    description: As `drover rollout pause`, but kept in Git.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: >-
                    with a maxSurge of 0 no node could ever be replaced; set maxUnavailable to 1 or
                    more
                  rule: "!has(self.maxSurge) || !(self.maxSurge == 0 || self.maxSurge == '0%') || has(self.maxUnavailable) && !(self.maxUnavailable == 0 || self.maxUnavailable == '0%')"
              securityGroups:
                description: >-
                  Defaults to the cluster security group, or to the running nodes' groups if they
                  do not admit that.
                nullable: true
                properties:
                  attachIDs:
                    description: Further security groups.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a security group's id, such as sg-0123456789abcdef0
                        rule: self.matches('^sg-[0-9a-z]+$')
                    maxItems: 14
                    type: array
                  withLocal:
                    description: >-
                      Without `withShared`, makes a security group for the control plane's traffic
                      alone. Defaults to true.
                    nullable: true
                    type: boolean
                  withShared:
                    description: |-
                      Attaches the cluster security group, which lets nodes reach each other and the control plane. Without this
                      field, a new group gets the running nodes' groups instead if they do not admit it.
                    nullable: true
                    type: boolean
                type: object
              spot:
                description: Uses Spot instances only.
                type: boolean
              ssh:
                description: Signing in to the nodes.
                nullable: true
                properties:
                  allow:
                    description: Opens `port`, and installs the key if one is given. Defaults to whether one is.
                    nullable: true
                    type: boolean
                  enableSsm:
                    description: Gives the role that Drover makes the policy that Session Manager needs.
                    nullable: true
                    type: boolean
                  port:
                    description: |-
                      22, or 3389 for Remote Desktop. A new group defaults to 3389 on Windows and otherwise to 22; one that exists keeps
                      what it has.
                    format: int32
                    maximum: 3389.0
                    minimum: 22.0
                    nullable: true
                    type: integer
                  publicKey:
                    description: >-
                      A public key in OpenSSH's format, to make a key pair from. Its comment is
                      ignored.
                    maxLength: 4096
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be one RSA or Ed25519 public key, as in a .pub file
                      rule: self.matches('^(ssh-rsa|ssh-ed25519) [A-Za-z0-9+/=]+( [^\\n]*)?\\s*$')
                  publicKeyName:
                    description: An existing EC2 key pair.
                    maxLength: 255
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be an EC2 key pair's name, in ASCII and without braces
                      rule: self.matches('^[ -z|~]+$')
                  publicKeyPath:
                    description: "Refused: the operator cannot read your files. `drover convert` turns it into `publicKey`."
                    maxLength: 4096
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: names a file, which the operator cannot read; put its text in publicKey
                      rule: self == ''
                  sourceCIDRs:
                    description: |-
                      The addresses that may connect, such as `0.0.0.0/0` for everyone. A new group with no source of either kind is open
                      to its VPC; one that exists keeps what it has.
                    items:
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be a CIDR block in lower case, such as 10.0.0.0/16, or 203.0.113.7/32 for
                          one address
                        rule: >-
                          self.matches('^([0-9]{1,3}([.][0-9]{1,3}){3}/([12]?[0-9]|3[0-2])|[0-9a-f]*:[0-9a-f:]+/[0-9]{1,3})$')
                    maxItems: 16
                    type: array
                  sourceSecurityGroupIds:
                    description: The security groups that may connect.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a security group's id, such as sg-0123456789abcdef0
                        rule: self.matches('^sg-[0-9a-z]+$')
                    maxItems: 16
                    type: array
                type: object
                x-kubernetes-validations:
                - fieldPath: .publicKey
                  message: cannot go with publicKeyName; remove one
                  rule: "!has(self.publicKey) || !has(self.publicKeyName)"
                - fieldPath: .sourceSecurityGroupIds
                  message: opens nothing by itself; set allow to true, or remove it
                  rule: "!has(self.sourceSecurityGroupIds) || (has(self.allow) ? self.allow : has(self.publicKey) || has(self.publicKeyName))"
                - fieldPath: .sourceCIDRs
                  message: opens nothing by itself; set allow to true, or remove it
                  rule: "!has(self.sourceCIDRs) || (has(self.allow) ? self.allow : has(self.publicKey) || has(self.publicKeyName))"
                - fieldPath: .port
                  message: opens nothing by itself; set allow to true, or remove it
                  rule: "!has(self.port) || (has(self.allow) ? self.allow : has(self.publicKey) || has(self.publicKeyName))"
                - fieldPath: .port
                  message: must be 22 or 3389; open any other with securityGroups.attachIDs
                  rule: "!has(self.port) || self.port in [22, 3389]"
              subnets:
                description: >-
                  Subnets in the cluster's VPC, each by its id, its CIDR block or its `Name` tag.
                  Defaults to the cluster's own.
                items:
                  maxLength: 255
                  type: string
                  x-kubernetes-validations:
                  - message: must be a subnet id such as subnet-0123456789abcdef0, a CIDR block or a Name tag
                    rule: self.matches('^[A-Za-z0-9][A-Za-z0-9 _.:/=+@-]*$')
                maxItems: 32
                type: array
              suspend:
                description: >-
                  Changes nothing in AWS and keeps the role authorised. Edits and deletion wait
                  until it is resumed.
                type: boolean
              tags:
                additionalProperties:
                  maxLength: 256
                  type: string
                  x-kubernetes-validations:
                  - message: >-
                      must be ASCII letters, digits, spaces and _.:/=+-@, which every AWS service
                      takes in a tag
                    rule: self.matches('^[A-Za-z0-9 _.:/=+@-]*$')
                description: |-
                  AWS tags for the group, and its instances, volumes and network interfaces. ASCII only. Changed in place on the
                  group and for new instances; those that run keep theirs.
                maxProperties: 30
                type: object
                x-kubernetes-validations:
                - message: each key must be up to 128 ASCII letters, digits, spaces and _.:/=+-@
                  rule: self.all(key, key.matches('^[A-Za-z0-9 _.:/=+@-]{1,128}$'))
                - message: "keys that begin with aws:, eks:, Fn:: or eks.drover.dev/ are reserved; remove them"
                  rule: self.all(key, !key.matches('^((?i)aws:|eks:|Fn::|eks[.]drover[.]dev/)'))
              taints:
                description: |-
                  Node taints, changed in place. A node gets a new `NoExecute` taint once the pods that do not tolerate it have
                  been drained off it.
                items:
                  properties:
                    effect:
                      description: What happens to pods that do not tolerate it.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      maxLength: 16
                      type: string
                    key:
                      description: The taint's key.
                      maxLength: 317
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be a name of up to 63 letters, digits, '-', '_' and '.', after an optional
                          DNS prefix and '/', such as example.com/team
                        rule: >-
                          self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !self.matches('^[^/]{254}')
                    value:
                      description: The taint's value, which may be empty.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be empty, or letters, digits, '-', '_' and '.' that begin and end with a
                          letter or digit
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-validations:
                - message: two taints have the same key and effect, which a kubelet refuses; remove one
                  rule: self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))
              targetGroupARNs:
                description: Target groups that the instances join. Self-managed only, changed in place.
                items:
                  maxLength: 511
                  type: string
                  x-kubernetes-validations:
                  - message: must be a target group's ARN
                    rule: >-
                      self.matches('^arn:aws[a-z-]*:elasticloadbalancing:[a-z0-9-]+:[0-9]+:targetgroup/[A-Za-z0-9-]+/[A-Za-z0-9]+$')
                maxItems: 50
                type: array
              type:
                description: "`SelfManaged` is an Auto Scaling group; `Managed` is an EKS managed node group."
                enum:
                - SelfManaged
                - Managed
                type: string
              updateConfig:
                description: >-
                  The pace of updates that are begun in EKS itself; Drover's own follow
                  `rollout`. Managed only, changed in place.
                nullable: true
                properties:
                  maxUnavailable:
                    description: How many nodes at once.
                    format: int32
                    maximum: 100.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxUnavailablePercentage:
                    description: What share of them at once.
                    format: int32
                    maximum: 100.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: give either maxUnavailable or maxUnavailablePercentage
                  rule: has(self.maxUnavailable) != has(self.maxUnavailablePercentage)
              version:
                description: |-
                  The nodes' Kubernetes version, such as `"1.34"`. Defaults to the cluster's when the group is made, and then
                  stays.
                maxLength: 16
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a Kubernetes minor version in quotes, such as "1.34"
                  rule: self.matches('^1[.][1-9][0-9]{1,2}$')
              volumeEncrypted:
                description: Defaults to true. If false, the account's default decides.
                nullable: true
                type: boolean
              volumeIOPS:
                description: For `gp3`, `io1` and `io2`. Defaults to 3000, 100 and 100.
                format: int32
                maximum: 256000.0
                minimum: 100.0
                nullable: true
                type: integer
              volumeKmsKeyID:
                description: A KMS key's id, alias or ARN. It must admit `AWSServiceRoleForAutoScaling`.
                maxLength: 2048
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a KMS key's id, alias or ARN
                  rule: self.matches('^[A-Za-z0-9][A-Za-z0-9:/_-]*$')
              volumeName:
                description: |-
                  The device, such as `/dev/sdf`. Directly under `spec` it defaults to the image's root, or to Bottlerocket's data
                  volume.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a device, such as /dev/sdf
                  rule: self.matches('^(/dev/sd|/dev/xvd|xvd)[a-z][a-z0-9]{0,2}$')
              volumeSize:
                description: The size in GiB. Defaults to 80, or with `snapshotID` to the snapshot's size.
                format: int32
                maximum: 16384.0
                minimum: 1.0
                nullable: true
                type: integer
              volumeThroughput:
                description: In MiB/s, for `gp3`. Defaults to 125.
                format: int32
                maximum: 2000.0
                minimum: 125.0
                nullable: true
                type: integer
              volumeType:
                description: Defaults to `gp3`.
                enum:
                - gp2
                - gp3
                - io1
                - io2
                - sc1
                - st1
                - null
                nullable: true
                type: string
            required:
            - cluster
            - type
            type: object
            x-kubernetes-validations:
            - fieldPath: .minSize
              message: minSize is above maxSize; lower the first or raise the second
              rule: "!has(self.minSize) || !(has(self.maxSize) && self.minSize > self.maxSize)"
            - fieldPath: .minSize
              message: minSize is above desiredCapacity; lower the first or raise the second
              rule: "!has(self.minSize) || !(has(self.desiredCapacity) && self.minSize > self.desiredCapacity)"
            - fieldPath: .desiredCapacity
              message: desiredCapacity is above maxSize; lower the first or raise the second
              rule: "!has(self.desiredCapacity) || !(has(self.maxSize) && self.desiredCapacity > self.maxSize)"
            - fieldPath: .maxSize
              message: EKS needs at least 1; set desiredCapacity to 0 for an empty group
              rule: "!has(self.maxSize) || !(self.type == 'Managed' && self.maxSize < 1)"
            - fieldPath: .taints
              message: EKS takes keys of up to 63 characters; shorten the key or use type SelfManaged
              rule: "!has(self.taints) || !(self.type == 'Managed' && self.taints.exists(taint, taint.key.size() > 63))"
            - fieldPath: .instanceTypes
              message: EKS takes up to 20; remove some
              rule: "!has(self.instanceTypes) || !(self.type == 'Managed' && self.instanceTypes.size() > 20)"
            - fieldPath: .instancesDistribution
              message: is for type SelfManaged; use instanceTypes and spot instead
              rule: "!has(self.instancesDistribution) || !(self.type == 'Managed')"
            - fieldPath: .targetGroupARNs
              message: >-
                is for type SelfManaged, since EKS owns a managed group's Auto Scaling group;
                remove it
              rule: "!has(self.targetGroupARNs) || !(self.type == 'Managed')"
            - fieldPath: .classicLoadBalancerNames
              message: >-
                is for type SelfManaged, since EKS owns a managed group's Auto Scaling group;
                remove it
              rule: "!has(self.classicLoadBalancerNames) || !(self.type == 'Managed')"
            - fieldPath: .asgMetricsCollection
              message: >-
                is for type SelfManaged, since EKS owns a managed group's Auto Scaling group;
                remove it
              rule: "!has(self.asgMetricsCollection) || !(self.type == 'Managed')"
            - fieldPath: .asgSuspendProcesses
              message: >-
                is for type SelfManaged, since EKS owns a managed group's Auto Scaling group;
                remove it
              rule: "!has(self.asgSuspendProcesses) || !(self.type == 'Managed')"
            - fieldPath: .maxInstanceLifetime
              message: >-
                is for type SelfManaged, since EKS owns a managed group's Auto Scaling group;
                remove it
              rule: "!has(self.maxInstanceLifetime) || !(self.type == 'Managed')"
            - fieldPath: .updateConfig
              message: is for type Managed; remove it
              rule: "!has(self.updateConfig) || self.type == 'Managed'"
            - fieldPath: .nodeRepairConfig
              message: is for type Managed; remove it
              rule: "!has(self.nodeRepairConfig) || self.type == 'Managed'"
            - fieldPath: .launchTemplate
              message: is for type Managed; remove it
              rule: "!has(self.launchTemplate) || self.type == 'Managed'"
            - fieldPath: .ssh
              message: >-
                enableSsm is for a role that Drover makes; attach AmazonSSMManagedInstanceCore
                to yours, and remove it
              rule: "!has(self.ssh) || !(has(self.ssh.enableSsm) && self.ssh.enableSsm && has(self.iam) && (has(self.iam.instanceRoleARN) || has(self.iam.instanceProfileARN)))"
            - message: >-
                give only one of instanceType, instanceTypes,
                instancesDistribution.instanceTypes and instanceSelector
              rule: "(has(self.instanceType) && self.instanceType != 'mixed' ? 1 : 0) + (has(self.instanceTypes) ? 1 : 0) + (has(self.instancesDistribution) && has(self.instancesDistribution.instanceTypes) ? 1 : 0) + (has(self.instanceSelector) && (has(self.instanceSelector.vCPUs) || has(self.instanceSelector.memory) || has(self.instanceSelector.gpus) || has(self.instanceSelector.neuron_devices) || has(self.instanceSelector.allow)) ? 1 : 0) <= 1"
            - fieldPath: .instanceType
              message: >-
                mixed needs the types in instanceTypes, instancesDistribution or
                instanceSelector
              rule: "!has(self.instanceType) || (has(self.instanceType) && self.instanceType != 'mixed' ? 1 : 0) + (has(self.instanceTypes) ? 1 : 0) + (has(self.instancesDistribution) && has(self.instancesDistribution.instanceTypes) ? 1 : 0) + (has(self.instanceSelector) && (has(self.instanceSelector.vCPUs) || has(self.instanceSelector.memory) || has(self.instanceSelector.gpus) || has(self.instanceSelector.neuron_devices) || has(self.instanceSelector.allow)) ? 1 : 0) > 0"
            - fieldPath: .instancesDistribution
              message: cannot go with spot; remove one
              rule: "!has(self.instancesDistribution) || !(has(self.spot) && self.spot)"
            - fieldPath: .capacityReservation
              message: Spot instances cannot use a reservation; remove it, or spot
              rule: "!has(self.capacityReservation) || !(has(self.spot) && self.spot && has(self.capacityReservation.capacityReservationTarget))"
            - fieldPath: .instanceMarketOptions
              message: >-
                a Capacity Block needs its capacityReservation.capacityReservationTarget and
                its one instanceType
              rule: "!has(self.instanceMarketOptions) || has(self.capacityReservation) && has(self.capacityReservation.capacityReservationTarget) && has(self.instanceType) && self.instanceType != 'mixed'"
            - fieldPath: .instanceMarketOptions
              message: cannot go with instancesDistribution
              rule: "!has(self.instanceMarketOptions) || !(has(self.instancesDistribution))"
            - fieldPath: .instanceName
              message: cannot go with the tag Name, which it sets; remove one
              rule: "!has(self.instanceName) || !(has(self.tags) && 'Name' in self.tags)"
            - fieldPath: .instancePrefix
              message: cannot go with the tag Name, which it sets; remove one
              rule: "!has(self.instancePrefix) || !(has(self.tags) && 'Name' in self.tags)"
            - fieldPath: .disablePodIMDS
              message: works only with IMDSv2; remove disableIMDSv1
              rule: "!has(self.disablePodIMDS) || !(self.disablePodIMDS && has(self.disableIMDSv1) && !self.disableIMDSv1)"
            - fieldPath: .ssh
              message: EC2 takes no Ed25519 publicKey for Windows; give an RSA key
              rule: "!has(self.ssh) || !(has(self.ssh.publicKey) && self.ssh.publicKey.startsWith('ssh-ed25519') && has(self.amiFamily) && self.amiFamily.startsWith('Windows'))"
            - fieldPath: .availabilityZones
              message: cannot go with subnets, which have their zones; remove one
              rule: "!has(self.availabilityZones) || !(has(self.subnets))"
            - fieldPath: .securityGroups
              message: leaves the nodes with none; give attachIDs
              rule: "!has(self.securityGroups) || !(has(self.securityGroups.withShared) && !self.securityGroups.withShared && has(self.securityGroups.withLocal) && !self.securityGroups.withLocal && (!has(self.securityGroups.attachIDs) || self.securityGroups.attachIDs.size() == 0))"
            - fieldPath: .volumeIOPS
              message: is only for gp3, io1 and io2; remove it
              rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') in ['gp3', 'io1', 'io2']"
            - fieldPath: .volumeIOPS
              message: for gp3 must be 3000 to 80000, and at most 500 for each GiB
              rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') != 'gp3' || self.volumeIOPS == 3000 || self.volumeIOPS > 3000 && self.volumeIOPS <= 80000 && self.volumeIOPS <= (has(self.volumeSize) ? self.volumeSize : 80) * 500"
            - fieldPath: .volumeIOPS
              message: for io1 must be 100 to 64000, and at most 50 for each GiB
              rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') != 'io1' || self.volumeIOPS == 100 || self.volumeIOPS > 100 && self.volumeIOPS <= 64000 && self.volumeIOPS <= (has(self.volumeSize) ? self.volumeSize : 80) * 50"
            - fieldPath: .volumeIOPS
              message: for io2 must be 100 to 256000, and at most 1000 for each GiB
              rule: "!has(self.volumeIOPS) || (has(self.volumeType) ? self.volumeType : 'gp3') != 'io2' || self.volumeIOPS == 100 || self.volumeIOPS > 100 && self.volumeIOPS <= 256000 && self.volumeIOPS <= (has(self.volumeSize) ? self.volumeSize : 80) * 1000"
            - fieldPath: .volumeThroughput
              message: is only for gp3; remove it
              rule: "!has(self.volumeThroughput) || (has(self.volumeType) ? self.volumeType : 'gp3') == 'gp3'"
            - fieldPath: .volumeThroughput
              message: may be at most a quarter of volumeIOPS; raise that
              rule: "!has(self.volumeThroughput) || self.volumeThroughput * 4 <= (has(self.volumeIOPS) ? self.volumeIOPS : 3000)"
            - fieldPath: .volumeType
              message: "needs a larger volumeSize: 4 for io1 and io2, 125 for sc1 and st1"
              rule: "!has(self.volumeType) || (has(self.volumeSize) ? self.volumeSize : 80) >= (self.volumeType in ['sc1', 'st1'] ? 125 : self.volumeType in ['io1', 'io2'] ? 4 : 1)"
            - fieldPath: .volumeKmsKeyID
              message: needs an encrypted volume; remove it, or set volumeEncrypted to true
              rule: "!has(self.volumeKmsKeyID) || !has(self.volumeEncrypted) || self.volumeEncrypted"
            - fieldPath: .volumeSize
              message: is smaller than the image; give at least 20, or 50 for Windows
              rule: "!has(self.volumeSize) || !(!(has(self.ami) && self.ami.startsWith('ami-')) && (!has(self.volumeName) || self.volumeName == (has(self.amiFamily) && self.amiFamily.startsWith('Bottlerocket') ? '/dev/xvdb' : has(self.amiFamily) && self.amiFamily.startsWith('Ubuntu') || has(self.amiFamily) && self.amiFamily.startsWith('Windows') ? '/dev/sda1' : '/dev/xvda')) && self.volumeSize < (has(self.amiFamily) && self.amiFamily.startsWith('Windows') ? 50 : 20))"
            - fieldPath: .volumeType
              message: cannot be booted from; use gp3
              rule: "!has(self.volumeType) || !(self.volumeType in ['sc1', 'st1'])"
            - fieldPath: .additionalVolumes
              message: two have the same volumeName; give each its own
              rule: "!has(self.additionalVolumes) || self.additionalVolumes.all(a, !has(a.volumeName) || self.additionalVolumes.exists_one(b, has(b.volumeName) && a.volumeName == b.volumeName))"
            - fieldPath: .releaseVersion
              message: is a release of another Kubernetes version than spec.version; make them agree
              rule: "!has(self.releaseVersion) || !(!(self.releaseVersion in ['', 'Latest']) && (!has(self.amiFamily) || has(self.amiFamily) && self.amiFamily.startsWith('AmazonLinux')) && has(self.version) && !self.releaseVersion.startsWith(self.version + '.'))"
            - fieldPath: .releaseVersion
              message: >-
                Ubuntu and Windows images have no release to pin; use Latest, or pin the image
                with ami
              rule: "!has(self.releaseVersion) || !(!(self.releaseVersion in ['', 'Latest']) && (has(self.amiFamily) && self.amiFamily.startsWith('Ubuntu') || has(self.amiFamily) && self.amiFamily.startsWith('Windows')))"
            - fieldPath: .releaseVersion
              message: is for published images; remove it, or ami
              rule: "!has(self.releaseVersion) || !(self.releaseVersion != '' && has(self.ami) && self.ami.startsWith('ami-'))"
            - fieldPath: .version
              message: AmazonLinux2 ends with 1.32; use AmazonLinux2023
              rule: "!has(self.version) || !(has(self.amiFamily) && self.amiFamily.matches('^AmazonLinux2$') && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.version) && self.version.matches('^1[.][0-9]{2,3}$') ? int(self.version.substring(2)) : 0) > 32)"
            - fieldPath: .version
              message: Ubuntu 22.04 begins with 1.29
              rule: "!has(self.version) || !(has(self.amiFamily) && self.amiFamily.matches('^Ubuntu(Pro)?2204$') && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.version) && self.version.matches('^1[.][0-9]{2,3}$') ? int(self.version.substring(2)) : 0) < 29)"
            - fieldPath: .version
              message: Ubuntu 24.04 begins with 1.31
              rule: "!has(self.version) || !(has(self.amiFamily) && self.amiFamily.matches('^Ubuntu(Pro)?2404$') && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.version) && self.version.matches('^1[.][0-9]{2,3}$') ? int(self.version.substring(2)) : 0) < 31)"
            - fieldPath: .version
              message: this amiFamily begins with 1.35
              rule: "!has(self.version) || !(has(self.amiFamily) && self.amiFamily.matches('^(Ubuntu(Pro)?2604|WindowsServer2025.*)$') && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.version) && self.version.matches('^1[.][0-9]{2,3}$') ? int(self.version.substring(2)) : 0) < 35)"
            - fieldPath: .bottlerocket
              message: is for amiFamily Bottlerocket; remove it, or set that
              rule: "!has(self.bottlerocket) || has(self.amiFamily) && self.amiFamily.startsWith('Bottlerocket')"
            - fieldPath: .kubeletExtraConfig
              message: is not read on Windows; remove it
              rule: "!has(self.kubeletExtraConfig) || !(has(self.amiFamily) && self.amiFamily.startsWith('Windows'))"
            - fieldPath: .maxPodsPerNode
              message: >-
                cannot reach the bootstrap that EKS runs for this amiFamily; set ami, or use
                type SelfManaged
              rule: "!has(self.maxPodsPerNode) || !(self.maxPodsPerNode > 0 && self.type == 'Managed' && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.amiFamily) && self.amiFamily.startsWith('Windows')))"
            - fieldPath: .efaEnabled
              message: is for Linux nodes; remove it
              rule: "!has(self.efaEnabled) || !(self.efaEnabled && has(self.amiFamily) && self.amiFamily.startsWith('Windows'))"
            - fieldPath: .overrideBootstrapCommand
              message: >-
                cannot reach the bootstrap that EKS runs for this amiFamily; set ami, or use
                type SelfManaged
              rule: "!has(self.overrideBootstrapCommand) || !(self.type == 'Managed' && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.amiFamily) && self.amiFamily == 'AmazonLinux2' || has(self.amiFamily) && self.amiFamily.startsWith('Windows')))"
            - fieldPath: .kubeletExtraConfig
              message: >-
                cannot reach the bootstrap that EKS runs for this amiFamily; set ami, or use
                type SelfManaged
              rule: "!has(self.kubeletExtraConfig) || !(self.type == 'Managed' && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.amiFamily) && self.amiFamily == 'AmazonLinux2' || has(self.amiFamily) && self.amiFamily.startsWith('Windows')))"
            - fieldPath: .clusterDNS
              message: >-
                cannot reach the bootstrap that EKS runs for this amiFamily; set ami, or use
                type SelfManaged
              rule: "!has(self.clusterDNS) || !(self.type == 'Managed' && !(has(self.ami) && self.ami.startsWith('ami-')) && (has(self.amiFamily) && self.amiFamily == 'AmazonLinux2' || has(self.amiFamily) && self.amiFamily.startsWith('Windows')))"
            - fieldPath: .preBootstrapCommands
              message: is not read by Bottlerocket; use bottlerocket.settings
              rule: "!has(self.preBootstrapCommands) || !(has(self.amiFamily) && self.amiFamily.startsWith('Bottlerocket'))"
            - fieldPath: .overrideBootstrapCommand
              message: is not read by Bottlerocket; use bottlerocket.settings
              rule: "!has(self.overrideBootstrapCommand) || !(has(self.amiFamily) && self.amiFamily.startsWith('Bottlerocket'))"
            - fieldPath: .kubeletExtraConfig
              message: is not read by Bottlerocket; use bottlerocket.settings
              rule: "!has(self.kubeletExtraConfig) || !(has(self.amiFamily) && self.amiFamily.startsWith('Bottlerocket'))"
            - fieldPath: .ami
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.ami) || !(has(self.launchTemplate))"
            - fieldPath: .volumeSize
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.volumeSize) || !(has(self.launchTemplate))"
            - fieldPath: .volumeType
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.volumeType) || !(has(self.launchTemplate))"
            - fieldPath: .volumeName
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.volumeName) || !(has(self.launchTemplate))"
            - fieldPath: .volumeEncrypted
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.volumeEncrypted) || !(has(self.launchTemplate))"
            - fieldPath: .volumeKmsKeyID
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.volumeKmsKeyID) || !(has(self.launchTemplate))"
            - fieldPath: .volumeIOPS
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.volumeIOPS) || !(has(self.launchTemplate))"
            - fieldPath: .volumeThroughput
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.volumeThroughput) || !(has(self.launchTemplate))"
            - fieldPath: .additionalVolumes
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.additionalVolumes) || !(has(self.launchTemplate))"
            - fieldPath: .instanceName
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.instanceName) || !(has(self.launchTemplate))"
            - fieldPath: .instancePrefix
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.instancePrefix) || !(has(self.launchTemplate))"
            - fieldPath: .securityGroups
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.securityGroups) || !(has(self.launchTemplate))"
            - fieldPath: .ebsOptimized
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.ebsOptimized) || !(has(self.launchTemplate))"
            - fieldPath: .disableIMDSv1
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.disableIMDSv1) || !(has(self.launchTemplate))"
            - fieldPath: .cpuCredits
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.cpuCredits) || !(has(self.launchTemplate))"
            - fieldPath: .placement
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.placement) || !(has(self.launchTemplate))"
            - fieldPath: .capacityReservation
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.capacityReservation) || !(has(self.launchTemplate))"
            - fieldPath: .instanceMarketOptions
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.instanceMarketOptions) || !(has(self.launchTemplate))"
            - fieldPath: .preBootstrapCommands
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.preBootstrapCommands) || !(has(self.launchTemplate))"
            - fieldPath: .overrideBootstrapCommand
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.overrideBootstrapCommand) || !(has(self.launchTemplate))"
            - fieldPath: .kubeletExtraConfig
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.kubeletExtraConfig) || !(has(self.launchTemplate))"
            - fieldPath: .maxPodsPerNode
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.maxPodsPerNode) || !(has(self.launchTemplate))"
            - fieldPath: .clusterDNS
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.clusterDNS) || !(has(self.launchTemplate))"
            - fieldPath: .bottlerocket
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.bottlerocket) || !(has(self.launchTemplate))"
            - fieldPath: .disablePodIMDS
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.disablePodIMDS) || !(self.disablePodIMDS && has(self.launchTemplate))"
            - fieldPath: .enableDetailedMonitoring
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.enableDetailedMonitoring) || !(self.enableDetailedMonitoring && has(self.launchTemplate))"
            - fieldPath: .efaEnabled
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.efaEnabled) || !(self.efaEnabled && has(self.launchTemplate))"
            - fieldPath: .enclaveEnabled
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.enclaveEnabled) || !(self.enclaveEnabled && has(self.launchTemplate))"
            - fieldPath: .ssh
              message: cannot go with launchTemplate; set it in the template instead
              rule: "!has(self.ssh) || !(has(self.launchTemplate) && (has(self.ssh.allow) && self.ssh.allow || has(self.ssh.publicKey) || has(self.ssh.publicKeyName)))"
            - fieldPath: .maxNodeAge
              message: >-
                must be longer than replacing a node may take, which is rollout.joinTimeout
                plus drain.timeout, by default 45m; give an age such as 720h
              rule: "!has(self.maxNodeAge) || !(self.maxNodeAge != '' && self.maxNodeAge.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')) || duration(self.maxNodeAge) > (has(self.rollout) && has(self.rollout.joinTimeout) && self.rollout.joinTimeout != '' && self.rollout.joinTimeout.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$') ? duration(self.rollout.joinTimeout) : duration('15m')) + (has(self.drain) && has(self.drain.timeout) && self.drain.timeout != '' && self.drain.timeout.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$') ? duration(self.drain.timeout) : duration('30m'))"
            - fieldPath: .repair
              message: >-
                cannot go with nodeRepairConfig.enabled, by which EKS would replace the same
                nodes; remove one
              rule: "!has(self.repair) || !(has(self.nodeRepairConfig) && has(self.nodeRepairConfig.enabled) && self.nodeRepairConfig.enabled)"
          status:
            default:
              observedGeneration: -1
            description: The part of a status that kstatus, Argo CD and Flux read.
            nullable: true
            properties:
              adoptedStack:
                description: The value of `spec.adopt.stackName` that has been carried out.
                nullable: true
                type: string
              applyingCapacity:
                description: "Drover's own memory: a `desiredCapacity` that is being applied, until the stack has it on record."
                format: int32
                maximum: 2147483647
                minimum: 0
                nullable: true
                type: integer
              availableRelease:
                description: The release that AWS now recommends for the nodes' version and architecture.
                nullable: true
                type: string
              claims:
                description: |-
                  Drover's own memory: every role that this group needs authorised. Absent means not yet known, and releases
                  nothing.
                items:
                  properties:
                    adoptedStack:
                      description: >-
                        The eksctl stack that these nodes came with. Its own entry in aws-auth is now
                        Drover's to remove.
                      nullable: true
                      type: string
                    nodeType:
                      description: Their operating system. Absent means `Linux`.
                      enum:
                      - Linux
                      - Windows
                      - null
                      nullable: true
                      type: string
                    roleARN:
                      description: The role, with its path.
                      type: string
                    type:
                      description: The type of the nodes that use it.
                      enum:
                      - SelfManaged
                      - Managed
                      type: string
                  required:
                  - roleARN
                  - type
                  type: object
                nullable: true
                type: array
              conditions:
                description: |-
                  `Ready` always. While it is false there is also `Reconciling` or `Stalled`, unless the resource is suspended.
                  A NodeGroup also has `Available`.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              diagnosis:
                description: "While nodes are missing: each possible cause, and what was found. `drover diagnose` prints it."
                items:
                  properties:
                    message:
                      description: What was found, and what to do.
                      type: string
                    name:
                      description: What was checked.
                      type: string
                    reason:
                      description: "If it failed: the reason that the group's conditions give for it."
                      nullable: true
                      type: string
                    result:
                      description: "`Skipped` does not apply or is a symptom of another check's failure, and `Unknown` could not be told."
                      enum:
                      - Passed
                      - Failed
                      - Unknown
                      - Skipped
                      type: string
                  required:
                  - message
                  - name
                  - result
                  type: object
                type: array
              drain:
                description: What Drover remembers while nodes leave.
                properties:
                  awaited:
                    description: >-
                      The ReplicaSets and StatefulSets whose evicted pods have to be Ready again
                      before more nodes leave.
                    items:
                      properties:
                        evictedAt:
                          description: When the first eviction was asked for.
                          format: date-time
                          type: string
                        kind:
                          description: "`ReplicaSet` or `StatefulSet`."
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        nodes:
                          description: The nodes that its pods are evicted from.
                          items:
                            type: string
                          type: array
                        ready:
                          description: How many of its pods were Ready before the first eviction.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        shortSince:
                          description: Since when fewer of its pods have been Ready.
                          format: date-time
                          nullable: true
                          type: string
                      required:
                      - evictedAt
                      - kind
                      - name
                      - namespace
                      - nodes
                      - ready
                      type: object
                    type: array
                  evictingSince:
                    additionalProperties:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    description: |-
                      Drover's own memory: when the eviction of each node's pods began. A pod that gets there later has come back, and
                      goes with the node.
                    type: object
                  failure:
                    description: Present while no pod is evicted, because earlier ones did not arrive.
                    nullable: true
                    properties:
                      generation:
                        description: The generation of the spec. Another one is tried afresh.
                        format: int64
                        type: integer
                      isRegression:
                        description: That has happened too often for chance.
                        type: boolean
                      lacksRoom:
                        description: The pod found no node, where otherwise it failed on one.
                        type: boolean
                      message:
                        description: Which pod did not arrive, and why.
                        type: string
                      owner:
                        description: Its owner, such as `ReplicaSet shop/web-6d4b9`.
                        type: string
                      rejectsRevision:
                        description: >-
                          The revision on trial may be to blame, so its nodes are cordoned and the pods
                          are sent back.
                        type: boolean
                      stackName:
                        description: The stack that the spec asked for. Another one is tried afresh.
                        nullable: true
                        type: string
                      strikes:
                        additionalProperties:
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        description: "Drover's own memory: what each owner adds to `strikes` if its pods now recover."
                        type: object
                      usableNodes:
                        description: >-
                          How many nodes could take pods. Pods that found no room are tried again once
                          there are more.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    required:
                    - generation
                    - message
                    - owner
                    - usableNodes
                    type: object
                  resumedAt:
                    description: "Drover's own memory: when the group was last resumed in the middle of a drain. Timeouts count from here."
                    format: date-time
                    nullable: true
                    type: string
                  strikes:
                    additionalProperties:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    description: "Drover's own memory: how strongly each owner's pods have failed on the revision on trial and recovered off it."
                    type: object
                  terminated:
                    additionalProperties:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    description: "Drover's own memory: when Drover terminated each instance that Auto Scaling still lists."
                    type: object
                  zonalNodes:
                    additionalProperties:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    description: "Drover's own memory: in a roll, how many old nodes in each zone held pods that need that zone."
                    type: object
                type: object
              drainDeadline:
                description: When the drain under way times out.
                format: date-time
                nullable: true
                type: string
              dueRoll:
                description: The roll that is under way or waiting.
                nullable: true
                properties:
                  id:
                    description: "What `drover rollout now`, `approve` and `abort` name it by: its revision, and its number in the history."
                    type: string
                  releaseVersion:
                    description: The release that it moves to.
                    type: string
                  since:
                    description: Since when it has been due.
                    format: date-time
                    type: string
                required:
                - id
                - releaseVersion
                - since
                type: object
              failure:
                description: The stack operation that last failed.
                nullable: true
                properties:
                  count:
                    description: Failures in a row; each doubles the wait.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  generation:
                    description: The generation of the spec that failed. A new one is tried at once.
                    format: int64
                    type: integer
                  message:
                    description: What failed and why.
                    type: string
                  retryAt:
                    description: When it is tried again. Absent while a new attempt is under way.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - count
                - generation
                - message
                type: object
              findings:
                description: Hazards that do not stop it from working, the most severe first.
                items:
                  properties:
                    code:
                      description: A stable name for the kind of finding.
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    severity:
                      description: "`error`, `warning` or `info`."
                      enum:
                      - error
                      - warning
                      - info
                      type: string
                  required:
                  - code
                  - message
                  - severity
                  type: object
                type: array
              history:
                description: The last 10 rolls, oldest first. `drover rollout history` prints them.
                items:
                  properties:
                    cause:
                      description: What needed new nodes, such as `spec.releaseVersion`.
                      type: string
                    endedAt:
                      description: When it came to its outcome.
                      format: date-time
                      nullable: true
                      type: string
                    evidence:
                      description: Why it was rolled back.
                      nullable: true
                      type: string
                    fromRelease:
                      description: The release of the old nodes.
                      type: string
                    number:
                      description: One more than the last.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    outcome:
                      description: "`Superseded` means that the spec came to ask for something else."
                      enum:
                      - InProgress
                      - Completed
                      - RolledBack
                      - Aborted
                      - Superseded
                      type: string
                    stackName:
                      description: The revision that it moves to.
                      type: string
                    startedAt:
                      description: When it began.
                      format: date-time
                      type: string
                    toRelease:
                      description: That of the new ones.
                      type: string
                  required:
                  - cause
                  - fromRelease
                  - number
                  - outcome
                  - stackName
                  - startedAt
                  - toRelease
                  type: object
                type: array
              lastHandledReconcileAt:
                description: >-
                  The value of the annotation `eks.drover.dev/reconcile-requested-at` that was
                  last acted on.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: >-
                  The generation that the conditions describe; -1 until Drover has seen the
                  resource.
                format: int64
                type: integer
              pendingStack:
                description: "Drover's own memory: a stack that was asked for and has not been seen yet."
                nullable: true
                properties:
                  name:
                    description: The stack's name.
                    type: string
                  requestedAt:
                    description: When it was last asked for.
                    format: date-time
                    type: string
                required:
                - name
                - requestedAt
                type: object
              readyNodes:
                default: 0
                description: How many nodes are Ready.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              releases:
                description: Which releases have served, are on offer, and have failed.
                properties:
                  failed:
                    description: >-
                      The last releases that were a regression, or were aborted, in a roll that
                      changed nothing else.
                    items:
                      properties:
                        amiFamily:
                          description: The operating system.
                          type: string
                        releaseVersion:
                          description: The release, or the image's id where releases have no names.
                          type: string
                        version:
                          description: The Kubernetes version.
                          type: string
                      required:
                      - amiFamily
                      - releaseVersion
                      - version
                      type: object
                    type: array
                  offered:
                    description: >-
                      The releases that AWS has recommended since, each with the time at which Drover
                      first saw it.
                    items:
                      properties:
                        amiFamily:
                          description: The operating system.
                          type: string
                        releaseVersion:
                          description: The release, or the image's id where releases have no names.
                          type: string
                        since:
                          description: When it began.
                          format: date-time
                          type: string
                        until:
                          description: When it ended.
                          format: date-time
                          nullable: true
                          type: string
                        version:
                          description: The Kubernetes version.
                          type: string
                      required:
                      - amiFamily
                      - releaseVersion
                      - since
                      - version
                      type: object
                    type: array
                  served:
                    description: >-
                      The last releases that all the nodes have run, oldest first. Clusters that
                      follow this one go by these.
                    items:
                      properties:
                        amiFamily:
                          description: The operating system.
                          type: string
                        releaseVersion:
                          description: The release, or the image's id where releases have no names.
                          type: string
                        since:
                          description: When it began.
                          format: date-time
                          type: string
                        until:
                          description: When it ended.
                          format: date-time
                          nullable: true
                          type: string
                        version:
                          description: The Kubernetes version.
                          type: string
                      required:
                      - amiFamily
                      - releaseVersion
                      - since
                      - version
                      type: object
                    type: array
                  waiting:
                    description: Why `Latest` does not take `availableRelease`.
                    nullable: true
                    type: string
                type: object
              replacement:
                description: "Single nodes that are due to be replaced: for repair, for age, on request, or ahead of AWS."
                properties:
                  nextRepairAt:
                    description: >-
                      After repair has stopped, it goes on one node at a time. This is when the next
                      may go.
                    format: date-time
                    nullable: true
                    type: string
                  nodes:
                    description: The nodes that are due to be replaced, those that go next first.
                    items:
                      properties:
                        cause:
                          description: Why it is due.
                          enum:
                          - Requested
                          - NotReady
                          - NodeDeleted
                          - StatusCheck
                          - Condition
                          - ScheduledEvent
                          - Age
                          type: string
                        instanceID:
                          description: The instance's id.
                          type: string
                        message:
                          description: The same, in words.
                          type: string
                        name:
                          description: The Node's name, or the instance's id if it has none.
                          type: string
                      required:
                      - cause
                      - instanceID
                      - message
                      - name
                      type: object
                    maxItems: 20
                    type: array
                  repairedAt:
                    description: "Drover's own memory: when a repair last began. The nodes of the next hour are on probation."
                    format: date-time
                    nullable: true
                    type: string
                  since:
                    description: "Drover's own memory: a node that has registered since then is a successor."
                    format: date-time
                    nullable: true
                    type: string
                  size:
                    description: "While nodes are being replaced: the group's size without its surge."
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                  stopped:
                    description: Why none of them is being replaced, if that needs a person.
                    nullable: true
                    type: string
                  surge:
                    description: "Drover's own memory: the most that it has added to `size`, for successors."
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  withoutNodeSince:
                    additionalProperties:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    description: "Drover's own memory: since when each instance has had no Node."
                    type: object
                  zone:
                    description: "Drover's own memory: the zone of a dead node with volumes, which needs a successor there."
                    nullable: true
                    type: string
                type: object
              reservedNodes:
                description: "In a tenant's namespace: how much of `maxNodes` this group has been given."
                format: int32
                maximum: 2147483647
                minimum: 0
                nullable: true
                type: integer
              revisions:
                description: The stacks that hold the nodes, oldest first.
                items:
                  properties:
                    nodes:
                      description: Its instances, those whose state is not `Ready` first.
                      items:
                        properties:
                          instanceID:
                            description: The instance's id, once it has had a Node.
                            nullable: true
                            type: string
                          name:
                            description: The Node's name, or the instance's id until there is a Node.
                            type: string
                          state:
                            description: "`Starting` has not been Ready yet, `NotReady` was or has stopped reporting, and `Leaving` is being terminated."
                            enum:
                            - NotReady
                            - Draining
                            - Starting
                            - Leaving
                            - Ready
                            type: string
                          zone:
                            description: The availability zone.
                            type: string
                        required:
                        - name
                        - state
                        - zone
                        type: object
                      maxItems: 100
                      type: array
                    readyNodes:
                      default: 0
                      description: How many of its nodes are Ready, including any being drained.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    releaseVersion:
                      description: The release of the nodes' image.
                      type: string
                    size:
                      default: 0
                      description: How many nodes AWS is asked for in this revision.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    stackName:
                      description: The stack's name.
                      type: string
                    stackStatus:
                      description: The stack's status in CloudFormation.
                      type: string
                    terminationHook:
                      description: |-
                        For a self-managed revision, the lifecycle hook that holds an instance while it is drained. Drover's is
                        `drover-drain`.
                      nullable: true
                      type: string
                    version:
                      description: The nodes' Kubernetes version.
                      type: string
                  required:
                  - releaseVersion
                  - stackName
                  - stackStatus
                  - version
                  type: object
                type: array
              roleARN:
                description: The nodes' role.
                nullable: true
                type: string
              rollout:
                description: Present while nodes are being replaced.
                nullable: true
                properties:
                  accountedRevisions:
                    description: |-
                      Drover's own memory: each revision as it was then, which shows whether the autoscaler has removed a node or only
                      an empty place.
                    items:
                      properties:
                        joined:
                          description: How many of them had joined.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        size:
                          description: How many nodes AWS was asked for.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        stackName:
                          description: The stack's name.
                          type: string
                      required:
                      - joined
                      - size
                      - stackName
                      type: object
                    type: array
                  accountedSize:
                    description: "Drover's own memory: the revisions' total size as Drover left it. Any difference is the autoscaler's doing."
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  blockedBy:
                    description: The first pod that may not be evicted, or whose eviction is being refused.
                    nullable: true
                    properties:
                      budget:
                        description: The PodDisruptionBudget, if the API server names one.
                        nullable: true
                        type: string
                      node:
                        description: The node being drained.
                        type: string
                      pod:
                        description: The pod, as `namespace/name`.
                        type: string
                      since:
                        description: When the node's drain began.
                        format: date-time
                        type: string
                    required:
                    - node
                    - pod
                    - since
                    type: object
                  canary:
                    description: How far `spec.rollout.canary` has got.
                    nullable: true
                    properties:
                      approved:
                        description: Someone has run `drover rollout approve`.
                        type: boolean
                      passed:
                        description: The rest of the nodes may follow.
                        type: boolean
                      soakingSince:
                        description: Since when pods have run on it.
                        format: date-time
                        nullable: true
                        type: string
                      stackName:
                        description: The revision that it tries.
                        type: string
                      watched:
                        description: "Drover's own memory: the ReplicaSets and StatefulSets that have had a Ready pod on it during the soak."
                        items:
                          type: string
                        type: array
                    required:
                    - stackName
                    type: object
                  desiredCapacity:
                    description: "Drover's own memory: the `desiredCapacity` that `targetSize` has taken in."
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                  fallbackShortSince:
                    description: "Drover's own memory: since when that stack has been short of nodes, during a trial."
                    format: date-time
                    nullable: true
                    type: string
                  gaveUpTurn:
                    description: >-
                      It is stalled or waits for long, so it does not count towards
                      `maxConcurrentRollouts`, and queues to go on.
                    type: boolean
                  hasSpareNodes:
                    description: "Drover's own memory: nodes were added beyond `maxSurge` to reach a zone. The spare ones leave at the end."
                    type: boolean
                  newNodes:
                    description: How many new nodes are usable.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  oldNodes:
                    description: How many old instances are left.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  pendingGrowth:
                    description: "Drover's own memory: how much of `targetSize` the autoscaler has asked for and not yet got."
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  provenStack:
                    description: >-
                      The last stack whose nodes are known to work. While that is an old one, the new
                      one is on trial.
                    nullable: true
                    type: string
                  targetSize:
                    description: >-
                      The size that the group has without its surge, and ends with. It follows the
                      autoscaler.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  unjoinedSince:
                    description: "Drover's own memory: since when the revision on trial has had instances, and none that is a usable node."
                    format: date-time
                    nullable: true
                    type: string
                required:
                - accountedSize
                - newNodes
                - oldNodes
                - targetSize
                type: object
              shortSince:
                description: "Drover's own memory: since when nodes have been missing, with none joining."
                format: date-time
                nullable: true
                type: string
              size:
                default: 0
                description: How many nodes AWS is asked for now, by Drover or by an autoscaler.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              templateSummary:
                description: "Drover's own memory: what a group at rest needs of its stack's template, so that a new leader need not fetch it."
                nullable: true
                type: string
              unansweredCall:
                description: "Drover's own memory: a request that AWS has not answered. It may still take effect, so it is waited out."
                nullable: true
                properties:
                  request:
                    description: What was asked for.
                    type: string
                  settlesAt:
                    description: When it can no longer take effect. Absent while its answer is still expected.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - request
                type: object
              verdict:
                description: >-
                  Present from a rollback until the spec, the release on offer or a restart asks
                  for another try.
                nullable: true
                properties:
                  at:
                    description: When that was decided.
                    format: date-time
                    type: string
                  evidence:
                    description: What went wrong.
                    type: string
                  failedRelease:
                    description: The release, if that was all that had changed.
                    nullable: true
                    properties:
                      amiFamily:
                        description: The operating system.
                        type: string
                      releaseVersion:
                        description: The release, or the image's id where releases have no names.
                        type: string
                      version:
                        description: The Kubernetes version.
                        type: string
                    required:
                    - amiFamily
                    - releaseVersion
                    - version
                    type: object
                  latest:
                    description: "Drover's own memory: likewise, the release that `Latest` stood for."
                    nullable: true
                    type: string
                  restart:
                    description: "Drover's own memory: likewise, of the last `drover rollout restart`."
                    nullable: true
                    type: string
                  spec:
                    description: "Drover's own memory: a digest of the spec that was tried. Another is tried afresh."
                    type: string
                  survivor:
                    description: The revision that the group stays on.
                    type: string
                required:
                - at
                - evidence
                - spec
                - survivor
                type: object
            type: object
        required:
        - spec
        title: NodeGroup
        type: object
        x-kubernetes-validations:
        - message: metadata.name becomes a node label, so it must be 63 characters or fewer
          rule: self.metadata.name.size() <= 63
        - fieldPath: .spec.name
          message: differs from metadata.name, which is what names the group; remove it
          rule: "!has(self.spec.name) || self.spec.name == self.metadata.name"
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.desiredCapacity
        statusReplicasPath: .status.readyNodes
      status: {}
