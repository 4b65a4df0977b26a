//! Who may sign in to a cluster.
//!
//! Resources make [`Request`]s. [`plan`] folds them, the [`Ledger`] and the live [`AwsAuth`] into one write, and gives
//! each resource a [`Verdict`]. [`plan_with_entries`] does the same for a cluster that has access [`entries`]. There is
//! no stored counter: references are recounted every time.
//!
//! [`audit`] and [`overview`] only describe, and need no resources.

mod admission;
pub mod audit;
mod aws_auth;
mod deletion;
pub mod entries;
pub mod findings;
mod identity;
mod layout;
mod ledger;
mod node_grant;
pub mod overview;
mod plan;
mod request;
pub mod salvage;
mod section;
mod standing;
pub mod usage;
mod verdict;
mod yaml;

pub use aws_auth::{AwsAuth, Data};
pub use deletion::Deletion;
pub use identity::Identity;
pub use ledger::{Grant, Ledger};
pub use plan::{Basis, EntryInputs, Inputs, Interference, Leftover, Plan, Restored, plan, plan_with_entries};
pub use request::{Claim, Consent, Lapse, Request, Stance};
pub use section::{Entry, Health, Section, SectionName};
pub use standing::Standing;
pub use verdict::{Verdict, Verdicts, awaited};

pub use crate::iam::arn::{Arn, ArnError, Key, PARTITIONS, Principal};
pub use crate::tenant::{Claimant, ClaimantKind};
