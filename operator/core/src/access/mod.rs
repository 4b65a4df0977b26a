//! Who may sign in to a cluster.
//!
//! Resources make [`Request`]s. [`plan`] folds them, the [`Ledger`] and the live [`AwsAuth`] into one write, and gives
//! each resource a [`ClaimResult`]. [`plan_with_entries`] does the same for a cluster that has access [`entries`]. There is
//! no stored counter: references are recounted every time.
//!
//! [`audit`] and [`overview`] only describe, and need no resources.

mod admission;
pub mod audit;
mod aws_auth;
pub mod changes;
mod claim;
mod claim_result;
mod deletion;
pub mod entries;
pub mod findings;
mod grant_snapshot;
mod identity;
mod layout;
mod ledger;
mod node_grant;
pub mod overview;
mod pasted;
mod plan;
mod request;
pub mod salvage;
mod section;
pub mod usage;
mod yaml;

pub use aws_auth::{AwsAuth, Data};
pub use claim::Claim;
pub use claim_result::{ClaimResult, ClaimResults, awaited};
pub use deletion::Deletion;
pub use grant_snapshot::GrantSnapshot;
pub use identity::Identity;
pub use ledger::{Grant, Ledger, Standing};
pub use plan::{EntryInputs, Inputs, Interference, Leftover, Plan, RequiredReads, Restored, plan, plan_with_entries};
pub use request::{Consent, Intent, Lapse, Request};
pub use section::{Entry, Health, Section, SectionName};

pub use crate::dependent::{Claimant, ClaimantKind};
pub use crate::iam::arn::{Arn, ArnError, Key, PARTITIONS, Principal};
