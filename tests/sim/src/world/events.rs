use drover_controller::aws::Sizes;
use drover_core::access::Key;
use drover_core::access::entries::AccessEntry;
use jiff::Timestamp;

use super::access::Access;
use super::machines::Machine;
use super::write::{AwsWrite, Write};
use crate::history::{App, Mode, Name, Step};

/// What a write rests on, by the journal of its sender's calls. Nobody can heed what happened after the reads, so the
/// checks need to know when those were.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Grounds {
    /// Its sender could know of everything before this.
    pub began: Timestamp,
    /// The group's resource, stacks and Nodes were read afresh.
    pub is_direct: bool,
    /// AWS had just said what uses each role.
    pub knows_usage: bool,
    /// Its sender was the leader, and its installation had the cluster.
    pub holds_leases: bool,
    /// When its sender first wrote the cluster's Lease.
    pub in_charge_since: Option<Timestamp>,
    /// Its sender's watch saw aws-auth go.
    pub saw_deletion: bool,
    /// As its sender last read it.
    pub mode: Mode,
}

/// What happens by itself after a while.
#[derive(Clone, Debug)]
pub enum Event {
    Lands(Box<Write>, Grounds),
    /// Git's resource reaches the new management cluster.
    Reapplied(Name),
    Unsuspended(Name),
    WindowOpens,
    BudgetsAllow,
    AwsAuthIsMadeAgain,
    EntryTakesEffect(Key, Option<Box<AccessEntry>>),

    /// A stack's resources exist. This and the next three have a stack's id.
    Built(String),
    Advances(String, &'static str, &'static str),
    Deleted(String),
    /// CloudFormation carries out the update that it had accepted.
    Updated(Box<AwsWrite>, Grounds),
    /// Likewise, EKS.
    Resized(String, Sizes, Grounds),

    /// This and the next eight have an instance's id.
    Booted(String),
    Ready(String),
    AgentStarted(String),
    CordonNoticed(String),
    Silent(String),
    Marked(String),
    HookExpires(String),
    Reclaimed(String),
    Terminated(String),
    StormEnds(Name),

    AppIsFixed(App),
    /// This and the next two have a pod's name.
    PodRuns(String),
    FlakeIsDeleted(String),
    PodStopped(String),
}

/// What has happened that a promise may bear on.
#[derive(Clone)]
pub enum Effect {
    Applied(Name, Step),
    Deleted {
        name: Name,
        orphans: bool,
    },
    Confirmed(Name),
    Suspended(Name),
    Restored,
    /// The autoscaler has set the size of a group at rest.
    Autoscaled(Name, u32),
    /// It has added or removed so many nodes in a roll.
    AutoscaledInRoll(Name, i32),
    /// Someone else has taken away one of the group's nodes.
    NodeLost(Name),
    /// One of its nodes may have to be replaced.
    Troubled(Name),
    /// This and the next have the machine as it was.
    HookExpired(String, Box<Machine>),
    Reclaimed(String, Box<Machine>),
    /// Someone else has changed who can sign in, which was this.
    Tampered(Box<Access>),
    ModeChanged,
    /// Pods fail, and no node is the cause.
    AppsFail,
    Approved(Name),

    /// This and the rest are the operator's doing.
    Sent(Box<Write>),
    ResourceWritten(Name),
    AccessWritten(Box<Access>),
    /// This and the next have a stack's name.
    StackCreated(String),
    StackDeleted(String),
    /// With the machine as it was.
    InstanceTerminated(String, Box<Machine>),
    /// Likewise, as it leaves Drover's hook.
    Released(String, Box<Machine>),
    Cordoned(String),
    Grown(Name),
}
