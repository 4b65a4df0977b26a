# Made from crds/src by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadclusters.eks.drover.dev
spec:
  group: eks.drover.dev
  names:
    categories:
    - drover
    kind: WorkloadCluster
    plural: workloadclusters
    shortNames:
    - wc
    singular: workloadcluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.region
      name: Region
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.arn
      name: ARN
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
        description: Points at an existing EKS cluster. Drover never creates or deletes one.
        properties:
          spec:
            properties:
              accessBackend:
                description: |-
                  Where grants are written. `Auto`, the default, means aws-auth wherever the cluster reads it, and access entries
                  otherwise; a node role also gets an entry wherever it can. `Both` adds an access entry to each grant;
                  `AccessEntries` then takes the grants out of aws-auth.
                enum:
                - Auto
                - Both
                - AccessEntries
                - null
                nullable: true
                type: string
              allowedNamespaces:
                description: |-
                  The namespaces that are trusted with this cluster. Whoever can create a resource there can become the cluster's
                  administrator. Removing a namespace freezes its resources and deletes nothing.
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: must be a namespace's name; there are no wildcards
                    rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                maxItems: 256
                type: array
              assumeRole:
                description: >-
                  A role to assume for everything concerning this cluster, such as one in another
                  account.
                nullable: true
                properties:
                  arn:
                    description: The role's ARN.
                    maxLength: 640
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
                  externalID:
                    description: The value that the role's trust policy expects as `sts:ExternalId`.
                    maxLength: 1224
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be 2 or more letters, digits and _+=,.@:/-
                      rule: self.matches('^[A-Za-z0-9_+=,.@:/-]{2,}$')
                required:
                - arn
                type: object
              cloudFormationRoleARN:
                description: >-
                  A service role for CloudFormation, so that Drover itself needs no right to make
                  IAM or EC2 resources.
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
              freezes:
                description: >-
                  When no roll may go on, whatever the windows. Repairs, rollbacks and a
                  certificate authority's deadline go ahead.
                items:
                  properties:
                    from:
                      description: When it begins, such as `2027-11-25T00:00:00Z`.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a date and time with its offset, such as 2027-11-25T00:00:00Z
                        rule: >-
                          self.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$')
                      - message: is on a day that its month does not have; correct the date
                        rule: "!self.matches('^(.{4}-(02-3|(04|06|09|11)-31)|..([02468][^048]|[13579][^26])-02-29)')"
                    reason:
                      description: Shown in the status of each group that waits.
                      maxLength: 200
                      nullable: true
                      type: string
                    until:
                      description: When it ends.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a date and time with its offset, such as 2027-11-25T00:00:00Z
                        rule: >-
                          self.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$')
                      - message: is on a day that its month does not have; correct the date
                        rule: "!self.matches('^(.{4}-(02-3|(04|06|09|11)-31)|..([02468][^048]|[13579][^26])-02-29)')"
                  required:
                  - from
                  - until
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .until
                    message: must be later than from
                    rule: "!self.from.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$') || !self.until.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$') || timestamp(self.until) > timestamp(self.from)"
                maxItems: 32
                type: array
              maintenanceWindows:
                description: >-
                  When nodes may be replaced. Defaults to always. When a window closes, the nodes
                  begun on are finished.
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
                type: array
              maxConcurrentRollouts:
                description: How many groups may replace their nodes at once. Defaults to 1.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                nullable: true
                type: integer
              name:
                description: The cluster's name in EKS. Defaults to `metadata.name`. Immutable.
                maxLength: 100
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be an EKS cluster's name, of letters, digits, - and _, not its ARN
                  rule: self.matches('^[0-9A-Za-z][A-Za-z0-9_-]*$')
              protectedARNs:
                description: >-
                  Principals whose access Drover never changes. List the cluster's creator, whom
                  aws-auth does not show.
                items:
                  maxLength: 640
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
                maxItems: 64
                type: array
              region:
                description: The cluster's AWS region. Immutable.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be an AWS region, such as eu-west-1
                  rule: self.matches('^[a-z]{2,4}(-[a-z]+)+-[0-9]+$')
                - message: cannot change; make another WorkloadCluster
                  rule: self == oldSelf
              releases:
                description: "Which releases a group with `releaseVersion: Latest` may take. By default, each as soon as AWS recommends it."
                nullable: true
                properties:
                  blocked:
                    description: "Releases that `releaseVersion: Latest` never takes, such as `1.34.2-20260108`."
                    items:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be a release such as 1.34.2-20260108, or for Windows and Ubuntu an image's
                          id
                        rule: >-
                          self.matches('^([0-9]{1,2}[.][0-9]{1,3}[.][0-9]{1,3}-[0-9a-f]{8}|ami-[0-9a-f]{8,17})$')
                    maxItems: 100
                    type: array
                  follow:
                    description: |-
                      WorkloadClusters in each of which a release must have served first, on the same family and Kubernetes version.
                      One rollback there blocks it.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be the metadata.name of a WorkloadCluster
                        rule: >-
                          self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    maxItems: 16
                    type: array
                  minAge:
                    description: How long a release must have been on offer, from when Drover first saw it.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                  soak:
                    description: For how long it must have served there. Defaults to `24h`.
                    maxLength: 20
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be hours, minutes and seconds, such as 90s, 15m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$')
                type: object
                x-kubernetes-validations:
                - fieldPath: .soak
                  message: is the time served in other clusters; name them in follow, or use minAge
                  rule: "!has(self.soak) || has(self.follow) && self.follow.size() > 0"
              suspend:
                description: >-
                  Suspends every resource that names this cluster. Grants already made are still
                  restored.
                type: boolean
              tenants:
                description: |-
                  The namespaces that may use this cluster within limits. Tightening one revokes the people's grants that it no
                  longer allows, and leaves nodes as they are. Removing one freezes its resources.
                items:
                  properties:
                    groups:
                      description: >-
                        The Kubernetes groups that its mappings may give. Each may end in `*`, as in
                        `shop:*`. Defaults to none.
                      items:
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be a group's name, or the start of one and then *, as in shop:*
                          rule: self.matches('^([^*{}]+[*]?|[*])$')
                      maxItems: 32
                      type: array
                    instanceTypes:
                      description: >-
                        The instance types that its groups may use. Each may hold `*`, as in `m7*`.
                        Defaults to none.
                      items:
                        maxLength: 40
                        type: string
                        x-kubernetes-validations:
                        - message: must be an instance type, or a pattern such as m7*
                          rule: self.matches('^[-a-z0-9.*]+$')
                      maxItems: 32
                      type: array
                    maxNodes:
                      description: The most that its groups' `maxSize` may add up to. Defaults to 0.
                      format: int32
                      maximum: 100000.0
                      minimum: 0.0
                      nullable: true
                      type: integer
                    namespace:
                      description: >-
                        The namespace. For `shop`, usernames begin with `shop:`, and the keys of
                        labels, tags and a taint with `shop/`.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a namespace's name; there are no wildcards
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      - message: >-
                          would be the prefix of its usernames, and Kubernetes or EKS has that one; use
                          another namespace
                        rule: "!(self in ['system', 'eks', 'aws', 'amazon', 'iam', 'arn'])"
                    nodeRoles:
                      description: >-
                        The roles that its groups may name in `iam.instanceRoleARN`. Otherwise Drover
                        makes each group's role.
                      items:
                        maxLength: 640
                        type: string
                        x-kubernetes-validations:
                        - message: must look like arn:aws:iam::111122223333:role/NAME; there are no wildcards
                          rule: self.matches('^arn:aws[a-z-]*:iam::[0-9]{12}:role/[A-Za-z0-9_+=,.@/-]+$')
                      maxItems: 16
                      type: array
                  required:
                  - namespace
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                x-kubernetes-list-type: map
            required:
            - allowedNamespaces
            - region
            type: object
            x-kubernetes-validations:
            - fieldPath: .tenants
              message: >-
                has a namespace that is in allowedNamespaces too, and so has no limits; remove
                it from one of the two
              rule: "!has(self.tenants) || self.tenants.all(tenant, !(tenant.__namespace__ in self.allowedNamespaces))"
          status:
            default:
              observedGeneration: -1
            description: The part of a status that kstatus, Argo CD and Flux read.
            nullable: true
            properties:
              arn:
                description: The cluster's ARN, recorded when it was first reached.
                nullable: true
                type: string
              authenticationMode:
                description: "`CONFIG_MAP`, `API_AND_CONFIG_MAP` or `API`."
                nullable: true
                type: string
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
              nextExpiry:
                description: >-
                  The earliest `expiresAt` of the grants that have not ended. If it is in the
                  past, one has outlived its time.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: >-
                  The generation that the conditions describe; -1 until Drover has seen the
                  resource.
                format: int64
                type: integer
              version:
                description: The control plane's Kubernetes version.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: WorkloadCluster
        type: object
        x-kubernetes-validations:
        - message: spec.name cannot change; make another WorkloadCluster
          rule: "(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) ? oldSelf.spec.name : self.metadata.name)"
        - message: metadata.name cannot be an EKS cluster's name; set spec.name
          rule: has(self.spec.name) || self.metadata.name.matches('^[a-z0-9-]{1,100}$')
    served: true
    storage: true
    subresources:
      status: {}
