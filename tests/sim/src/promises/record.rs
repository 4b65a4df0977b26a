//! What the checks remember: who asked for what, and who came first.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::access::{Identity, Key};
use jiff::{SignedDuration, Timestamp};

use super::check::Violation;
use crate::history::{GroupSpec, MappingSpec, Name, Rights, Step};
use crate::world::{Recipe, Row};

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Record {
    pub intents: BTreeMap<Name, Intent>,
    /// Resources that went without releasing anything, and have not been taken up again.
    pub abandoned: BTreeSet<Name>,
    pub principals: BTreeMap<Key, Principal>,
    /// One for each row that Drover has added to aws-auth and not removed.
    pub own_rows: Vec<Row>,
    /// When each resource was last suspended.
    pub suspended: BTreeMap<Name, Timestamp>,
    /// The groups of which a single node may have been replaced.
    pub troubled: BTreeSet<Name>,
    /// The groups that have had a sound node repaired since their last edit.
    pub repaired_in_vain: BTreeSet<Name>,
    /// The operator has been held up or cut off, so it may have missed a deadline.
    pub was_hindered: bool,
    /// The resources whose deletion has been confirmed.
    pub confirmed: BTreeSet<Name>,
    /// Until when the watch of Drover's resources was last held back.
    pub watch_lagged: Option<Timestamp>,
    /// Someone else, or an order of the user's, may have left an application's pod with nowhere to go.
    pub are_pods_excused: bool,
    /// Pods fail for causes of their own.
    pub do_apps_fail: bool,
    /// The groups that have been rolled back, at any time.
    pub rolled_back: BTreeSet<Name>,
    /// How long after its time an expired grant was revoked, while an operator was in charge.
    pub revoked_after: Option<SignedDuration>,
    pub violation: Option<Violation>,
    pub is_settled: bool,
}

/// What the user wants of one resource.
#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Intent {
    pub step: Step,
    pub is_in_git: bool,
    /// When the spec last changed, or a node was taken away.
    pub since: Timestamp,
    pub edited: Timestamp,
    /// It was Ready when its spec last changed.
    pub was_ready: bool,
    /// It has been Ready on nodes without a flaw, and its status has not been lost since.
    pub has_had_good_nodes: bool,
    /// It has been Ready with this spec.
    pub is_served: bool,
    /// The autoscaler's last size, if any, and every size asked for since. A deletion asks for 0.
    pub sizes: BTreeSet<u32>,
    /// The sizes that it may end with.
    pub final_sizes: BTreeSet<u32>,
    pub has_size_taken_back: bool,
    pub is_approved: bool,
    /// The recipe whose stack Drover has deleted though it was asked for.
    pub given_up: Option<Recipe>,
    /// Sizes that may have been set and not recorded when the status was lost.
    pub unrecorded_sizes: BTreeSet<u32>,
    /// The autoscaler's size, and the `desiredCapacity` that it overrode.
    pub autoscaled: Option<(u32, u32)>,
    /// The autoscaler's last change in a roll.
    pub autoscaled_in_roll: Option<(Timestamp, i32)>,
}

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Principal {
    /// The resources that have ever asked for it.
    pub askers: BTreeSet<Name>,
    /// What mappings have asked for it.
    pub rights: Vec<Rights>,
    /// A mapping of it as an administrator has been Ready.
    pub has_administered: bool,
    /// The mappings that have asked for what others give by hand.
    pub asked_as_stranger: BTreeSet<Name>,
    /// Its mapping vanished in the middle of an edit or a deletion.
    pub is_half_edited: bool,
    /// A mapping for it has been deleted or changed.
    pub is_withdrawn: bool,
    /// What someone else had made of it before any resource asked.
    pub incumbent: Option<Identity>,
    /// When someone else last changed it.
    pub tampered: Option<Timestamp>,
    /// Likewise, its access entry.
    pub entry_tampered: Option<Timestamp>,
    /// Drover dropped it just as others' nodes took it up, so it has to put it back.
    pub is_owed: bool,
}

impl Principal {
    pub fn was_asked_for_as_a_person(&self) -> bool {
        self.rights.iter().any(|rights| !matches!(rights, Rights::Nodes(_)))
    }
}

impl Intent {
    pub fn mapping(&self) -> Option<MappingSpec> {
        if let Step::Mapping(_, spec) = self.step { Some(spec) } else { None }
    }

    pub fn group(&self) -> Option<GroupSpec> {
        if let Step::Group(_, spec) = self.step { Some(spec) } else { None }
    }

    pub fn allow_change(&mut self, change: i32) {
        for sizes in [&mut self.sizes, &mut self.final_sizes] {
            sizes.extend(sizes.clone().into_iter().map(|size| size.saturating_add_signed(change).clamp(1, 4)));
        }
    }

    pub fn size(&self) -> Option<u32> {
        Some(self.group()?.size)
    }
}
