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
              amiFamily:
                description: The operating system. Defaults to `AmazonLinux2023`.
                enum:
                - AmazonLinux2023
                - null
                nullable: true
                type: string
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
              deletionPolicy:
                description: "`Delete`, the default, drains the nodes and deletes the stacks with the resource; `Orphan` leaves everything."
                enum:
                - Delete
                - Orphan
                - null
                nullable: true
                type: string
              desiredCapacity:
                description: >-
                  Applied at creation and when its value changes. In between, the size belongs to
                  the autoscaler.
                format: int32
                maximum: 10000.0
                minimum: 0.0
                nullable: true
                type: integer
              drain:
                description: How nodes are emptied before they end.
                nullable: true
                properties:
                  onTimeout:
                    description: "`Stall`, the default, reports the timeout and keeps trying; `Force` ends the node with its pods."
                    enum:
                    - Stall
                    - Force
                    - null
                    nullable: true
                    type: string
                  timeout:
                    description: How long a node may take to drain. Defaults to `30m`.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                type: object
              iam:
                description: An existing role for the nodes. Without one, Drover makes a role for this group.
                nullable: true
                properties:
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
                    description: The nodes' role. Any number of groups may share one.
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
                type: object
              instanceType:
                description: >-
                  The EC2 instance type, which also chooses between x86 and Arm. Defaults to
                  `m5.large`.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be one EC2 instance type, such as m6i.large
                  rule: self.matches('^[a-z][a-z0-9-]*[.][a-z0-9-]+$')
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
              maxSize:
                description: The most nodes. Defaults to `desiredCapacity`, or else to `minSize`.
                format: int32
                maximum: 10000.0
                minimum: 0.0
                nullable: true
                type: integer
              minSize:
                description: The fewest nodes. Defaults to `desiredCapacity`, or else to 2.
                format: int32
                maximum: 10000.0
                minimum: 0.0
                nullable: true
                type: integer
              privateNetworking:
                description: >-
                  Whether the subnets are private or public. By default, private ones are used
                  where the cluster has them.
                nullable: true
                type: boolean
              releaseVersion:
                description: |-
                  The image's release, such as `1.34.2-20260108`, or `Latest` to replace nodes whenever AWS publishes one.
                  Defaults to the latest when the group is made or its version changes, and then stays.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be Latest, or a release such as 1.34.2-20260108
                  rule: self.matches('^(Latest|1[.][1-9][0-9]{1,2}[.][0-9]{1,3}-[0-9]{8})$')
              rollout:
                description: How nodes are replaced, after an edit that needs new ones.
                nullable: true
                properties:
                  joinTimeout:
                    description: How long nodes may be missing before the group stalls. Defaults to `15m`.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                  maxSurge:
                    description: |-
                      How many instances there may be above the group's size while nodes are replaced. A percentage is rounded up.
                      Defaults to 1.
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of nodes up to 10000, or a percentage such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 10000 : self.matches('^(100|[1-9]?[0-9])%$')"
                  maxUnavailable:
                    description: |-
                      How many Ready nodes there may be below the group's size while nodes are replaced. A percentage is rounded
                      down, but to 1 if there is no surge. Defaults to 0.
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of nodes up to 10000, or a percentage such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 10000 : self.matches('^(100|[1-9]?[0-9])%$')"
                type: object
                x-kubernetes-validations:
                - message: >-
                    with a maxSurge of 0 no node could ever be replaced; set maxUnavailable to 1 or
                    more
                  rule: "!has(self.maxSurge) || !(self.maxSurge == 0 || self.maxSurge == '0%') || has(self.maxUnavailable) && !(self.maxUnavailable == 0 || self.maxUnavailable == '0%')"
              subnets:
                description: Subnet ids in the cluster's VPC. Defaults to the cluster's own subnets.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: must be a subnet id, such as subnet-0123456789abcdef0
                    rule: self.matches('^subnet-[0-9a-f]{8,17}$')
                maxItems: 32
                type: array
              suspend:
                description: >-
                  Changes nothing in AWS and keeps the role authorised. Edits and deletion wait
                  until it is resumed.
                type: boolean
              taints:
                description: >-
                  Node taints, changed in place. Adding a `NoExecute` taint evicts pods without
                  regard to their budgets.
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
              type:
                description: "`SelfManaged` is an Auto Scaling group; `Managed` is an EKS managed node group."
                enum:
                - SelfManaged
                - Managed
                type: string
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
              volumeSize:
                description: The size in GiB of the root volume, which is encrypted gp3. Defaults to 80.
                format: int32
                maximum: 16384.0
                minimum: 20.0
                nullable: true
                type: integer
            required:
            - cluster
            - type
            type: object
            x-kubernetes-validations:
            - fieldPath: .minSize
              message: minSize is above maxSize; lower the first or raise the second
              rule: "!has(self.minSize) || !has(self.maxSize) || self.minSize <= self.maxSize"
            - fieldPath: .minSize
              message: minSize is above desiredCapacity; lower the first or raise the second
              rule: "!has(self.minSize) || !has(self.desiredCapacity) || self.minSize <= self.desiredCapacity"
            - fieldPath: .desiredCapacity
              message: desiredCapacity is above maxSize; lower the first or raise the second
              rule: "!has(self.desiredCapacity) || !has(self.maxSize) || self.desiredCapacity <= self.maxSize"
            - fieldPath: .releaseVersion
              message: is a release of another Kubernetes version than spec.version; make them agree
              rule: "!has(self.version) || !has(self.releaseVersion) || self.releaseVersion == 'Latest' || self.releaseVersion.startsWith(self.version + '.')"
            - fieldPath: .maxSize
              message: EKS needs at least 1; set desiredCapacity to 0 for an empty group
              rule: self.type != 'Managed' || !has(self.maxSize) || self.maxSize >= 1
            - fieldPath: .taints
              message: EKS takes keys of up to 63 characters; shorten the key or use type SelfManaged
              rule: >-
                self.type != 'Managed' || !has(self.taints) || self.taints.all(taint,
                taint.key.size() <= 63)
          status:
            default:
              observedGeneration: -1
            description: The part of a status that kstatus, Argo CD and Flux read.
            nullable: true
            properties:
              availableRelease:
                description: The release that AWS now recommends for the nodes' version and architecture.
                nullable: true
                type: string
              claims:
                description: >-
                  Every role that this group needs authorised. Absent means not yet known, and
                  releases nothing.
                items:
                  properties:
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
                description: "`Ready` always, with `Reconciling` or `Stalled` while it is not."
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
              drainDeadline:
                description: When the drain under way times out.
                format: date-time
                nullable: true
                type: string
              failure:
                description: The stack operation that last failed.
                nullable: true
                properties:
                  count:
                    description: Failures in a row; each doubles the wait.
                    format: int32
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
                description: A stack that was asked for and has not been seen yet.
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
                type: integer
              revisions:
                description: The stacks that hold the nodes, oldest first.
                items:
                  properties:
                    nodes:
                      description: Its instances, those whose state is not `Ready` first.
                      items:
                        properties:
                          name:
                            description: The Node's name, or the instance's id while there is no Node.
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
                      type: integer
                    releaseVersion:
                      description: The release of the nodes' image.
                      type: string
                    size:
                      default: 0
                      description: How many nodes AWS is asked for in this revision.
                      format: int32
                      type: integer
                    stackName:
                      description: The stack's name.
                      type: string
                    stackStatus:
                      description: The stack's status in CloudFormation.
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
                  accountedSize:
                    description: >-
                      The revisions' total size as Drover left it. Any difference is the autoscaler's
                      doing.
                    format: int32
                    type: integer
                  blockedBy:
                    description: The first pod whose eviction is being refused.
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
                  desiredCapacity:
                    description: The `desiredCapacity` that `targetSize` has taken in.
                    format: int32
                    nullable: true
                    type: integer
                  newNodes:
                    description: How many new nodes are Ready.
                    format: int32
                    type: integer
                  oldNodes:
                    description: How many old instances are left.
                    format: int32
                    type: integer
                  targetSize:
                    description: >-
                      The size that the group has without its surge, and ends with. It follows the
                      autoscaler.
                    format: int32
                    type: integer
                required:
                - accountedSize
                - newNodes
                - oldNodes
                - targetSize
                type: object
              shortSince:
                description: Since when nodes have been missing, with none joining.
                format: date-time
                nullable: true
                type: string
              size:
                default: 0
                description: How many nodes AWS is asked for now, by Drover or by an autoscaler.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: NodeGroup
        type: object
        x-kubernetes-validations:
        - message: metadata.name becomes a node label, so it must be 63 characters or fewer
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.desiredCapacity
        statusReplicasPath: .status.readyNodes
      status: {}
