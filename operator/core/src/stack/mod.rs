//! CloudFormation stacks: their names, their templates and what their states mean.
//!
//! A *revision* stack has a launch template and an Auto Scaling group or EKS node group. A group has one, and more
//! during a roll. If Drover makes its role, that lives in a *role* stack of its own, so that it is authorised before
//! any instance starts.

mod boot;
mod events;
mod image;
mod labels;
mod name;
mod record;
mod shape;
mod status;
mod tags;
pub mod template;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use boot::{check_boot, failure_label, passes_on_eksctls_labels};
pub use events::{Cause, Event};
pub use image::{Accelerator, Architecture, Flavour, Image, Parameters, build_date, rank};
pub use name::{GroupId, Kind};
pub use record::{Adopted, Bounds, Origin, Record, Resolved, Settings};
pub use shape::Shape;
pub use status::{Phase, Status};
pub use tags::{Tags, is_system_tag};

pub use crate::iam::names::NAME_PREFIX;

/// A stack as `DescribeStacks` gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub created: Timestamp,
    pub updated: Option<Timestamp>,
    pub tags: BTreeMap<String, String>,
    /// Empty until it has been created.
    pub outputs: BTreeMap<String, String>,
}
