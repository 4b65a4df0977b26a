//! Ids that a test chooses, in order to rebuild what it recorded in another sandbox.

use super::Aws;

impl Aws {
    /// The next role, security group or Auto Scaling group that this stack makes under this logical id gets this id.
    pub fn reserve_physical_id(&self, stack: &str, logical_id: &str, id: &str) {
        self.cloud().reserved_ids.insert((stack.into(), logical_id.into()), id.into());
    }
}
