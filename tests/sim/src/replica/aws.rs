//! The controllers' port, on the simulated AWS.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use drover_controller::aws::{
    AutoScaling, CallerIdentity, CloudFormation, ClusterDescription, Eks, EntryDescription, Error, ErrorKind,
    Operation, Result, Retagging, Sizes,
};
use drover_controller::lease_guard::LeaseGuard;
use drover_core::access::Key;
use drover_core::access::entries::{AccessEntry, EntryWrite, Policies};
use drover_core::adopt::Live;
use drover_core::authority::Authority;
use drover_core::cluster::Cluster;
use drover_core::group::diagnosis::{Endpoint, Launch};
use drover_core::group::{AutoScalingGroup, Hook, ManagedGroup, Notice};
use drover_core::stack::{Event, Phase, Stack, Status};
use jiff::{SignedDuration, Timestamp};

use super::journal::Journal;
use super::process::{Failure, Process};
use crate::history::{Actor, Mode, Outsider, Service};
use crate::stage::State;
use crate::world::{ACCOUNT, AwsWrite, Cloud, NEW_AUTHORITY, NodeGroup, Write};

pub const RELEASE: &str = "1.34.1-20260101";
const TWO_CERTIFICATES: &str = "Qi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS1BLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQ==";
const ITEMS_IN_A_PAGE: usize = 100;
pub const SUBNETS: [&str; 2] = ["subnet-a", "subnet-b"];

pub struct SimulatedAws {
    pub process: Arc<Process>,
    pub guard: LeaseGuard,
    pub identity: CallerIdentity,
}

impl SimulatedAws {
    pub async fn call<T>(
        &self,
        action: &'static str,
        actor: Option<Actor>,
        read: impl FnOnce(&mut State, &mut Journal) -> T,
    ) -> Result<T> {
        self.charge(action, 1).await;
        let service = if actor == Some(Actor::EntrySyncer) { Service::Access } else { Service::Aws };
        self.process.read(service, actor, read).await.map_err(|failure| error(action, failure))
    }

    async fn charge(&self, action: &'static str, calls: usize) {
        self.process.stage.meter.charge(action, calls).await;
    }

    /// For the pages after a listing's first.
    async fn charge_pages(&self, action: &'static str, items: usize) {
        self.charge(action, items.saturating_sub(1) / ITEMS_IN_A_PAGE).await;
    }

    /// A read, which may lag.
    pub async fn read<T>(
        &self,
        action: &'static str,
        actor: Option<Actor>,
        read: impl FnOnce(&Cloud) -> T,
    ) -> Result<T> {
        self.call(action, actor, |state, _| read(&state.faults.view(state.world.now))).await
    }

    /// It is polled for all the time, so the history does not count it.
    pub async fn notices(&self, action: &'static str, of_spot: bool) -> Result<BTreeMap<String, Notice>> {
        self.charge(action, if of_spot { 1 } else { 3 }).await;
        let read = self.process.pass(Service::Aws, |state, _| state.faults.view(state.world.now).notices.clone());
        let mut notices = read.await.map_err(|failure| error(action, failure))?;
        notices.retain(|_, notice| matches!(notice, Notice::Spot { .. }) == of_spot);
        Ok(notices)
    }

    async fn write(&self, action: &'static str, write: AwsWrite) -> Result<Option<String>> {
        self.charge(action, 1).await;
        self.guard.check().map_err(|doubt| Error::new(action, ErrorKind::Unknown, doubt))?;
        let answer = self.process.write(Write::Aws(write)).await.map_err(|failure| error(action, failure))?;
        let id = answer.map_err(|(_, why)| Error::new(action, ErrorKind::Refused, why))?;
        Ok(id.as_str().map(String::from))
    }

    async fn change(&self, action: &'static str, write: AwsWrite) -> Result<()> {
        self.write(action, write).await.map(drop)
    }

