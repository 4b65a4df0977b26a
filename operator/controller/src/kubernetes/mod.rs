//! What the management cluster and the workload clusters are both used through.

mod client;
mod decode;
pub(crate) mod lease;
mod objects;
mod page;
mod watch;

pub use self::client::{
    FIELD_MANAGER, causes, describe, guarded, patch_params, post_params, queued, several_at_once, status_code,
};
pub use self::decode::{Decode, Rules};
pub use self::objects::{get, get_metadata_opt, get_opt, list, list_as, patch, patch_status, replace};
pub use self::watch::watch;
