//! What can happen. A step that does not apply does nothing, so any part of a history is a history too.

use std::fmt;
use std::str::FromStr;

use drover_core::access::{Arn, Identity, Key};
use drover_crds::{AccessBackend, NodeType};
use serde::{Deserialize, Serialize};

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
    /// A group of two, with a web application.
    Serving,
    /// A group of one, with a database whose volume is in its second zone.
    Zonal,
    /// A group of eksctl's, which nobody has adopted yet.
    Adoptable,
    /// A group of three with `repair`, and a web application.
    Repairing,
}

/// A resource's name.
pub type Name = char;
pub const GROUPS: [Name; 3] = ['a', 'b', 'c'];
pub const MAPPINGS: [Name; 2] = ['x', 'y'];
/// The group that may adopt eksctl's.
pub const ADOPTER: Name = 'c';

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
        let resource = match self {
            Self::Nodes => "role/nodes",
            Self::Pool => "role/eks/pool",
            Self::Team => "role/team",
            Self::Ada => "user/ada",
            Self::Guard => "role/guard",
            Self::Operator => "role/drover",
        };
        format!("arn:aws:iam::111122223333:{resource}").parse().unwrap()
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopts: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repairs: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
}

/// Of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Canary {
    Soaks,
    NeedsApproval,
}

/// How an application's owner breaks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Breakage {
    /// Running pods go on, as when a Secret has been deleted.
    NewPodsFail,
    AllPodsFail,
}

/// What is wrong with the nodes that a spec gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    NeverJoins,
    /// Their start-up taint is never cleared.
    KeepsTaint,
    CrashesPods,
}

/// What can befall a node that has been working.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Trouble {
    DeadKubelet,
    /// node-problem-detector gives it a bad condition.
    Marked,
    DeletedNode,
    FailedCheck,
    ScheduledEvent,
    Old,
    /// The user runs `drover node replace`.
    Requested,
}