    async fn stacks(&self, actor: Option<Actor>) -> Result<Arc<Cloud>> {
        self.call("cloudformation:DescribeStacks", actor, |state, journal| {
            journal.stacks_read = state.world.now;
            state.faults.view(state.world.now)
        })
        .await
    }

    async fn entry(&self, action: &'static str, principal: &str) -> Result<Option<AccessEntry>> {
        let find = |cloud: &Cloud| cloud.entries.get(&Key::of_principal(principal)).cloned();
        Ok(self.read(action, Some(Actor::EntrySyncer), find).await?.filter(|entry| entry.principal == principal))
    }
}

fn error(action: &'static str, failure: Failure) -> Error {
    match failure {
        Failure::Throttled => Error::new(action, ErrorKind::Throttled, "Rate exceeded"),
        Failure::NoAnswer => Error::new(action, ErrorKind::Unknown, "connection reset"),
    }
}

fn no_such_stack(action: &'static str) -> Error {
    Error::new(action, ErrorKind::Refused, "the stack does not exist")
}

#[async_trait]
impl CloudFormation for SimulatedAws {
    async fn describe_stack(&self, name: &str) -> Result<Option<Stack>> {
        Ok(self.stacks(None).await?.stack(name).map(|it| it.stack.clone()))
    }

    async fn describe_stacks(&self, keep: &(dyn for<'s> Fn(&'s Stack) -> bool + Sync)) -> Result<Vec<Stack>> {
        let is_direct = self.process.journal.lock().task(self.process.stage.clock.now()).group_read.is_some();
        let cloud = self.stacks((!is_direct).then_some(Actor::Poller)).await?;
        self.charge_pages("cloudformation:DescribeStacks", cloud.stacks.len()).await;
        let of_eksctl = cloud.foreign.iter().filter(|it| it.outsider == Outsider::Eksctl).map(|foreign| Stack {
            id: "theirs".into(),
            name: "eksctl-dev-nodegroup-theirs".into(),
            status: Status("CREATE_COMPLETE".into()),
            created: Timestamp::UNIX_EPOCH,
            updated: None,
            tags: [
                ("alpha.eksctl.io/cluster-name".into(), "dev".into()),
                ("alpha.eksctl.io/nodegroup-name".into(), "theirs".into()),
            ]
            .into(),
            outputs: [("InstanceRoleARN".into(), foreign.role.arn().to_string())].into(),
        });
        Ok(cloud.stacks.values().map(|it| it.stack.clone()).chain(of_eksctl).filter(|stack| keep(stack)).collect())
    }

    /// It does not lag.
    async fn get_template(&self, id: &str) -> Result<String> {
        const ACTION: &str = "cloudformation:GetTemplate";
        let template =
            self.call(ACTION, None, |state, _| state.world.cloud.stack(id).map(|it| it.template.to_string()));
        template.await?.or((id == "theirs").then(|| "{}".into())).ok_or_else(|| no_such_stack(ACTION))
    }

    async fn describe_stack_events(&self, id: &str) -> Result<Vec<Event>> {
        const ACTION: &str = "cloudformation:DescribeStackEvents";
        let stack = self.call(ACTION, None, |state, _| state.world.cloud.stack(id).cloned()).await?;
        let stack = stack.ok_or_else(|| no_such_stack(ACTION))?;
        let operation = if stack.phase() == Phase::UpdateUndone { "UPDATE" } else { "CREATE" };
        let failure =
            Event { status: format!("{operation}_FAILED"), reason: "an internal failure".into(), ..Event::default() };
        let beginning = Event {
            resource_type: "AWS::CloudFormation::Stack".into(),
            status: format!("{operation}_IN_PROGRESS"),
            request_token: stack.token,
            ..Event::default()
        };
        Ok(vec![failure, beginning])
    }

    /// Only eksctl's stack is ever asked about.
    async fn describe_stack_resources(&self, _: &str) -> Result<BTreeMap<String, String>> {
        let resources = [("ManagedNodeGroup".into(), "dev/old".into()), ("LaunchTemplate".into(), "lt-old".into())];
        self.read("cloudformation:DescribeStackResources", None, |_| resources.into()).await
    }

    async fn list_imports(&self, _: &str) -> Result<Vec<String>> {
        self.read("cloudformation:ListImports", None, |_| Vec::new()).await
    }

    async fn create_stack(
        &self,
        name: &str,
        template: &str,
        tags: &BTreeMap<String, String>,
        operation: Operation<'_>,
    ) -> Result<Option<String>> {
        let (name, template, tags, token) = (name.into(), template.into(), tags.clone(), operation.token.into());
        self.write("cloudformation:CreateStack", AwsWrite::CreateStack { name, template, tags, token }).await
    }

    async fn update_stack(
        &self,
        id: &str,
        template: &str,
        retagging: Option<Retagging<'_>>,
        operation: Operation<'_>,
    ) -> Result<()> {
        let (id, template, token) = (id.into(), template.into(), operation.token.into());
        let tags = retagging.map(|retagging| retagging.tags.clone());
        self.change("cloudformation:UpdateStack", AwsWrite::UpdateStack { id, template, tags, token }).await
    }

    async fn lift_termination_protection(&self, id: &str) -> Result<()> {
        self.change("cloudformation:UpdateTerminationProtection", AwsWrite::LiftProtection(id.into())).await
    }

    async fn delete_stack(&self, id: &str, _: Operation<'_>) -> Result<()> {
        self.change("cloudformation:DeleteStack", AwsWrite::DeleteStack(id.into())).await
    }
}

