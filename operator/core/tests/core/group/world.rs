//! One group and just enough of AWS and Kubernetes to carry out its decisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::usage::Survey;
use drover_core::access::{self, Data, Inputs, Request, Verdict};
use drover_core::group::drain::Pod;
use drover_core::group::resolve::{Architecture, Lookups, Subnet};
use drover_core::group::{
    self, Access, Action, Capacity, Decision, Facts, Instance, ManagedGroup, Need, Node, NodeHealth, NodePatch,
    Revision, retry,
};
use drover_core::report::Report;
use drover_core::stack::template::{Deployed, ROLE_ARN};
use drover_core::stack::{Cause, Kind, Record, Stack, Status};
use drover_crds::{GroupType, NodeGroup, NodeGroupStatus};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use crate::support::{arn, at, cluster, group_id, iam, merged, node_group, spec, workload_cluster};

pub const OWN_ROLE: &str = "role/made-by-drover";

pub struct World {
    pub facts: Facts,
    pub lookups: Lookups,
    pub access: Access,
    pub survey: Survey,
    /// By node name.
    pub pods: BTreeMap<String, Vec<Pod>>,
    /// The last stack operation's.
    token: String,
    launched: usize,
}

pub fn pod(name: &str) -> Pod {
    Pod { namespace: "apps".into(), name: name.into(), ..Pod::default() }
}

impl World {
    /// A new group on the supplied role `nodes`, unless the patch to its spec says otherwise.
    pub fn new(patch: Value) -> Self {
        let fields = merged(json!({"iam": {"instanceRoleARN": iam("role/nodes")}}), patch);
        let group = node_group(json!({"spec": fields}));
        let subnets = ["private-a", "private-b", "private-elsewhere", "public"];
        let lookups = Lookups {
            architecture: Some(Architecture::X86),
            image_id: Some("ami-1".into()),
            release_version: Some("1.34.1-20260101".into()),
            subnets: subnets.map(|name| Subnet { id: format!("subnet-{name}"), is_public: name == "public" }).into(),
            role: Some(arn("role/nodes")),
            profile: None,
        };
        let facts = Facts {
            group: Arc::new(group),
            id: group_id(),
            cluster: Some(Arc::new(cluster())),
            now: at(0),
            first_retry: SignedDuration::from_secs(30),
            is_nudged: false,
            role_stacks: Vec::new(),
            revisions: Vec::new(),
            nodes: Vec::new(),
            verdict: Verdict::default(),
            lookups: None,
            access: None,
            survey: None,
            pods: BTreeMap::new(),
            causes: BTreeMap::new(),
        };
        let (access, survey) = Default::default();
        Self { facts, lookups, access, survey, pods: BTreeMap::new(), token: String::new(), launched: 0 }
    }

    /// Its role is authorised, and the next step creates its revision.
    pub fn authorised(patch: Value) -> Self {
        let mut world = Self::new(patch);
        world.step();
        world.access_pass();
        world
    }

    /// Its nodes are `node-1` on instance `i-1`, and so on.
    pub fn ready(patch: Value) -> Self {
        let mut world = Self::new(patch);
        world.run();
        assert!(world.decide().report.is_ready());
        world
    }

    pub fn group(&mut self) -> &mut NodeGroup {
        Arc::make_mut(&mut self.facts.group)
    }

    pub fn status(&self) -> &NodeGroupStatus {
        self.facts.group.status.as_ref().unwrap()
    }

    pub fn edit(&mut self, patch: Value) {
        let group = self.group();
        group.spec = spec(merged(json!(group.spec), patch));
        group.metadata.generation = group.metadata.generation.map(|generation| generation + 1);
    }

    pub fn delete(&mut self) {
        self.edit(json!({}));
        self.group().metadata.deletion_timestamp = Some(Time(self.facts.now));
    }

    pub fn wait(&mut self, seconds: i64) {
        self.facts.now += SignedDuration::from_secs(seconds);
    }

    pub fn stack_is(&mut self, status: &str) {
        self.facts.revisions[0].stack.status = Status(status.into());
    }

    pub fn record(&self) -> &Record {
        &self.facts.revisions[0].deployed.record
    }

    pub fn capacity(&mut self) -> &mut Capacity {
        self.facts.revisions[0].capacity.as_mut().unwrap()
    }

    pub fn managed(&mut self) -> &mut ManagedGroup {
        self.facts.revisions[0].managed.as_mut().unwrap()
    }

    /// The minimum, the size and the maximum.
    pub fn sizes(&mut self) -> [u32; 3] {
        let capacity = self.capacity();
        [capacity.min, capacity.desired, capacity.max]
    }