/// What befalls every node of a group, new ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storm {
    CutNetwork,
    /// A detector marks each node soon after it has joined.
    FalseAlarm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum App {
    /// Two replicas, under a PodDisruptionBudget that keeps one.
    Web,
    /// One replica, with a volume.
    Database,
    /// A name's number, and how many replicas it has. It has no PodDisruptionBudget.
    Service(u8, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MappingSpec {
    pub who: Who,
    pub rights: Rights,
    pub adopt: bool,
    /// For how many seconds from when it is first applied. With 0 or less, it has expired already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lasts: Option<i16>,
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
    /// Lets the operator and AWS work. The number seeds how long each call takes and how old its answer is; with 0
    /// all are quick and fresh.
    Run(Until, u16),

    Group(Name, GroupSpec),
    Mapping(Name, MappingSpec),
    Delete(Name),
    Orphan(Name),
    /// Gives a resource that is being deleted `confirm-delete`.
    Confirm(Name),
    /// For some seconds, as is the next.
    Suspend(Name, u8),
    ShutWindow(u8),
    Deploy(App),
    /// For some minutes, or with 0 for good.
    Break(App, Breakage, u8),
    /// From now on, so many pods in a hundred crash for no cause. The other number seeds which.
    Flaky(u8, u16),
    /// `drover rollout approve`.
    Approve(Name),
    Backend(AccessBackend),
    NextMode,

    /// The operator's next write meets this.
    Spoil(Fate),
    /// Every call to the service is throttled for some seconds.
    Throttle(Service, u8),
    /// The actor's answers are held back for some seconds: a slow call, or a watch that lags and may have to list again.
    Hold(Actor, u8),
    /// The operator's next write is this many seconds on its way.
    HoldWriter(u8),
    /// From now on, Auto Scaling now and then gives one such answer.
    StaleAnswers(Staleness),
    /// The leader is down for some seconds.
    Crash(u8),
    /// The leader cannot reach the management cluster for some seconds.
    Partition(u8),
    SecondReplica,
    /// A second installation points at the cluster for some seconds.
    Rival(u8),
    /// The management cluster is lost, and Git's resources are applied to a new one, some seconds apart.
    Restore(u8),
    FailNextStack,
    /// Disruption budgets allow nothing for some seconds.
    BlockEvictions(u8),
    /// cluster-autoscaler sets the size of a group at rest.
    Autoscale(Name, u32),
    /// While nodes are being replaced it adds a node, removes one, or removes an instance that never joined.
    ScaleUp(Name),
    ScaleDown(Name),
    Reap(Name),
    /// Auto Scaling ends one of the group's instances.
    Interrupt(Name),
    /// EC2 takes one back, with a Spot notice.
    Reclaim(Name),
    /// The number says which of the group's working nodes.
    Trouble(Name, u8, Trouble),
    /// For some minutes.
    Storm(Name, Storm, u8),
    /// The cluster gets a second certificate authority, which is activated in a month.
    NewAuthority,

    /// eksctl makes a group that can be adopted.
    Eksctl,
    Start(Outsider, Who),
    End(Outsider, Who),
    Tamper(Tampering),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    /// The operator has made so many calls.
    Turns(u8),
    /// Just before the operator's nth write to this service.
    Write(Service, u8),
    Seconds(u16),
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

/// How an answer of `DescribeAutoScalingGroups` is wrong, beyond the few seconds by which any read may lag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Staleness {
    /// It is this many seconds old.
    Old(u8),
    /// Its sizes are new, and its instances this many seconds old.
    OldInstances(u8),
    LacksInstance,
    LacksGroup,
}

/// The operator's tasks, by the calls that they make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Actor {
    ResourceWatch,
    NodeWatch,
    Poller,
    RoleUsage,
    EntrySyncer,
    AccessPass,
    Group(Name),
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

impl Step {
    pub fn hinders_the_operator(self) -> bool {
        matches!(
            self,
            Self::Suspend(..)
                | Self::Spoil(_)
                | Self::Throttle(..)
                | Self::Hold(..)
                | Self::HoldWriter(_)
                | Self::Crash(_)
                | Self::Partition(_)
                | Self::Restore(_)
        )
    }
}

impl GroupSpec {
    pub const PLAIN: Self = Self {
        managed: false,
        role: Some(Who::Nodes),
        disk: 20,
        size: 1,
        label: 0,
        flaw: None,
        adopts: false,
        repairs: false,
        canary: None,
    };
    /// Just what eksctl's group has.
    pub const ADOPTING: Self = Self { managed: true, size: 2, adopts: true, ..Self::PLAIN };
}

impl Flaw {
    pub const ALL: [Self; 3] = [Self::NeverJoins, Self::KeepsTaint, Self::CrashesPods];
}

impl Trouble {
    pub const ALL: [Self; 7] = [
        Self::DeadKubelet,
        Self::Marked,
        Self::DeletedNode,
        Self::FailedCheck,
        Self::ScheduledEvent,
        Self::Old,
        Self::Requested,
    ];
}

impl App {
    /// The group whose nodes the applications select.
    pub const GROUP: Name = 'a';
}

impl Rights {
    pub fn identity(self) -> Identity {
        let person = |group: &str| Identity { username: "person".into(), groups: vec![group.into()] };
        match self {
            Self::Viewer => person("viewers"),
            Self::Editor | Self::Policy => person("editors"),
            Self::Admin => Identity { username: "admin".into(), groups: vec!["system:masters".into()] },
            Self::Stranger => Identity { username: "stranger".into(), groups: vec!["strangers".into()] },
            Self::Nodes(nodes) => Identity::node(nodes),
        }
    }
}

impl Cast {
    pub const ALL: [Self; 14] = [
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
        Self::Serving,
        Self::Zonal,
        Self::Adoptable,
        Self::Repairing,
    ];

    pub fn opening(self) -> Vec<Step> {
        let plain = GroupSpec::PLAIN;
        match self {
            Self::Nobody => Vec::new(),
            Self::People => vec![
                Step::Tamper(Tampering::Map(Who::Ada)),
                Step::Mapping('x', MappingSpec { who: Who::Team, rights: Rights::Viewer, adopt: false, lasts: None }),
            ],
            Self::Administrators => {
                let admin = |who| MappingSpec { who, rights: Rights::Admin, adopt: false, lasts: None };
                vec![Step::Mapping('x', admin(Who::Team)), Step::Mapping('y', admin(Who::Ada))]
            }
            Self::Karpenter => {
                vec![Step::Mapping(
                    'y',
                    MappingSpec { who: Who::Nodes, rights: Rights::Nodes(NodeType::Linux), adopt: false, lasts: None },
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
            Self::Serving => {
                [Self::OneGroup.opening(), vec![Step::Run(Until::Rest, 0), Step::Deploy(App::Web)]].concat()
            }
            Self::Zonal => {
                let rest = Step::Run(Until::Rest, 0);
                [Self::OneGroup.opening(), vec![rest, Step::Deploy(App::Database), rest, Step::Group('a', plain)]]
                    .concat()
            }
            Self::Adoptable => vec![Step::Eksctl],
            Self::Repairing => vec![
                Step::Group('a', GroupSpec { size: 3, repairs: true, ..plain }),
                Step::Run(Until::Rest, 0),
                Step::Deploy(App::Web),
            ],
        }
    }
}
