//! AWS as the controllers see it.
//!
//! [`Aws`] is the port: one method for each call. [`Account`] puts calls together and shares them between callers, and
//! the [`Poller`] keeps an [`Inventory`] of each group's stacks.

mod access_entries;
mod account;
mod descriptions;
mod eksctl;
mod error;
mod inventory;
mod listing;
mod lookups;
mod notices;
mod permission_sets;
mod poller;
mod port;
mod principals;
mod releases;
mod role_usage;

pub use self::account::{Account, ClusterState};
pub use self::descriptions::{
    ClusterDescription, EntryDescription, ImageDescription, InstanceDescription, PrincipalDescription,
    SubnetDescription,
};
pub use self::error::{Error, ErrorKind, Result, unless_denied};
pub use self::inventory::Inventory;
pub use self::permission_sets::{Listing, RoleListings};
pub use self::poller::Poller;
pub use self::port::{
    AutoScaling, Aws, CallerIdentity, CloudFormation, Connector, Ec2, Eks, Iam, InstanceFilter, Operation, Retagging,
    Sizes, Ssm, Target,
};
