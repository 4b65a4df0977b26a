//! What the nodes lose by moving to another role.

use drover_core::access::Arn;
use drover_core::group::Need;
use drover_core::group::diagnosis::Policies;
use drover_core::stack::template::policies;

use super::{GroupDryRun, Lack};

impl GroupDryRun {
    /// The policies that the nodes' role has and their next one lacks: managed ones by ARN, and inline ones by name.
    pub fn lost_policies(&self) -> Result<Vec<String>, Lack> {
        let (Some(old), Some(new), Some(cluster)) = (self.before.base(), self.facts.target(), &self.facts.cluster)
        else {
            return Ok(Vec::new());
        };
        let [old, new] = [old, new].map(|revision| &revision.deployed.record.resolved.role);
        if old.key() == new.key() {
            return Ok(Vec::new());
        }
        let (spec, had) = (&self.facts.group.spec, self.policies_of(old)?);
        let gets = if spec.supplies_role() { self.policies_of(new)?.clone() } else { policies(cluster, spec) };
        let managed = had.managed.iter().filter(|arn| !gets.managed.contains(arn)).cloned();
        let inline = had.inline.iter().filter(|name| !gets.inline.contains(name));
        Ok(managed.chain(inline.map(|name| format!("{name} (inline)"))).collect())
    }

    fn policies_of(&self, role: &Arn) -> Result<&Policies, Lack> {
        let rights =
            self.facts.role_rights.get(&role.key()).ok_or_else(|| Lack::Fact(Need::RoleRights(role.clone())))?;
        Ok(&rights.policies)
    }
}
