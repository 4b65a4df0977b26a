//! Who may sign in to a cluster.
//!
//! Resources make [`Request`]s. [`plan`] folds them, the [`Ledger`] and the live [`AwsAuth`] into one write, and gives
//! each resource a [`Verdict`]. There is no stored counter: references are recounted every time.

mod admission;
mod arn;
mod aws_auth;
mod findings;
mod identity;
mod ledger;
mod node_grant;
mod plan;
mod request;
pub mod salvage;
mod section;
mod standing;
pub mod usage;
mod verdict;
mod yaml;

pub use arn::{Arn, ArnError, Key, Principal};
pub use aws_auth::{AwsAuth, Data};
pub use identity::Identity;
pub use ledger::{Grant, Ledger};
pub use plan::{Inputs, Plan, Restored, plan};
pub use request::{Claim, Claimant, ClaimantKind, Request, Stance};
pub use section::{Entry, Health, Section, SectionName};
pub use standing::Standing;
pub use verdict::{Verdict, Verdicts, awaited, entries_required};
