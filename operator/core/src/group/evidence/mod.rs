//! What a diagnosis rests on. Each part is read by itself, so that one denied call blinds only the checks that need it.

mod console;
pub mod redaction;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use jiff::Timestamp;

pub use self::console::Console;
use crate::iam::role::Policies;
use crate::report::{Report, State};

pub type Read<T> = Result<T, Unread>;

/// Why something is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unread {
    pub why: String,
    /// The next look is likely to tell.
    pub is_passing: bool,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub read_at: Timestamp,
    /// Auto Scaling's latest attempts, newest first.
    pub launches: Read<Vec<Launch>>,
    /// What keeps the role's instances from signing in as nodes, if anything does.
    pub blocked_by: Read<Option<String>>,
    /// `None` if IAM has no such role.
    pub policies: Read<Option<Policies>>,
    /// Every subnet of the cluster's VPC.
    pub subnets: Read<Vec<Subnet>>,
    /// The services that the VPC has working endpoints for, such as `com.amazonaws.eu-west-1.ecr.api`.
    pub vpc_endpoints: Read<Vec<String>>,
    /// Each NAT gateway's public addresses, by its id.
    pub nat_addresses: Read<BTreeMap<String, Vec<Ipv4Addr>>>,
    /// Some of the instances that are not Ready nodes, oldest first.
    pub machines: Read<Vec<Machine>>,
    pub endpoint: Read<Endpoint>,
    /// The machines' and the endpoint's, by id.
    pub security_groups: Read<BTreeMap<String, SecurityGroup>>,
    /// By instance id, for a few of those that have not joined.
    pub consoles: BTreeMap<String, Read<Console>>,
    /// The message of the Ready condition, by node name, for a few of those that are not Ready.
    pub kubelets: BTreeMap<String, Read<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub began: Timestamp,
    pub state: LaunchState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LaunchState {
    UnderWay,
    Done,
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subnet {
    pub id: String,
    pub cidr: String,
    pub free_addresses: Option<u32>,
    pub assigns_public_addresses: bool,
    /// For IPv4, from its own route table or else the VPC's main one.
    pub routes: Vec<Route>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// A CIDR block or a prefix list.
    pub destination: String,
    /// `local`, or an id such as `nat-0123`.
    pub target: String,
    /// Its target is gone.
    pub is_blackhole: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub id: String,
    pub subnet_id: String,
    pub private_address: Option<Ipv4Addr>,
    pub public_address: Option<Ipv4Addr>,
    pub security_groups: Vec<String>,
}

/// The API server's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// If so, the VPC resolves its name to the private one, whether or not there is a public one too.
    pub is_private: bool,
    pub public_cidrs: Vec<String>,
    pub security_groups: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SecurityGroup {
    pub inbound: Vec<Permit>,
    pub outbound: Vec<Permit>,
    /// It is in the stack of a node group, eksctl's or Drover's.
    pub is_of_node_group: bool,
}

/// What a security group's rule lets pass over TCP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permit {
    pub ports: RangeInclusive<i32>,
    pub peer: Peer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    Group(String),
    Cidr(String),
    /// A prefix list or an IPv6 range, which Drover does not follow.
    Other,
}

impl Unread {
    pub fn not_yet() -> Self {
        Self { why: "not read yet".into(), is_passing: true }
    }
}

impl From<Report> for Unread {
    fn from(report: Report) -> Self {
        Self { is_passing: report.state == State::Reconciling, why: report.message }
    }
}

/// Lets a check write `evidence.subnets.as_ref()?`.
impl From<&Self> for Unread {
    fn from(unread: &Self) -> Self {
        unread.clone()
    }
}

impl Default for Evidence {
    /// Nothing is known.
    fn default() -> Self {
        Self {
            read_at: Timestamp::UNIX_EPOCH,
            launches: Err(Unread::not_yet()),
            blocked_by: Err(Unread::not_yet()),
            policies: Err(Unread::not_yet()),
            subnets: Err(Unread::not_yet()),
            vpc_endpoints: Err(Unread::not_yet()),
            nat_addresses: Err(Unread::not_yet()),
            machines: Err(Unread::not_yet()),
            endpoint: Err(Unread::not_yet()),
            security_groups: Err(Unread::not_yet()),
            consoles: BTreeMap::new(),
            kubelets: BTreeMap::new(),
        }
    }
}

impl Subnet {
    pub fn default_route(&self) -> Option<&Route> {
        self.routes.iter().find(|route| route.destination == "0.0.0.0/0")
    }

    /// One to a transit gateway, an appliance or the like, behind which there may be a way out.
    pub fn onward_route(&self) -> Option<&Route> {
        let is_onward = |target: &str| target != "local" && !target.starts_with("vpce-") && !target.starts_with("igw-");
        self.routes.iter().find(|route| !route.is_blackhole && is_onward(&route.target))
    }

    /// Whether the machine gets to the internet, or to something that may take it there.
    pub fn lets_out(&self, machine: &Machine) -> bool {
        self.default_route().is_some_and(|route| {
            !route.is_blackhole && (!route.is_to_internet_gateway() || machine.public_address.is_some())
        })
    }
}

impl Route {
    pub fn is_to_internet_gateway(&self) -> bool {
        self.target.starts_with("igw-")
    }
}

impl Endpoint {
    /// Whether it matters which public address the nodes come from.
    pub fn picks_by_address(&self) -> bool {
        !self.is_private && self.public_cidrs.iter().all(|cidr| cidr != "0.0.0.0/0")
    }
}
