//! Reading what IAM says: a role's trust policy, and a denial.

mod denial;
mod trust;

pub use self::denial::{remedy, with_remedy};
pub use self::trust::{not_for_nodes, trusts_ec2};
