//! Reading what IAM says: an ARN, what a role has, its trust policy, a denial, and the roles of permission sets.

pub(crate) mod arn;
mod denial;
pub(crate) mod names;
pub mod permission_set;
pub(crate) mod role;
mod simulation;
mod trust;

pub use self::denial::{remedy, with_remedy};
pub use self::simulation::{Request, Verdict};
pub use self::trust::{not_for_nodes, trusts_ec2};
