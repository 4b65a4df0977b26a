//! aws-iam-authenticator's part: turning a bearer token into a Kubernetes user.

mod history;
mod lookup;
mod mappings;
pub mod policies;
pub mod token;

pub use self::history::{Attempt, AwsAuthLog, AwsAuthRevision, HeldWrite};
pub use self::lookup::{Authenticator, Grant, grant_of};
pub use self::mappings::{Entry, Mappings, NO_MAPPINGS, Section};
