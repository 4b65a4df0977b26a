//! Reading what a diagnosis rests on. A read that fails is part of the evidence, and fails no reconcile.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::group::diagnosis::{self, Console, Evidence, Machine, Missing, Read, Subnet, Unread};
use drover_core::group::{Facts, Revision};
use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::core::v1::Node;
use kube::Api;

use crate::aws::{self, Account, InstanceFilter};
use crate::connection::ClusterClient;
use crate::error::ReconcileError;

/// Instances of one group fail alike, so a look costs the same however many there are.
const MAX_MACHINES: usize = 50;
const MAX_QUOTED: usize = 3;

pub async fn read(api: &ClusterClient, facts: &Facts, revision: &Revision) -> Evidence {
    Inquiry { api, facts, revision, missing: Missing::of(facts, revision) }.run().await
}

struct Inquiry<'a> {
    api: &'a ClusterClient,
    facts: &'a Facts,
    revision: &'a Revision,
    missing: Missing<'a>,
}

impl Inquiry<'_> {
    /// Reads only what a check of these missing nodes would use.
    async fn run(self) -> Evidence {
        let (account, cluster) = (&*self.api.account, &self.api.cluster);
        let role = &self.revision.deployed.record.resolved.role;
        let ids: Vec<_> = self.missing.instances().take(MAX_MACHINES).collect();
        let (has_instances, has_silent) = (!ids.is_empty(), self.missing.silent().next().is_some());
        let scaling_group = self.revision.scaling_group.as_ref().map_or("", |live| live.name.as_str());
        let is_launching = self.missing.unlaunched > 0 || !self.missing.unjoined.is_empty();

        let (launches, subnets, machines, policies, endpoint, blocked_by, kubelets) = tokio::join!(
            read_if(is_launching, account.describe_launches(scaling_group)),
            account.describe_subnets(&cluster.vpc_id),
            read_if(has_instances, machines(account, &ids)),
            read_if(has_instances, account.policies_of(role.name())),
            read_if(has_instances, account.describe_cluster(&cluster.name)),
            OptionFuture::from(has_silent.then(|| self.blocked_by())),
            self.kubelets(),
        );
        let subnets: Read<Vec<_>> =
            subnets.map(|all| all.into_iter().map(|it| it.routing).collect()).map_err(Unread::from);
        let endpoint = endpoint.and_then(|described| Ok(described.ok_or_else(Unread::not_yet)?.endpoint));
        let machines = if has_instances { machines } else { Ok(Vec::new()) };

        let known: &[Machine] = machines.as_deref().unwrap_or_default();
        let groups = known.iter().flat_map(|machine| &machine.security_groups);
        let groups: BTreeSet<_> = groups.chain(endpoint.iter().flat_map(|it| &it.security_groups)).collect();
        let groups: Vec<_> = groups.into_iter().map(String::as_str).collect();
        let is_shut_in = is_any_shut_in(known, subnets.as_deref().unwrap_or_default());
        let is_picky = endpoint.as_ref().is_ok_and(diagnosis::Endpoint::picks_by_address);
        let (security_groups, vpc_endpoints, nat_addresses, consoles) = tokio::join!(
            read_if(has_silent && !groups.is_empty(), account.describe_security_groups(&groups)),
            read_if(is_shut_in, account.describe_vpc_endpoints(&cluster.vpc_id)),
            read_if(has_silent && is_picky, account.describe_nat_gateways(&cluster.vpc_id)),
            self.consoles(known),
        );
        Evidence {
            read_at: self.facts.now,
            blocked_by: blocked_by.unwrap_or_else(|| Err(Unread::not_yet())),
            launches,
            policies,
            subnets,
            vpc_endpoints,
            nat_addresses,
            machines,
            endpoint,
            security_groups,
            consoles,
            kubelets,
        }
    }

    async fn blocked_by(&self) -> Read<Option<String>> {
        let record = &self.revision.deployed.record;
        let role = &record.resolved.role;
        let grants = self.api.read_grants(std::slice::from_ref(role)).await.map_err(unread)?;
        Ok(grants.blocked_by(role, record.family().node_type()))
    }

    /// Those of the oldest instances, which have had the most time to fail.
    async fn consoles(&self, machines: &[Machine]) -> BTreeMap<String, Read<Console>> {
        // Only the target's commands are in the spec, so only its consoles can be cleared of their secrets.
        if self.facts.target().is_none_or(|target| target.stack.id != self.revision.stack.id) {
            return BTreeMap::new();
        }
        let mut ids: Vec<_> = self.missing.unjoined.iter().map(|instance| instance.id.clone()).collect();
        ids.sort_by_cached_key(|id| machines.iter().position(|machine| machine.id == *id).unwrap_or(usize::MAX));
        ids.truncate(MAX_QUOTED);
        let read = |id: String| async move {
            let output = self.api.account.get_console_output(&id).await;
            (id, output.map(|output| Console::read(&output, &self.facts.group.spec)).map_err(Unread::from))
        };
        join_all(ids.into_iter().map(read)).await.into_iter().collect()
    }

    /// The cache of Nodes keeps no messages.
    async fn kubelets(&self) -> BTreeMap<String, Read<String>> {
        let api = Api::<Node>::all(self.api.client.clone());
        let names: Vec<_> = self.missing.unready().take(MAX_QUOTED).map(|node| node.name.clone()).collect();
        let mut messages = BTreeMap::new();
        for name in names {
            let node = crate::kubernetes::get(&api, &name).await.map_err(|error| unread(self.api.error(&error)));
            messages.insert(name, node.map(|node| ready_message(node).unwrap_or_default()));
        }
        messages
    }
}

/// Oldest first. An instance that is shutting down has lost its place in the network, and is left out.
async fn machines(account: &Account, ids: &[&str]) -> aws::Result<Vec<Machine>> {
    let mut instances = account.describe_instances(InstanceFilter::Ids(ids)).await?;
    instances.retain(|instance| !instance.machine.security_groups.is_empty());
    instances.sort_by(|a, b| (a.launched, &a.machine.id).cmp(&(b.launched, &b.machine.id)));
    Ok(instances.into_iter().map(|instance| instance.machine).collect())
}

async fn read_if<T>(is_needed: bool, call: impl Future<Output = Result<T, aws::Error>>) -> Read<T> {
    if is_needed { Ok(call.await?) } else { Err(Unread::not_yet()) }
}

fn unread(error: ReconcileError) -> Unread {
    match error {
        ReconcileError::Stale => Unread::not_yet(),
        ReconcileError::Failed(report) => report.into(),
    }
}

fn is_any_shut_in(machines: &[Machine], subnets: &[Subnet]) -> bool {
    let is_shut_in = |machine: &Machine| subnets.iter().any(|it| it.id == machine.subnet_id && !it.lets_out(machine));
    machines.iter().any(is_shut_in)
}

fn ready_message(node: Node) -> Option<String> {
    node.status?.conditions?.into_iter().find(|condition| condition.type_ == "Ready")?.message
}
