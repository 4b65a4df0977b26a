//! Reading who can sign in to a live cluster.

use std::collections::BTreeMap;

use anyhow::Result;
use drover_controller::connection::ClusterClient;
use drover_controller::workload::config_maps::{AWS_AUTH, LEDGER};
use drover_controller::{ReconcileError, aws};
use drover_core::access::entries::{EntryObservation, Existence};
use drover_core::access::overview::Overview;
use drover_core::access::{Arn, AwsAuth, Data, Key, Ledger, audit};
use futures::{StreamExt, TryStreamExt, stream};

use super::connect::explain_aws;

const CALLS_AT_ONCE: usize = 8;

/// Whom to ask IAM and EKS about.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Everyone who has an access entry.
    Entries,
    /// Those, and everyone in aws-auth.
    Everyone,
    Only(&'a Key),
}

/// What cannot be read is an error if it decides who signs in, and otherwise a warning.
pub async fn read(api: &ClusterClient, scope: Scope<'_>) -> Result<Overview> {
    let cluster = &api.cluster;
    let (aws_auth, ledger) = tokio::join!(api.config_map(AWS_AUTH), api.config_map(LEDGER));
    let aws_auth = match aws_auth {
        Ok(stored) => stored.data,
        Err(error) if cluster.reads_aws_auth() => return Err(error.into()),
        Err(_) => Data::new(),
    };
    let ledger = ledger.and_then(|stored| Ledger::read(&stored.data).map_err(ReconcileError::from));
    let ledger = ledger.unwrap_or_else(|error| {
        eprintln!("warning: who claims each grant is unknown: {error}");
        Ledger::default()
    });
    let aws_auth = AwsAuth::read(&aws_auth);
    Ok(Overview {
        observations: observe_entries(api, &aws_auth, scope).await.map_err(explain_aws)?,
        aws_auth,
        reads_aws_auth: cluster.reads_aws_auth(),
        has_entries: cluster.has_access_entries(),
        ledger,
        account: cluster.account().into(),
    })
}

async fn observe_entries(
    api: &ClusterClient,
    aws_auth: &AwsAuth,
    scope: Scope<'_>,
) -> Result<BTreeMap<Key, EntryObservation>, aws::Error> {
    let (account, cluster) = (&api.account, &api.cluster);
    let mut principals = BTreeMap::<Key, Vec<(String, bool)>>::new();
    if matches!(scope, Scope::Everyone) && cluster.reads_aws_auth() {
        let mapped = audit::principals_in(aws_auth, cluster.account());
        principals.extend(mapped.iter().map(|arn| (arn.key(), vec![(arn.to_string(), false)])));
    }
    let listed =
        if cluster.has_access_entries() { account.list_access_entries(&cluster.name).await? } else { Vec::new() };
    for text in listed {
        let spellings = principals.entry(Key::of_principal(&text)).or_default();
        spellings.retain(|(_, is_listed)| *is_listed);
        spellings.push((text, true));
    }
    principals.retain(|key, _| !matches!(scope, Scope::Only(only) if only != key));

    let observations = principals.into_values().flatten().map(|(text, is_listed)| async move {
        account.inspect_entry(&cluster.name, &text, is_listed).await.map(|observation| (text, observation))
    });
    let mut observations: Vec<_> = stream::iter(observations).buffered(CALLS_AT_ONCE).try_collect().await?;
    let is_own = |text: &str| text.parse::<Arn>().is_ok_and(|arn| arn.account() == account.id());
    if observations.iter().any(|(text, observation)| observation.existence == Existence::Unknown && is_own(text)) {
        eprintln!("warning: without iam:GetRole and iam:GetUser, roles and users that are gone are not noticed");
    }
    // A role that was made again at another path can have two entries, and the one that works counts.
    observations.sort_by_key(|(_, observation)| observation.live_entry(None).is_some());
    Ok(observations.into_iter().map(|(text, observation)| (Key::of_principal(&text), observation)).collect())
}