#[async_trait]
impl AutoScaling for SimulatedAws {
    async fn describe_scaling_groups(&self, names: Option<&[String]>) -> Result<Vec<AutoScalingGroup>> {
        const ACTION: &str = "autoscaling:DescribeAutoScalingGroups";
        let actor = names.is_none().then_some(Actor::Poller);
        let groups = self.call(ACTION, actor, |State { world, faults, .. }, journal| {
            if names.is_some() {
                journal.scaling_group_read = world.now;
            }
            let (groups, staleness) = faults.scaling_groups(names, world.now);
            if let Some(staleness) = staleness {
                let outline = |it: &AutoScalingGroup| {
                    (it.desired, it.instances.iter().map(|it| it.id.clone()).collect::<Vec<_>>())
                };
                let outlines = || groups.iter().map(outline).collect::<Vec<_>>();
                world.tell(|| format!("a stale answer about {names:?} ({staleness:?}): {:?}", outlines()));
            }
            groups
        });
        let groups = groups.await?;
        self.charge_pages(ACTION, groups.len()).await;
        Ok(groups)
    }

    async fn describe_scaling_group(&self, name: &str) -> Result<Option<(AutoScalingGroup, Live)>> {
        Ok(self.describe_scaling_groups(Some(&[name.into()])).await?.pop().map(|group| (group, Live::default())))
    }

    async fn describe_hooks(&self, group: &str) -> Result<Vec<Hook>> {
        let hooks = |cloud: &Cloud| {
            let hooked = cloud.node_group(group).into_iter().filter(|nodes| nodes.has_hook);
            hooked.map(|_| Hook { name: "drover-drain".into(), is_for_termination: true }).collect()
        };
        self.read("autoscaling:DescribeLifecycleHooks", None, hooks).await
    }

    async fn describe_launches(&self, _: &str) -> Result<Vec<Launch>> {
        self.read("autoscaling:DescribeScalingActivities", None, |_| Vec::new()).await
    }

    async fn resize_scaling_group(&self, group: &str, sizes: Sizes) -> Result<()> {
        self.change("autoscaling:UpdateAutoScalingGroup", AwsWrite::Resize(group.into(), sizes)).await
    }

    async fn suspend_processes(&self, group: &str, processes: &[String]) -> Result<()> {
        self.change("autoscaling:SuspendProcesses", AwsWrite::Suspend(group.into(), processes.into())).await
    }

