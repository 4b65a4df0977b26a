//! What can happen. A step that does not apply does nothing, so any part of a history is a history too.

use std::fmt;
use std::str::FromStr;

use drover_core::access::{Arn, Key};
use drover_crds::{AccessBackend, NodeType};
use serde::{Deserialize, Serialize};

use crate::support::arn;

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub scene: Scene,
    pub steps: Vec<Step>,
}

/// The settled world in which a history begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scene {
    pub mode: Mode,
    pub cast: Cast,
}

/// The cluster's authentication mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mode {
    #[default]
    ConfigMap,
    Mixed,
    Api,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cast {
    Nobody,
    People,
    Administrators,
    /// A mapping for a role of outside nodes.
    Karpenter,
    /// The same, on a role that someone had mapped before.
    Premapped,
    OneGroup,
    Autoscaled,
    OwnRole,
    /// A self-managed and a managed group on one role.
    BothTypes,
    BesideEksctl,
}

/// A resource's name.
pub type Name = char;
pub const GROUPS: [Name; 3] = ['a', 'b', 'c'];
pub const MAPPINGS: [Name; 2] = ['x', 'y'];

/// Few, so that claims and others' entries meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Who {
    Nodes,
    /// A role with a path.
    Pool,
    Team,
    Ada,
    /// In `protectedARNs`.
    Guard,
    Operator,
}

impl Who {
    pub const ALL: [Self; 6] = [Self::Nodes, Self::Pool, Self::Team, Self::Ada, Self::Guard, Self::Operator];

    pub fn arn(self) -> Arn {
        arn(match self {
            Self::Nodes => "role/nodes",
            Self::Pool => "role/eks/pool",
            Self::Team => "role/team",
            Self::Ada => "user/ada",
            Self::Guard => "role/guard",
            Self::Operator => "role/drover",
        })
    }

    pub fn key(self) -> Key {
        self.arn().key()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupSpec {
    pub managed: bool,
    /// Without one, Drover makes it.
    pub role: Option<Who>,
    pub disk: u32,
    pub size: u32,
    pub label: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MappingSpec {
    pub who: Who,
    pub rights: Rights,
    pub adopt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rights {
    Viewer,
    Editor,
    /// An editor with an access policy.
    Policy,
    Admin,
    /// Just what others give by hand.
    Stranger,
    Nodes(NodeType),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// Lets the operator and AWS work. The number seeds the order of turns; 0 is the plainest.
    Run(Until, u16),

    Group(Name, GroupSpec),
    Mapping(Name, MappingSpec),
    Delete(Name),
    Orphan(Name),
    Backend(AccessBackend),
    NextMode,

    /// The operator's next write meets this.
    Spoil(Fate),
    /// Every call to the service is throttled for some seconds.
    Throttle(Service, u8),
    /// The actor gets no turn for some seconds: a slow call, or a watch that lags and then collapses events.
    Hold(Actor, u8),
    /// Whoever is about to write.
    HoldWriter(u8),
    /// The operator is down for some seconds.
    Crash(u8),
    /// The management cluster is lost, and Git's resources are applied to a new one, some seconds apart.
    Restore(u8),
    FailNextStack,
    /// Disruption budgets allow nothing for some seconds.
    BlockEvictions(u8),
    Autoscale(Name, u32),
    /// EC2 takes back one of the group's instances.
    Interrupt(Name),

    Start(Outsider, Who),
    End(Outsider, Who),
    Tamper(Tampering),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    Turns(u8),
    /// Just before the operator's nth write to this service.
    Write(Service, u8),
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Service {
    Management,
    Nodes,
    /// The ConfigMaps and the access entries.
    Access,
    Aws,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Throttled,
    ReplyLost,
    /// The connection breaks, and the write lands some seconds later.
    Late(u8),
    /// The operator dies as it sends the write, which lands some seconds later.
    Crash(u8),
}

/// The operator's tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Actor {
    ResourceWatch,
    NodeWatch,
    Poller,
    Surveyor,
    Scout,
    AccessPass,
    ClusterDependent(Name),
}

/// Someone else's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outsider {
    Eksctl,
    ManagedGroup,
    Fargate,
    /// They rely on a mapping that is already there.
    Instances,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tampering {
    /// Someone is let in by hand.
    Map(Who),
    /// A role is mapped for nodes that do not exist yet.
    MapNodes(Who),
    Unmap(Who),
    /// Terraform writes its own list over all of aws-auth.
    Overwrite,
    BreakYaml,
    DeleteAwsAuth,
    /// `kubectl replace --force` with the same content: a deletion, and a creation a second later.
    ReplaceAwsAuth,
    PutEntry(Who),
    DeleteEntry(Who),
}

/// The scene, then one step to a line.
impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", serde_json::json!(self.scene))?;
        self.steps.iter().try_for_each(|step| writeln!(f, "{}", serde_json::json!(step)))
    }
}

impl FromStr for History {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut lines = text.lines();
        let scene = serde_json::from_str(lines.next().unwrap_or_default())?;
        Ok(Self { scene, steps: lines.map(serde_json::from_str).collect::<Result<_, _>>()? })
    }
}

impl GroupSpec {
    pub const PLAIN: Self = Self { managed: false, role: Some(Who::Nodes), disk: 20, size: 1, label: 0 };
}

impl Cast {
    pub const ALL: [Self; 10] = [
        Self::Nobody,
        Self::People,
        Self::Administrators,
        Self::Karpenter,
        Self::Premapped,
        Self::OneGroup,
        Self::Autoscaled,
        Self::OwnRole,
        Self::BothTypes,
        Self::BesideEksctl,
    ];

    pub fn opening(self) -> Vec<Step> {
        let plain = GroupSpec::PLAIN;
        match self {
            Self::Nobody => Vec::new(),
            Self::People => vec![
                Step::Tamper(Tampering::Map(Who::Ada)),
                Step::Mapping('x', MappingSpec { who: Who::Team, rights: Rights::Viewer, adopt: false }),
            ],
            Self::Administrators => {
                let admin = |who| MappingSpec { who, rights: Rights::Admin, adopt: false };
                vec![Step::Mapping('x', admin(Who::Team)), Step::Mapping('y', admin(Who::Ada))]
            }
            Self::Karpenter => {
                vec![Step::Mapping(
                    'y',
                    MappingSpec { who: Who::Nodes, rights: Rights::Nodes(NodeType::Linux), adopt: false },
                )]
            }
            Self::Premapped => {
                [vec![Step::Tamper(Tampering::MapNodes(Who::Nodes))], Self::Karpenter.opening()].concat()
            }
            Self::OneGroup => vec![Step::Group('a', GroupSpec { size: 2, ..plain })],
            Self::Autoscaled => vec![Step::Group('a', plain), Step::Run(Until::Rest, 0), Step::Autoscale('a', 2)],
            Self::OwnRole => vec![Step::Group('b', GroupSpec { role: None, managed: true, ..plain })],
            Self::BothTypes => vec![Step::Group('a', plain), Step::Group('b', GroupSpec { managed: true, ..plain })],
            Self::BesideEksctl => vec![Step::Start(Outsider::Eksctl, Who::Nodes), Step::Group('c', plain)],
        }
    }
}
