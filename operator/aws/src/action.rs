macro_rules! actions {
    ($($service:literal: $($operation:ident),+;)+) => {
        /// A call that Drover makes. A test holds `drover iam-policy` to this list.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($($operation,)+)+
        }

        impl Action {
            pub const ALL: &[Self] = &[$($(Self::$operation,)+)+];

            /// As IAM names it, such as `eks:DescribeCluster`.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$operation => concat!($service, ":", stringify!($operation)),)+)+
                }
            }
        }
    };
}

actions! {
    "autoscaling":
        CompleteLifecycleAction, CreateOrUpdateTags, DeleteLifecycleHook, DeleteTags, DescribeAutoScalingGroups,
        DescribeLifecycleHooks, DescribeScalingActivities, PutLifecycleHook, RecordLifecycleActionHeartbeat,
        ResumeProcesses, SuspendProcesses, TerminateInstanceInAutoScalingGroup, UpdateAutoScalingGroup;
    "cloudformation":
        CreateStack, DeleteStack, DescribeAccountLimits, DescribeStackEvents, DescribeStackResources, DescribeStacks,
        GetTemplate, ListImports, UpdateStack, UpdateTerminationProtection;
    "ec2":
        DescribeImages, DescribeInstanceStatus, DescribeInstanceTypeOfferings, DescribeInstanceTypes, DescribeInstances,
        DescribeLaunchTemplateVersions, DescribeNatGateways, DescribeRouteTables, DescribeSecurityGroups,
        DescribeSpotInstanceRequests, DescribeSubnets, DescribeVpcEndpoints, DescribeVpcs, GetConsoleOutput;
    "eks":
        AssociateAccessPolicy, CreateAccessEntry, DeleteAccessEntry, DescribeAccessEntry, DescribeCertificateAuthority,
        DescribeCluster, DescribeNodegroup, DisassociateAccessPolicy, ListAccessEntries, ListAssociatedAccessPolicies,
        ListCertificateAuthorities, ListNodegroups, UpdateAccessEntry, UpdateNodegroupConfig;
    "iam":
        GetInstanceProfile, GetRole, GetUser, ListAttachedRolePolicies, ListRolePolicies, ListRoles,
        SimulatePrincipalPolicy;
    "servicequotas": GetAWSDefaultServiceQuota, GetServiceQuota;
    "ssm": GetParameter;
    "sts": GetCallerIdentity;
}

impl Action {
    /// Only `drover doctor` makes these.
    pub const OF_DOCTOR: [Self; 4] = [
        Self::DescribeAccountLimits,
        Self::SimulatePrincipalPolicy,
        Self::GetAWSDefaultServiceQuota,
        Self::GetServiceQuota,
    ];

    pub fn is_read(self) -> bool {
        [":Describe", ":Get", ":List", ":Simulate"].iter().any(|verb| self.name().contains(verb))
    }
}