    async fn resume_processes(&self, group: &str, processes: &[String]) -> Result<()> {
        self.change("autoscaling:ResumeProcesses", AwsWrite::Resume(group.into(), processes.into())).await
    }

    async fn tag_scaling_group(&self, group: &str, tags: &BTreeMap<String, String>) -> Result<()> {
        self.change("autoscaling:CreateOrUpdateTags", AwsWrite::Tag(group.into(), tags.clone())).await
    }

    async fn untag_scaling_group(&self, group: &str, keys: &[String]) -> Result<()> {
        self.change("autoscaling:DeleteTags", AwsWrite::Untag(group.into(), keys.into())).await
    }

    async fn terminate_instance(&self, id: &str, lowers_size: bool) -> Result<()> {
        let write = if lowers_size { AwsWrite::Terminate } else { AwsWrite::Replace };
        self.change("autoscaling:TerminateInstanceInAutoScalingGroup", write(id.into())).await
    }

    async fn put_hook(&self, group: &str) -> Result<()> {
        self.change("autoscaling:PutLifecycleHook", AwsWrite::PutHook(group.into())).await
    }

    async fn delete_hook(&self, group: &str) -> Result<()> {
        self.change("autoscaling:DeleteLifecycleHook", AwsWrite::DeleteHook(group.into())).await
    }

    async fn record_heartbeat(&self, _: &str, id: &str) -> Result<()> {
        self.change("autoscaling:RecordLifecycleActionHeartbeat", AwsWrite::Heartbeat(id.into())).await
    }

    async fn complete_hook(&self, _: &str, hook: &str, id: &str) -> Result<()> {
        self.change("autoscaling:CompleteLifecycleAction", AwsWrite::CompleteHook(hook.into(), id.into())).await
    }
}

#[async_trait]
impl Eks for SimulatedAws {
    async fn describe_cluster(&self, name: &str) -> Result<Option<ClusterDescription>> {
        let mode = self.call("eks:DescribeCluster", None, |state, journal| {
            journal.mode = state.world.access.mode;
            (journal.mode, state.world.cloud.new_authority.is_some())
        });
        let (mode, has_two_authorities) = mode.await?;
        let authentication_mode = match mode {
            Mode::ConfigMap => "CONFIG_MAP",
            Mode::Mixed => "API_AND_CONFIG_MAP",
            Mode::Api => "API",
        };
        let cluster = Cluster {
            name: name.into(),
            arn: format!("arn:aws:eks:eu-west-1:{ACCOUNT}:cluster/{name}"),
            version: "1.34".into(),
            endpoint: "https://dev.eks.example.com".into(),
            certificate_authority: if has_two_authorities { TWO_CERTIFICATES } else { "Q0VSVElGSUNBVEU=" }.into(),
            newest_authority: None,
            service_cidr: "10.100.0.0/16".into(),
            vpc_id: "vpc-1".into(),
            subnet_ids: SUBNETS.map(String::from).into(),
            security_group_id: "sg-cluster".into(),
            authentication_mode: authentication_mode.into(),
        };
        Ok(Some(ClusterDescription {
            status: "ACTIVE".into(),
            role_arn: format!("arn:aws:iam::{ACCOUNT}:role/cluster"),
            endpoint: Endpoint { public_cidrs: vec!["0.0.0.0/0".into()], ..Endpoint::default() },
            cluster: Some(cluster),
        }))
    }

    async fn list_authorities(&self, _: &str) -> Result<Vec<Authority>> {
        let created = self.call("eks:ListCertificateAuthorities", None, |state, _| state.world.cloud.new_authority);
        let (id, is_distributed, is_signing) = (NEW_AUTHORITY.into(), true, false);
        Ok(Vec::from_iter(created.await?.map(|created| Authority {
            id,
            created,
            is_distributed,
            is_signing,
            activates_at: None,
        })))
    }

