//! An adopted eksctl stack's share of its role's grant, which goes when the stack has gone.

use super::Merge;
use crate::access::entries::EntryRecord;
use crate::access::ledger::Phase;
use crate::access::node_grant::{NodeGrant, Outcome};
use crate::access::usage::User;
use crate::access::{Grant, Intent, Key};

impl Merge<'_> {
    /// Does for each stack that its group has let go of what `eksctl delete nodegroup` would have done.
    pub fn settle_adopted_stacks(&mut self, key: &Key, outcome: &mut Outcome) {
        let is_steady = outcome.before_write.phase == Phase::Granted;
        let Some(grant) = outcome.after_write.as_mut().filter(|_| is_steady) else { return };
        let stacks = self.given_up(grant);
        if stacks.is_empty() {
            return;
        }
        let Some(users) = self.inputs.usage.get(key) else {
            self.plan.questions.insert(key.clone());
            return;
        };
        for stack in stacks {
            grant.adopted.remove(&stack);
            // One that is still there is eksctl's again.
            if users.iter().any(|user| user.is_stack(&stack)) {
                continue;
            }
            let to_keep = copies_to_keep(grant, users);
            NodeGrant::resume(&mut self.aws_auth.roles, grant.clone()).remove_anothers_copy(to_keep);
            if let Some(record) = &mut grant.entry {
                record.was_there = false;
                // The stack may have taken the entry along.
                self.plan.looks.insert(key.clone());
            }
        }
    }

    fn given_up(&self, grant: &Grant) -> Vec<String> {
        let requests = || grant.claimants.iter().map(|claimant| self.requests.get(claimant));
        let have_all_said = requests().all(|request| request.is_some_and(|request| request.intent != Intent::Frozen));
        let is_claimed = |stack: &String| {
            let mut claims = requests().flatten().flat_map(|request| request.claims());
            claims.any(|claim| claim.adopted_stack.as_ref() == Some(stack))
        };
        let may_change = have_all_said && !self.inputs.is_suspended;
        grant.adopted.iter().filter(|stack| may_change && !is_claimed(stack)).cloned().collect()
    }
}

/// Drover's own and each sibling's. Counting from who is left makes the removal safe to repeat after a crash.
fn copies_to_keep(grant: &Grant, users: &[User]) -> usize {
    let stacks = users.iter().filter(|user| matches!(user, User::EksctlStack(_))).count();
    let siblings = stacks.max(users.iter().any(User::has_own_copy).into());
    let is_served_by_entry = users.is_empty() || grant.entry.as_ref().is_some_and(EntryRecord::is_effective);
    siblings + grant.adopted.len() + usize::from(!(grant.only_entry && is_served_by_entry))
}