    pub fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(self.facts.nodes.iter_mut().find(|node| node.name == name).unwrap())
    }

    pub fn cordoned(&self) -> Vec<&str> {
        self.facts.nodes.iter().filter(|node| node.is_cordoned).map(|node| node.name.as_str()).collect()
    }

    pub fn autoscale(&mut self, size: u32) {
        self.capacity().desired = size;
        self.fill();
    }

    /// Launches what is missing, in two zones by turns. Each node joins at once, with the record's labels and taints.
    pub fn fill(&mut self) {
        while self.capacity().active().count() < self.capacity().desired as usize {
            self.launched += 1;
            let (number, settings) = (self.launched, self.record().settings.clone());
            let instance = Instance { id: format!("i-{number}"), zone: (number % 2).to_string(), is_leaving: false };
            let mut labels = group_id().labels();
            labels.extend(settings.labels.into_iter().filter(|(key, _)| !key.contains("kubernetes.io/")));
            self.facts.nodes.push(Arc::new(Node {
                name: format!("node-{number}"),
                instance_id: instance.id.clone(),
                health: NodeHealth::Ready,
                labels,
                taints: serde_json::from_value::<Vec<k8s::Taint>>(json!(settings.taints)).unwrap(),
                ..Node::default()
            }));
            self.capacity().instances.push(instance);
        }
    }

    /// The real access reconciler's pass, in which nothing else uses any role.
    pub fn access_pass(&mut self) {
        let requests = [Request::of_group(&self.facts.group, &workload_cluster(json!({})))];
        let Access { ledger, aws_auth } = &mut self.access;
        let plan = access::plan(Inputs {
            requests: &requests,
            aws_auth,
            ledger,
            salvage: &Data::new(),
            operator: None,
            protected: &[],
            usage: &ledger.grants.keys().map(|role| (role.clone(), Vec::new())).collect(),
            usage_error: None,
            is_paused: false,
            is_suspended: false,
            cluster_reads_aws_auth: true,
        })
        .unwrap();
        aws_auth.extend(plan.edits);
        *ledger = plan.ledger_after;
        self.facts.verdict = plan.verdicts.into_values().next().unwrap();
    }

    /// Decides, fetching whatever the decision needs, and changes nothing.
    pub fn decide(&self) -> Decision {
        let mut facts = self.facts.clone();
        for _ in 0..5 {
            match group::decide(&facts) {
                Ok(decision) => return decision,
                Err(Need::Lookups) => facts.lookups = Some(self.lookups.clone()),
                Err(Need::Access) => facts.access = Some(self.access.clone()),
                Err(Need::Survey) => facts.survey = Some(Arc::new(self.survey.clone())),
                Err(Need::Pods { nodes }) => {
                    let pods_on = |node: String| (node.clone(), self.pods.get(&node).cloned().unwrap_or_default());
                    facts.pods = nodes.into_iter().map(pods_on).collect();
                }
                Err(Need::Cause { stack_id }) => {
                    let cause = Cause { message: "no capacity".into(), request_token: self.token.clone() };
                    facts.causes.insert(stack_id, cause);
                }
            }
        }
        panic!("the decision keeps asking for facts");
    }

    /// A reconcile whose action has no effect, as when it is throttled or still in flight.
    pub fn step_in_vain(&mut self) -> Decision {
        let decision = self.decide();
        self.store(decision.status.clone(), &decision.report);
        for patch in &decision.node_patches {
            self.patch_node(patch);
        }
        decision
    }

    /// A reconcile whose action CloudFormation refuses outright.
    pub fn step_refused(&mut self, error: &str) -> Report {
        let Decision { mut status, action, .. } = self.decide();
        let report = retry::note_refusal(&mut status, &self.facts, &action.unwrap(), error).unwrap();
        self.store(status, &report);
        report
    }

    /// A reconcile whose action succeeds at once.
    pub fn step(&mut self) -> Decision {
        let decision = self.step_in_vain();
        if let Some(action) = &decision.action {
            self.carry_out(action);
        }
        decision
    }

    /// Reconciles, with access passes and launches in between, until nothing more happens. Gives the actions.
    pub fn run(&mut self) -> Vec<String> {
        let (mut actions, mut quiet) = (Vec::new(), 0);
        while quiet < 3 {
            assert!(actions.len() < 30, "it never settles: {actions:#?}");
            let action = self.step().action;
            quiet = if action.is_some() { 0 } else { quiet + 1 };
            actions.extend(action.as_ref().map(summary));
            if action == Some(Action::RemoveFinalizer) {
                break;
            }
            self.access_pass();
            if self.facts.revisions.iter().any(|revision| revision.capacity.is_some()) {
                self.fill();
            }
        }
        actions
    }

    fn store(&mut self, mut status: NodeGroupStatus, report: &Report) {
        report.write_to(&mut status.progress, self.facts.generation(), self.facts.now);
        self.group().status = Some(status);
    }

    fn patch_node(&mut self, patch: &NodePatch) {
        fn set(map: &mut BTreeMap<String, String>, key: &str, value: Option<&String>) {
            map.remove(key);
            map.extend(value.map(|value| (key.into(), value.clone())));
        }
        let node = self.node(&patch.name);
        patch.labels.iter().for_each(|(key, value)| set(&mut node.labels, key, value.as_ref()));
        patch.annotations.iter().for_each(|(key, value)| set(&mut node.annotations, key, value.as_ref()));
        node.taints = patch.taints.clone().unwrap_or_else(|| node.taints.clone());
        node.is_cordoned = patch.cordon.unwrap_or(node.is_cordoned);
    }

    pub fn carry_out(&mut self, action: &Action) {
        if matches!(action, Action::CreateStack { .. } | Action::UpdateStack { .. } | Action::DeleteStack { .. }) {
            self.token = retry::token_prefix(&self.facts);
        }
        match action {
            Action::CreateStack { name, template, tags } => self.create(name, template, tags),
            Action::UpdateStack { template, .. } => {
                self.facts.revisions[0].deployed = Arc::new(Deployed::read(template).unwrap());
                self.stack_is("UPDATE_COMPLETE");
            }
            Action::DeleteStack { id } => {
                self.facts.role_stacks.retain(|stack| stack.id != *id);
                self.facts.revisions.retain(|revision| revision.stack.id != *id);
                self.facts.nodes.clear();
            }
            &Action::Resize { min, max, desired, .. } => {
                let capacity = self.capacity();
                (capacity.min, capacity.max, capacity.desired) = (min, max, desired.unwrap_or(capacity.desired));
                assert!((min..=max).contains(&capacity.desired), "EKS refuses bounds that exclude the size");
                assert!(capacity.active().count() <= capacity.desired as usize, "AWS would end a node undrained");
            }
            Action::SuspendProcesses { processes, .. } => {
                self.capacity().suspended.extend(processes.iter().map(ToString::to_string));
            }
            Action::Evict(evicted) => self.pods.values_mut().for_each(|pods| pods.retain(|pod| !evicted.contains(pod))),
            Action::Terminate { instance_id } => {
                let capacity = self.capacity();
                assert!(capacity.desired > capacity.min, "AWS refuses to go below the minimum");
                capacity.desired -= 1;
                capacity.instances.iter_mut().find(|instance| instance.id == *instance_id).unwrap().is_leaving = true;
            }
            Action::RemoveFinalizer => {}
        }
    }

    /// The last update, which was carried out in vain, has failed and been rolled back.
    pub fn undo_update(&mut self) {
        self.token = retry::token_prefix(&self.facts);
        self.stack_is("UPDATE_ROLLBACK_COMPLETE");
    }

    fn create(&mut self, name: &str, template: &str, tags: &BTreeMap<String, String>) {
        let mut stack = Stack {
            id: format!("id/{name}"),
            name: name.into(),
            status: Status("CREATE_COMPLETE".into()),
            updated: None,
            tags: tags.clone(),
            outputs: BTreeMap::new(),
        };
        if stack.owner() == Some((group_id(), Kind::Role)) {
            stack.outputs.insert(ROLE_ARN.into(), iam(OWN_ROLE));
            return self.facts.role_stacks.push(stack);
        }
        let deployed = Arc::new(Deployed::read(template).unwrap());
        let settings = &deployed.record.settings;
        let managed = (deployed.record.type_ == GroupType::Managed).then(ManagedGroup::default);
        let desired = settings.desired_capacity.filter(|_| managed.is_some()).unwrap_or(settings.min_size);
        let (min, max) = (settings.min_size, settings.max_size);
        let capacity = Some(Capacity { name: "scaling-group".into(), min, max, desired, ..Capacity::default() });
        self.facts.revisions.push(Revision { stack, deployed, capacity, managed });
    }
}

/// An action as the logs give it, with a stack's kind in place of its name.
fn summary(action: &Action) -> String {
    let text = action.to_string();
    match text.split_once(" stack ") {
        Some((verb, name)) => format!("{verb} {}", if name.contains("-role-") { "role" } else { "revision" }),
        None => text,
    }
}

pub trait Did {
    /// The action's summary, or `nothing`.
    fn did(&self) -> String;
}

impl Did for Decision {
    fn did(&self) -> String {
        self.action.as_ref().map_or("nothing".into(), summary)
    }
}
