use std::fmt;

macro_rules! reasons {
    ($($(#[doc = $doc:literal])+ $name:ident,)*) => {
        /// Why a condition or event is as it is. Alerts and scripts match on these, so they are never renamed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reason {
            $($(#[doc = $doc])+ $name,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// The meaning and the remedy, as the manual gives them.
            pub fn explanation(self) -> &'static str {
                match self {
                    $(Self::$name => concat!($($doc),+).trim(),)*
                }
            }
        }
    };
}

reasons! {
    /// The cluster is reached and its access is as claimed.
    Connected,
    /// The group's nodes are Ready.
    NodesReady,
    /// The mapping is in effect.
    Granted,
    /// The mapping's `expiresAt` has passed, and its grant has ended. Delete it, or give it a later time.
    Expired,
    /// `spec.suspend` is set on the resource or its cluster. Unset it to go on.
    Suspended,
    /// The spec cannot be carried out as written. Correct the field that the message names.
    InvalidSpec,
    /// A field of the resource, or of one of its Nodes, is past a limit or cannot be decoded. Stacks and grants are kept.
    /// Correct or remove the field that the message names.
    Unreadable,
    /// The deletion would destroy more than it may have been meant to. The message says what, and gives the command for each
    /// way on.
    DeletionHeld,

    /// There is no such WorkloadCluster, or EKS has no such cluster. Create it, or correct the name, region or role.
    ClusterNotFound,
    /// EKS is still creating the cluster, or it has failed. Wait, or look at it in EKS.
    ClusterNotActive,
    /// The EKS cluster has been deleted. Delete the resources that name it; they skip the drain.
    ClusterGone,
    /// A WorkloadCluster is being deleted while resources name it. Delete or orphan them.
    ClusterInUse,
    /// The credentials now lead to another account than the recorded one. Correct `assumeRole`.
    AccountChanged,
    /// Another WorkloadCluster points at the same cluster. Delete this one.
    DuplicateCluster,
    /// Another installation of Drover holds the cluster's lease. Remove the cluster from one of them.
    HeldByAnotherInstallation,
    /// The namespace is in neither `allowedNamespaces` nor `tenants` of the cluster. Add it, or move the resource.
    NamespaceNotAllowed,
    /// The resource asks for more than its namespace's entry in the cluster's `tenants` allows. Change the field that
    /// the message names, or have the limit raised.
    TenantLimit,
    /// Drover has no working AWS credentials. Check IRSA or Pod Identity, and the trust policy of `assumeRole`.
    CredentialsUnavailable,
    /// The cluster's API server does not answer. Give Drover a network route to its endpoint.
    ClusterUnreachable,
    /// The cluster does not know Drover's role (401). Run `drover bootstrap`.
    ClusterUnauthorized,
    /// The cluster knows Drover's role but denies it (403). Run `drover bootstrap` again.
    ClusterForbidden,
    /// A Kubernetes API server failed a request. Drover keeps trying.
    KubernetesError,
    /// IAM denied a call. The message names the flag of `drover iam-policy` that grants it.
    AwsAccessDenied,
    /// AWS is throttling Drover, which keeps trying. Lower `--aws-rate` if it lasts.
    AwsThrottled,
    /// An AWS call failed. Drover keeps trying, and stalls if AWS keeps giving the same answer.
    AwsError,

    /// A grant is asked for and not yet in effect.
    WaitingForAccess,
    /// A grant is being given up, which for a node role means asking AWS what still uses it.
    ReleasingAccess,
    /// Identity Center has no role for the permission set in the cluster's account. Assign the permission set there, or
    /// correct its name.
    WaitingForPermissionSet,
    /// An event: Drover has given a principal access.
    AccessGranted,
    /// An event: a grant has another username, other groups or policies, or another end.
    AccessChanged,
    /// An event: a grant has ended.
    AccessRevoked,
    /// An event: someone removed or overrode a grant, and Drover put it back. Find the other writer.
    AccessRestored,
    /// An event: a new entry in `status.findings`.
    Finding,
    /// aws-auth carries `eks.drover.dev/paused`. Remove the annotation.
    AwsAuthPaused,
    /// Every section of aws-auth parses.
    AwsAuthParses,
    /// A section of aws-auth does not parse, or did not. Fix it, using the saved text if Drover replaced it.
    AwsAuthUnparsable,
    /// Someone deleted aws-auth, and Drover put back what it had last seen. Check who is in it, then delete the salvage.
    AwsAuthDeleted,
    /// Another writer changes aws-auth so often that Drover's edits conflict. Find it in the audit log, and stop it.
    AwsAuthContested,
    /// aws-auth or the ledger has no room for another mapping. Remove some, or map roles instead of users.
    AwsAuthFull,
    /// The field needs access entries, and the cluster is in `CONFIG_MAP` mode. Change the mode, or remove the field.
    AccessEntriesRequired,
    /// No access entry can express the grant. Change what the message names.
    NoEntryEquivalent,
    /// Someone else's access entry overrides the grant. Delete that entry, or adopt it.
    AccessShadowed,
    /// EKS refuses to make or change an access entry. Fix what the message quotes.
    AccessEntryRefused,
    /// IAM has no such role or user, so it can have no access entry. Create it, or correct the ARN.
    PrincipalNotFound,
    /// The role or user was deleted, and another has its name. Annotate the mapping as the message says, or delete it.
    PrincipalReplaced,
    /// A grant stays in aws-auth, because it is protected or its resource is missing, suspended or refused.
    GrantNotMoved,
    /// An event: a grant was revoked, and its principal still has another way in. Remove that if it should have none.
    AccessRemains,
    /// The ledger is damaged or from a newer Drover. Restore it, or upgrade.
    LedgerUnreadable,
    /// Someone else has mapped the principal differently. Set `adopt: true` to take it over.
    AlreadyMapped,
    /// Another IdentityMapping owns the principal. Delete one of them.
    MappingConflict,
    /// Nodes, Fargate and people cannot share a role. Give one of them another.
    RoleConflict,
    /// The principal is Drover's own or is in `protectedARNs`. Use another.
    ProtectedPrincipal,

    /// The supplied role or instance profile does not exist, or they disagree. Correct `iam`, or a mapping's `arn`.
    RoleNotFound,
    /// The role's trust policy does not let EC2 assume it, or Drover made it for another cluster. Name another, or correct that policy.
    RoleNotForNodes,
    /// A subnet does not exist or does not fit. Correct `subnets`, `availabilityZones` or `privateNetworking`.
    SubnetNotFound,
    /// The region or a named zone has no such instance type, or none that the selector describes. Correct the field that is named.
    InstanceTypeNotFound,
    /// There is no such image. Correct `ami`, `amiFamily`, `version`, `releaseVersion` or the instance type.
    ImageNotFound,
    /// The instance types do not suit each other or the image. Split the group, or choose others.
    ArchitectureMismatch,
    /// The launch template or its version does not exist. Correct `launchTemplate`.
    LaunchTemplateNotFound,
    /// The cluster is not prepared for Windows nodes. Do what the message says.
    WindowsNotEnabled,
    /// The stack in `adopt.stackName` is missing, is another group's, or is not an eksctl node group of this cluster.
    /// Correct the name.
    AdoptionRefused,
    /// Adopting the stack would replace its nodes. Make the named fields match, adopt it, and edit them afterwards.
    AdoptionMismatch,
    /// The nodes would be newer than the control plane, or too far behind it. Correct `version`, or upgrade the
    /// cluster.
    VersionSkew,
    /// The edit would also change the nodes' Kubernetes version. Set `version` to confirm that.
    VersionRequired,
    /// Nodes are being replaced. `status.rollout` has the progress.
    RollingOut,
    /// Replacing nodes is paused. Run `drover rollout resume`, or unset `rollout.paused`.
    RolloutPaused,
    /// Other groups go first, by `rollout.after` or the cluster's `maxConcurrentRollouts`. Wait, or run `drover rollout now`.
    RolloutQueued,
    /// Replacing nodes waits for one of the `maintenanceWindows`. Wait, or run `drover rollout now`.
    WaitingForWindow,
    /// Replacing nodes waits for one of the cluster's `freezes` to end. Wait, or run `drover rollout now`.
    Frozen,
    /// The edit needs a release that has yet to serve in the clusters that this one follows. Wait, or run
    /// `drover rollout now`.
    WaitingForPromotion,
    /// The release is in the cluster's `releases.blocked`, or has failed in another group. Pin another.
    ReleaseBlocked,
    /// Pods run on the canary's nodes, and are watched for `rollout.canary.soak`.
    Soaking,
    /// The canary has soaked. Run `drover rollout approve`, or `drover rollout abort`.
    AwaitingApproval,
    /// The new nodes did not work, or the roll was aborted, and the group is back on its old ones. Edit the spec, wait
    /// for a newer release, or run `drover rollout restart`.
    RolledBack,
    /// Single nodes are being replaced, or soon will be. `status.replacement` says which, and why.
    ReplacingNodes,
    /// An event: a node has been terminated, for the cause that the message gives.
    NodeReplaced,
    /// AWS is terminating an instance, and Drover drains it in the time that is left.
    NodeInterrupted,
    /// Nodes are due to be replaced, and new ones are unlikely to help. Fix the cause that the message gives, or run
    /// `drover node replace`.
    RepairStopped,
    /// Someone deleted the stack or its group, or changed its bounds, and Drover is putting that right.
    Drifted,
    /// A stack is being created.
    CreatingStack,
    /// A stack is being updated.
    UpdatingStack,
    /// A stack is being deleted.
    DeletingStack,
    /// A stack could not be created. Fix the cause; Drover tries again after a back-off or an edit.
    CreateFailed,
    /// A stack could not be updated and was rolled back. Fix the cause; Drover tries again.
    UpdateFailed,
    /// A stack could not be deleted. Remove what blocks it; Drover tries again.
    DeleteFailed,
    /// A stack is in a state that only a person should resolve. The message gives the command.
    StackStuck,
    /// A stack with this group's name exists and is not one that this Drover can read as the group's. Remove it, or
    /// rename the group.
    StackConflict,
    /// A deleted group's own role, or something in its adopted stack, is still used. Move what the message names off it.
    RoleInUse,
    /// The group's size or bounds are being changed.
    Resizing,
    /// Labels or taints are being put on nodes. It stalls if an admission policy refuses them: change one or the other.
    UpdatingNodes,
    /// Nodes are starting.
    WaitingForNodes,
    /// Nodes have been missing for longer than `rollout.joinTimeout`. No cause was found; the message lists what was
    /// checked.
    NodesNotJoining,
    /// EC2 has no capacity for the instance type. Allow more types or zones, or wait.
    InsufficientCapacity,
    /// An EC2 quota refuses more instances. Raise it in Service Quotas.
    QuotaExceeded,
    /// Auto Scaling may not use the volumes' KMS key. Enable it, and admit `AWSServiceRoleForAutoScaling`.
    KmsKeyUnusable,
    /// EC2 refuses to launch for another reason, which the message quotes.
    LaunchRefused,
    /// The cluster does not take the nodes' role for a node's. Unless Drover is restoring it, remove what overrides it.
    RoleNotAuthorised,
    /// The nodes' role lacks a policy that nodes need. Attach the one that the message names.
    RoleLacksPolicy,
    /// A subnet has no way out. Give it a NAT gateway, public addresses or VPC endpoints.
    SubnetHasNoRoute,
    /// A subnet has no free addresses. Free some, or choose other `subnets`.
    SubnetFull,
    /// Nodes have no path to the API server. Fix the security group or the endpoint access that the message names.
    ControlPlaneUnreachable,
    /// An instance's bootstrap failed. The message quotes its console, or names the command.
    BootstrapFailed,
    /// Nodes have joined and cannot take pods. The message gives the kubelet's reason, or the taint, cordon or DaemonSet.
    NodesNotReady,
    /// EKS reports a health issue with the managed group. Fix what the message names.
    NodeGroupUnhealthy,
    /// A node is leaving its load balancers, its pods are being evicted, or their replacements are starting.
    Draining,
    /// A drain has passed `drain.timeout`. Remove what the message says holds the pod, or set `drain.onTimeout: Force`.
    DrainTimedOut,
    /// No node that stays can take a pod, or an evicted pod's replacement crashes or cannot be scheduled. Change the pod
    /// or the group as the message says, or revert the edit.
    PodsCannotMove,
}

impl Reason {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|reason| reason.as_str() == name)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
