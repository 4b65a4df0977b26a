//! What lies between a caller and an action: protocols, limits, lag and the record of a call.

mod journal;
mod lag;
mod limiter;
mod protocol;
mod query;

use serde_json::Value;

pub use self::journal::{Call, Outcome};
pub use self::lag::Lag;
pub use self::limiter::Limiter;
pub use self::protocol::{STS, Service};
use super::{AwsError, Cloud, Request, Result};

/// Makes a call that has been freed of its protocol.
pub fn call(cloud: &mut Cloud, service: &str, name: &str, request: &Request) -> Result<Value> {
    let action = Service::named(service)?.actions.iter().find(|action| action.name == name);
    let action = action.ok_or_else(|| {
        AwsError::new(400, "InvalidAction", format!("{service}:{name} does not exist, or is not simulated"))
    })?;
    request.fields().only(action.parameters)?;
    cloud.authorize_call(service, name, request)?;
    (action.run)(cloud, request)
}
