//! What would change if the cluster stopped reading aws-auth.

use drover_core::access::entries::{EntrySpec, Existence, Policies};
use drover_core::access::overview::Overview;
use drover_core::access::{Arn, Identity, Key, Principal, audit};
use serde::Serialize;

use super::rows::claimants_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    LosesAccess,
    /// Its entry grants something else, and already overrides aws-auth.
    ChangesAccess,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    /// An ARN, or an account.
    pub principal: String,
    pub effect: Effect,
    pub claimed_by: Vec<String>,
    /// What it has now, and the remedy.
    pub message: String,
}

/// Every principal in aws-auth that would not have the same in `API` mode, whoever mapped it.
pub fn preflight(overview: &Overview) -> Vec<Loss> {
    if !overview.reads_aws_auth {
        return Vec::new();
    }
    let mut losses: Vec<_> =
        audit::callers(&overview.aws_auth).iter().filter_map(|key| loss_of(overview, key)).collect();
    losses.extend(audit::accounts(&overview.aws_auth).into_iter().map(|account| Loss {
        effect: Effect::LosesAccess,
        claimed_by: claimants_of(overview, &Key::of(&account)),
        message: "no access entry can admit a whole account; map its roles and users one by one, then remove it".into(),
        principal: account,
    }));
    losses.sort_by_key(|loss| loss.effect);
    losses
}

fn loss_of(overview: &Overview, key: &Key) -> Option<Loss> {
    let written = *overview.aws_auth.answers(key).first()?;
    let (principal, mapped) = (&written.principal, &written.identity);
    let grant = overview.ledger.grants.get(key);
    let is_too_new = grant.and_then(|grant| grant.entry.as_ref()).is_some_and(|record| !record.is_effective());
    let (effect, message) = match overview.live_entry(key) {
        _ if overview.observations.get(key).is_some_and(|observation| observation.existence == Existence::Missing) => {
            return None;
        }
        Some(_) if is_too_new => (
            Effect::LosesAccess,
            "its access entry is not yet in effect; wait for the WorkloadCluster to be Ready".into(),
        ),
        Some(entry) if overview.grants_the_same(entry, mapped) => return None,
        // Drover's entry is as its mapping asks, and what is in aws-auth is someone else's leftover.
        Some(_) if grant.is_some_and(|grant| grant.only_entry && grant.entry.is_some()) => return None,
        Some(entry) => (
            Effect::ChangesAccess,
            format!(
                "aws-auth has it as {mapped}, and its access entry as {}; make them agree, or remove it from aws-auth",
                entry.spec
            ),
        ),
        None => (
            Effect::LosesAccess,
            format!("it is {mapped} only in aws-auth; {}", remedy(overview, principal, mapped, grant.is_some())),
        ),
    };
    Some(Loss { principal: principal.clone(), effect, claimed_by: claimants_of(overview, key), message })
}

fn remedy(overview: &Overview, principal: &str, mapped: &Identity, is_granted: bool) -> String {
    let Ok(arn) = principal.parse::<Arn>() else {
        return "give those who use it a role with an access entry".into();
    };
    if mapped.is_any_node() && !mapped.is_ec2_node() {
        return "EKS makes the entries of Fargate profiles; for other nodes, make one of their type".into();
    }
    let username = if mapped.username.is_empty() { principal } else { &mapped.username };
    let named = Identity { username: username.into(), groups: mapped.groups.clone() };
    match EntrySpec::equivalent_to(&Principal::from(&arn), &named, &Policies::new(), &overview.account) {
        Err(refusal) => refusal.message,
        Ok(_) if mapped.groups.iter().any(|group| group == "drover:operators") => "run `drover bootstrap` again".into(),
        Ok(_) if is_granted => "set the WorkloadCluster's spec.accessBackend to Both".into(),
        Ok(_) => "make an access entry for it, or an IdentityMapping with the cluster's spec.accessBackend Both".into(),
    }
}
