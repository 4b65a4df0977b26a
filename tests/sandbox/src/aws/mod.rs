//! The simulated half of the sandbox. All of AWS is one value, [`Cloud`], which calls and the passing of time change.

pub mod arn;
pub mod autoscaling;
pub mod cloudformation;
pub mod ec2;
pub mod eks;
mod error;
pub mod faults;
mod fields;
pub mod iam;
mod owner;
mod paging;
mod permissions;
mod quotas;
mod scope;
pub mod sigv4;
mod ssm;
mod sts;
pub mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

pub use self::error::{AwsError, Result};
use self::faults::Faults;
use self::fields::Fields;
pub use self::owner::Owner;
pub use self::scope::Scope;
use crate::{ACCOUNT, Options, REGION, Timings};

pub type Tags = BTreeMap<String, String>;

#[derive(Default)]
pub struct Cloud {
    pub timings: Timings,
    pub faults: Faults,
    pub iam: iam::Iam,
    pub images: ec2::Images,
    pub instances: BTreeMap<String, ec2::Instance>,
    pub assets: ec2::Assets,
    /// In the order of their names.
    pub scaling_groups: Vec<autoscaling::ScalingGroup>,
    pub clusters: Vec<Arc<eks::Cluster>>,
    pub node_groups: Vec<eks::NodeGroup>,
    /// Deleted ones too, oldest first.
    pub stacks: Vec<cloudformation::Stack>,
    /// Physical ids for resources yet to be made, by stack name and logical id.
    pub reserved_ids: BTreeMap<(String, String), String>,
    /// Every rule that each stack has given a security group, by the stack's id.
    pub authorized_rules: BTreeMap<String, Vec<(ec2::Rule, Cause)>>,
    subnets: Vec<ec2::Subnet>,
    security_groups: BTreeMap<String, ec2::SecurityGroup>,
    launch_templates: BTreeMap<String, ec2::LaunchTemplate>,
    pub fargate_profiles: Vec<eks::FargateProfile>,
    mode_updates: Vec<eks::access::ModeUpdate>,
    /// Instances launched since the last [`advance`](Self::advance).
    launched: Vec<String>,
    page_size: usize,
    pub limiter: wire::Limiter,
}

impl Cloud {
    pub fn new(options: &Options) -> Self {
        let (page_size, limiter) = (options.page_size.max(1), wire::Limiter::new(options.calls_per_second));
        Self { timings: options.timings, page_size, limiter, ..Self::default() }
    }

    /// Makes the roles and the profile that every sandbox has.
    pub fn seed_roles(&mut self) -> Result<()> {
        let scope = Scope::new(ACCOUNT, REGION);
        let nodes = self.iam.add_role(iam::Role::for_nodes(&scope, "nodes")?)?;
        self.iam.create_profile_of("nodes", &nodes)?;
        self.iam.add_role(iam::Role::for_administrators(&scope, "admin")?).map(drop)
    }

    /// Does whatever has come due, and returns the ids of the instances that have yet to be powered on.
    pub fn advance(&mut self) -> Vec<String> {
        self.advance_mode_updates();
        self.advance_stacks();
        self.advance_node_groups();
        self.advance_scaling_groups();
        std::mem::take(&mut self.launched)
    }
}

/// One action of a service's API.
pub struct Action {
    name: &'static str,
    /// Any other parameter is refused, even one that AWS knows.
    parameters: &'static [&'static str],
    run: Handler,
}

type Handler = fn(&mut Cloud, &Request) -> Result<Value>;

const fn action(name: &'static str, parameters: &'static [&'static str], run: Handler) -> Action {
    Action { name, parameters, run }
}

/// A call, freed of its wire protocol.
pub struct Request {
    pub scope: Scope,
    pub input: Value,
    /// `None` for what a test does by hand, which needs no permission.
    pub caller: Option<iam::Caller>,
    pub cause: Cause,
}

impl Request {
    pub fn by_hand(scope: Scope, input: Value) -> Self {
        Self { scope, input, caller: None, cause: Cause::other() }
    }

    fn fields(&self) -> Fields<'_> {
        Fields::new(&self.input)
    }
}

/// Who set something in motion, and when. It follows a call through to the instances that the call ends.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    pub by_operator: bool,
    pub at: Timestamp,
    /// etcd's revision at a call by the operator that the promises judge.
    pub revision: u64,
}

impl Cause {
    pub fn other() -> Self {
        Self { by_operator: false, at: Timestamp::now(), revision: 0 }
    }
}

/// An id like `i-0a1b2c3d4e5f67890`.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}-0{:016x}", fastrand::u64(..))
}

pub fn new_uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn random_capitals(length: usize) -> String {
    std::iter::repeat_with(|| fastrand::alphanumeric().to_ascii_uppercase()).take(length).collect()
}

/// A time as the XML protocols write it.
fn iso(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// A time as the JSON protocols write it.
fn epoch(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

/// Whether the text matches a pattern in which `*` is any run of characters and `?` any one.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut in_pattern, mut in_text, mut last_star) = (0, 0, None);
    while in_text < text.len() {
        match (pattern.get(in_pattern), last_star) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_text));
            }
            (Some(&byte), _) if byte == b'?' || byte == text[in_text] => {
                in_pattern += 1;
                in_text += 1;
            }
            (_, Some((after_star, swallowed))) => {
                (in_pattern, in_text) = (after_star, swallowed + 1);
                last_star = Some((in_pattern, in_text));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|byte| *byte == b'*')
}
