/// Where aws-auth is, and so where Drover keeps its own few objects.
pub const NAMESPACE: &str = "kube-system";
/// The Lease that keeps two installations from fighting over one cluster.
pub const LEASE: &str = "drover-installation";
/// Where a cluster says whether it gives Windows pods their addresses.
pub const CNI_CONFIG_MAP: &str = "amazon-vpc-cni";
/// Where cluster-autoscaler reports, which shows that it runs.
pub const AUTOSCALER_CONFIG_MAP: &str = "cluster-autoscaler-status";
