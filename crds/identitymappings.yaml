# Made from crds/src by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: identitymappings.eks.drover.dev
spec:
  group: eks.drover.dev
  names:
    categories:
    - drover
    kind: IdentityMapping
    plural: identitymappings
    shortNames:
    - idm
    singular: identitymapping
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.username
      name: Username
      type: string
    - jsonPath: .spec.arn
      name: ARN
      priority: 1
      type: string
    - jsonPath: .spec.permissionSet
      name: Permission set
      priority: 1
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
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
        description: Lets an IAM role, user or account sign in to a workload cluster.
        properties:
          spec:
            properties:
              accessPolicies:
                description: |-
                  EKS access policies, which add to what RBAC allows. They need an access entry, which is made wherever the
                  cluster's authentication mode has them.
                items:
                  properties:
                    accessScope:
                      description: Where the policy applies.
                      properties:
                        namespaces:
                          description: "For the type `namespace`: their names, which may hold `*`, as in `dev-*`. They need not exist."
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: must be a namespace's name, or a pattern such as dev-*
                              rule: self.matches('^[-a-z0-9*]+$')
                          maxItems: 64
                          type: array
                        type:
                          description: "`cluster` or `namespace`."
                          enum:
                          - cluster
                          - namespace
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .namespaces
                        message: the type namespace needs at least one, and the type cluster takes none
                        rule: >-
                          (self.type == 'namespace') == (has(self.namespaces) && self.namespaces.size() >
                          0)
                    policyARN:
                      description: Such as `arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy`.
                      maxLength: 200
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be an EKS access policy, not an IAM one, such as
                          arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy
                        rule: self.matches('^arn:aws[a-z-]*:eks::aws:cluster-access-policy/[A-Za-z0-9]+$')
                  required:
                  - accessScope
                  - policyARN
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - policyARN
                x-kubernetes-list-type: map
              account:
                description: >-
                  An AWS account, instead of `arn`. Its callers sign in under their own ARNs,
                  with no groups.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be the 12 digits of an AWS account, in quotes
                  rule: self.matches('^[0-9]{12}$')
              adopt:
                description: |-
                  Takes over a grant that someone else has made: the mapping may replace it, and deleting the mapping revokes it.
                  It covers a principal that the mapping no longer names only if it was set while the mapping did.
                type: boolean
              arn:
                description: >-
                  An IAM role or user. Write it with its path; Drover writes the form that
                  matches.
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
                - message: must look like arn:aws:iam::111122223333:role/NAME or ...:user/NAME
                  rule: >-
                    self.matches('^arn:aws[a-z-]*:iam::[0-9]{12}:(role|user)(/[A-Za-z0-9_+=,.@-]+)+$')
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
                description: "`Delete`, the default, revokes the grant with the resource; `Orphan` leaves it."
                enum:
                - Delete
                - Orphan
                - null
                nullable: true
                type: string
              expiresAt:
                description: |-
                  When the grant ends, such as `2027-01-05T18:00:00Z`, even if the mapping is suspended, held or gone by then.
                  Until then it takes the place of a permanent mapping of the same principal.
                maxLength: 40
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a date and time with its offset, such as 2027-11-25T00:00:00Z
                  rule: >-
                    self.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$')
                - message: is on a day that its month does not have; correct the date
                  rule: "!self.matches('^(.{4}-(02-3|(04|06|09|11)-31)|..([02468][^048]|[13579][^26])-02-29)')"
              groups:
                description: The Kubernetes groups.
                items:
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                  - message: must not be empty, hold control characters, or begin or end with a space
                    rule: self.matches('^[^\\pC\\pZ]([^\\pC]*[^\\pC\\pZ])?$')
                  - message: >-
                      has an unknown template; there are {{AccountID}}, {{SessionName}},
                      {{SessionNameRaw}}, {{AccessKeyID}} and {{EC2PrivateDNSName}}
                    rule: >-
                      self.matches('^([^{}]|[{][{](AccountID|SessionName|SessionNameRaw|AccessKeyID|EC2PrivateDNSName)[}][}])*$')
                maxItems: 64
                type: array
              nodeType:
                description: >-
                  Maps the role of nodes that Drover does not make, such as Karpenter's. It may
                  be shared with node groups.
                enum:
                - Linux
                - Windows
                - null
                nullable: true
                type: string
              permissionSet:
                description: |-
                  The name of an IAM Identity Center permission set, instead of `arn`. Drover finds its role in the cluster's
                  account, and follows when that is made again with another suffix.
                maxLength: 128
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be the permission set's name, such as Admin, not its role or its ARN
                  rule: "!self.matches('^(arn:|AWSReservedSSO_)')"
                - message: "must be a permission set's name: up to 32 letters, digits and _+=,.@-"
                  rule: self.matches('^[A-Za-z0-9_+=,.@-]{1,32}$')
              suspend:
                description: Keeps the grant as it is. Edits and deletion wait until it is resumed.
                type: boolean
              username:
                description: >-
                  The Kubernetes username, which may hold templates such as `{{SessionName}}`.
                  Defaults to the ARN.
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must not be empty, hold control characters, or begin or end with a space
                  rule: self.matches('^[^\\pC\\pZ]([^\\pC]*[^\\pC\\pZ])?$')
                - message: >-
                    has an unknown template; there are {{AccountID}}, {{SessionName}},
                    {{SessionNameRaw}}, {{AccessKeyID}} and {{EC2PrivateDNSName}}
                  rule: >-
                    self.matches('^([^{}]|[{][{](AccountID|SessionName|SessionNameRaw|AccessKeyID|EC2PrivateDNSName)[}][}])*$')
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - message: give either arn or account, or permissionSet in their place
              rule: "[has(self.arn), has(self.permissionSet), has(self.account)].exists_one(given, given)"
            - fieldPath: .nodeType
              message: >-
                is for nodes, whose role has no permission set and must not expire; remove
                permissionSet and expiresAt
              rule: "!has(self.nodeType) || !(has(self.permissionSet) || has(self.expiresAt))"
            - fieldPath: .permissionSet
              message: grants nothing; give username, groups or accessPolicies
              rule: "!has(self.permissionSet) || has(self.nodeType) || has(self.username) || has(self.groups) && self.groups.size() > 0 || has(self.accessPolicies) && self.accessPolicies.size() > 0"
            - fieldPath: .account
              message: >-
                an account's callers sign in under their own ARNs; remove username, groups and
                nodeType
              rule: "!has(self.account) || !(has(self.username) || has(self.groups) || has(self.nodeType))"
            - fieldPath: .nodeType
              message: needs a role's ARN and sets the username and groups itself; remove those
              rule: "!has(self.nodeType) || !(has(self.username) || has(self.groups) || has(self.arn) && self.arn.contains(':user/'))"
            - fieldPath: .accessPolicies
              message: cannot be given to an account or to nodes; remove them
              rule: "!has(self.accessPolicies) || self.accessPolicies.size() == 0 || !(has(self.account) || has(self.nodeType))"
            - fieldPath: .arn
              message: grants nothing; give username, groups, accessPolicies or nodeType
              rule: "!has(self.arn) || has(self.nodeType) || has(self.username) || has(self.groups) && self.groups.size() > 0 || has(self.accessPolicies) && self.accessPolicies.size() > 0"
          status:
            default:
              observedGeneration: -1
            description: The part of a status that kstatus, Argo CD and Flux read.
            nullable: true
            properties:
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
            type: object
        required:
        - spec
        title: IdentityMapping
        type: object
    served: true
    storage: true
    subresources:
      status: {}