    async fn describe_activation(&self, _: &str, _: &str) -> Result<Option<Timestamp>> {
        let created = self.call("eks:DescribeCertificateAuthority", None, |state, _| state.world.cloud.new_authority);
        Ok(created.await?.map(|created| created + SignedDuration::from_hours(720)))
    }

    async fn list_managed_groups(&self, cluster: &str) -> Result<Vec<String>> {
        let list = |cloud: &Cloud| {
            let in_cluster = cloud.stacks.values().filter(|it| it.cluster() == cluster).flat_map(|it| &it.nodes);
            managed_groups(cloud, in_cluster).map(|(name, ..)| name).collect()
        };
        self.read("eks:ListNodegroups", Some(Actor::RoleUsage), list).await
    }

    async fn describe_managed_group(&self, _: &str, name: &str) -> Result<Option<(ManagedGroup, Live)>> {
        let find = |cloud: &Cloud| {
            let mut groups = managed_groups(cloud, cloud.node_group(name).into_iter());
            groups.find(|(other, ..)| other == name).map(|(_, group, live)| (group, live))
        };
        self.read("eks:DescribeNodegroup", None, find).await
    }

    async fn list_access_entries(&self, _: &str) -> Result<Vec<String>> {
        let list = |cloud: &Cloud| cloud.entries.values().map(|entry| entry.principal.clone()).collect();
        self.read("eks:ListAccessEntries", Some(Actor::EntrySyncer), list).await
    }

    async fn describe_access_entry(&self, _: &str, principal: &str) -> Result<Option<EntryDescription>> {
        Ok(self.entry("eks:DescribeAccessEntry", principal).await?.map(|AccessEntry { principal, spec, created }| {
            EntryDescription { principal, type_: spec.type_, identity: spec.identity, created }
        }))
    }

    async fn list_access_policies(&self, _: &str, principal: &str) -> Result<Policies> {
        const ACTION: &str = "eks:ListAssociatedAccessPolicies";
        let entry = self.entry(ACTION, principal).await?;
        Ok(entry.ok_or_else(|| Error::new(ACTION, ErrorKind::Refused, "there is no such entry"))?.spec.policies)
    }

    async fn resize_managed_group(&self, _: &str, name: &str, sizes: Sizes) -> Result<()> {
        self.change("eks:UpdateNodegroupConfig", AwsWrite::ResizeManagedGroup(name.into(), sizes)).await
    }

    async fn write_access_entry(&self, _: &str, write: &EntryWrite) -> Result<()> {
        let action = match write {
            EntryWrite::Create { .. } => "eks:CreateAccessEntry",
            EntryWrite::Update { .. } => "eks:UpdateAccessEntry",
            EntryWrite::Associate { .. } => "eks:AssociateAccessPolicy",
            EntryWrite::Disassociate { .. } => "eks:DisassociateAccessPolicy",
            EntryWrite::Delete { .. } => "eks:DeleteAccessEntry",
        };
        self.change(action, AwsWrite::Entry(write.clone())).await
    }
}

/// Those among these, and other people's, each with its name.
fn managed_groups<'a>(
    cloud: &Cloud,
    groups: impl Iterator<Item = &'a NodeGroup>,
) -> impl Iterator<Item = (String, ManagedGroup, Live)> {
    let in_stacks = groups.filter_map(|nodes| {
        let live = Live {
            subnets: SUBNETS.map(String::from).into(),
            role: Some(nodes.role.clone()),
            ami_type: Some("AL2023_x86_64_STANDARD".into()),
            version: Some("1.34".into()),
            release_version: Some(RELEASE.into()),
            labels: nodes.labels.clone(),
            ..Live::default()
        };
        Some((nodes.name.clone(), nodes.managed.clone()?, live))
    });
    let others = cloud.foreign.iter().filter(|it| it.outsider == Outsider::ManagedGroup).map(|foreign| {
        let live = Live { role: Some(foreign.role.arn()), ..Live::default() };
        (format!("theirs-{:?}", foreign.role), ManagedGroup::default(), live)
    });
    in_stacks.chain(others)
}
