//! The ways in which the world can stand between a group and its nodes.

/// Something that is wrong in AWS, for [`Aws::cause`](crate::Aws::cause), until its handle is cleared.
///
/// `group` is any part of the name of an Auto Scaling group. What cuts off or spoils a node strikes only those that
/// have yet to register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breakage {
    /// EC2 has no instance left of the types whose names begin so.
    NoCapacity {
        instance_type: String,
    },
    /// EC2 runs only so many instances of this type.
    LittleCapacity {
        instance_type: String,
        instances: usize,
    },
    /// The account has no vCPUs left for the types whose names begin so.
    NoQuota {
        instance_type: String,
    },
    /// A region may have only so many stacks.
    StackQuota(usize),
    /// A cluster may have only so many managed groups.
    ManagedGroupQuota(usize),
    /// The key with this ARN does not admit Auto Scaling, so EC2 ends each instance that needs it.
    KmsKeyRefuses {
        key: String,
    },
    /// Likewise the key with which the account encrypts every volume.
    DefaultKmsKeyRefuses,
    /// The subnet's table has no default route.
    NoRoute {
        subnet: String,
    },
    /// The target of the subnet's default route is gone.
    Blackhole {
        subnet: String,
    },
    NoAddresses {
        subnet: String,
    },
    /// The bootstrap prints this and fails. An instance that has failed stays so.
    BootstrapFails {
        group: String,
        output: String,
    },
    /// Nodes register, and are not Ready.
    NetworkPluginDown {
        group: String,
    },
    /// EKS reports a managed group as `DEGRADED`.
    HealthIssue {
        group: String,
        code: &'static str,
        message: String,
    },
}
