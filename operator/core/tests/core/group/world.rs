//! One group and just enough of AWS and Kubernetes to carry out its decisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::usage::Survey;
use drover_core::access::{self, Data, Inputs, Request, Standing, Verdict};
use drover_core::adopt::{Reads, Sighting};
use drover_core::group::diagnosis::Evidence;
use drover_core::group::drain::Pod;
use drover_core::group::resolve::Lookups;
use drover_core::group::{
    self, Action, Capacity, Decision, Facts, Instance, ManagedGroup, Need, Node, NodeHealth, NodePatch, Revision,
    Scaler, retry,
};
use drover_core::report::Report;
use drover_core::stack::template::{Deployed, ROLE_ARN};
use drover_core::stack::{Cause, Kind, Record, Stack, Status};
use drover_crds::{GroupType, NodeGroup, NodeGroupStatus};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use crate::support::{at, cluster, group_id, iam, lookups, merged, node_group, spec, workload_cluster};

pub const OWN_ROLE: &str = "role/made-by-drover";
/// The one that it makes while the first is still there.
pub const SECOND_ROLE: &str = "role/made-next";

pub struct World {
    pub facts: Facts,
    pub lookups: Lookups,
    pub access: Standing,
    pub survey: Survey,
    pub evidence: Evidence,
    /// By node name.
    pub pods: BTreeMap<String, Vec<Pod>>,
    /// What AWS has published, oldest first.
    pub releases: Vec<&'static str>,
    pub rolling_ahead: Vec<String>,
    /// The stack that `spec.adopt` names, until it is adopted.
    pub candidate: Sighting,
    pub borrowers: Vec<String>,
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
        let lookups = lookups();
        let facts = Facts {
            group: Arc::new(group),
            id: group_id(),
            cluster: Some(Arc::new(cluster())),
            windows: Vec::new(),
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
            evidence: None,
            rolling_ahead: None,
            pods: BTreeMap::new(),
            causes: BTreeMap::new(),
            eksctl: Reads::default(),
        };
        let (access, survey, evidence, pods, rolling_ahead) = Default::default();
        let releases =
            vec!["1.30.9-20260101", "1.31.7-20260101", "1.33.5-20260101", "1.34.1-20260101", "1.35.0-20260101"];
        Self {
            facts,
            lookups,
            access,
            survey,
            evidence,
            pods,
            releases,
            rolling_ahead,
            candidate: Sighting::Missing,
            borrowers: Vec::new(),
            token: String::new(),
            launched: 0,
        }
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

    /// Three old nodes in 1-9, and a roll whose first request for new ones has just been carried out.
    pub fn surging(patch: Value) -> Self {
        let mut world = Self::ready(merged(json!({"minSize": 1, "desiredCapacity": 3, "maxSize": 9}), patch));
        world.edit(json!({"volumeSize": 100}));
        while world.capacities().nth(1).is_none_or(|new| new.desired == 0) {
            world.run_to("resize");
        }
        world
    }

    /// The size that the roll is to end with.
    pub fn target_size(&self) -> u32 {
        self.status().rollout.as_ref().unwrap().target_size
    }

    pub fn node_names(&self) -> Vec<&str> {
        self.facts.nodes.iter().map(|node| node.name.as_str()).collect()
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

    pub fn annotate(&mut self, key: &str, value: Option<&str>) {
        let annotations = self.group().metadata.annotations.get_or_insert_default();
        annotations.remove(key);
        annotations.extend(value.map(|value| (key.into(), value.into())));
    }

    pub fn upgrade_control_plane(&mut self, version: &str) {
        Arc::make_mut(self.facts.cluster.as_mut().unwrap()).version = version.into();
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
        self.capacity_of(0)
    }

    /// Revisions are numbered from the oldest.
    pub fn capacity_of(&mut self, revision: usize) -> &mut Capacity {
        self.facts.revisions[revision].capacity.as_mut().unwrap()
    }

    pub fn capacities(&self) -> impl Iterator<Item = &Capacity> {
        self.facts.revisions.iter().flat_map(|revision| &revision.capacity)
    }

    /// The revision that has this name or id, or this instance.
    pub fn revision(&mut self, key: &str) -> &mut Revision {
        let has_key = |revision: &&mut Revision| {
            [revision.group_name(), &revision.stack.id].contains(&key) || revision.instances().any(|it| it.id == key)
        };
        self.facts.revisions.iter_mut().find(has_key).unwrap()
    }

    fn scaling_group(&mut self, key: &str) -> &mut Capacity {
        self.revision(key).capacity.as_mut().unwrap()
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

    /// Launches what is missing. Each node joins at once.
    pub fn fill(&mut self) {
        let nodes = self.launch();
        self.facts.nodes.extend(nodes.into_iter().map(Arc::new));
    }

    /// Launches what is missing, in two zones by turns. Gives the nodes to be, with the record's labels and taints.
    pub fn launch(&mut self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for Revision { capacity, deployed, .. } in &mut self.facts.revisions {
            let Some(capacity) = capacity.as_mut().filter(|it| !it.suspended.contains("Launch")) else { continue };
            while capacity.active().count() < capacity.desired as usize {
                self.launched += 1;
                let (number, settings) = (self.launched, deployed.record.settings.clone());
                let instance =
                    Instance { id: format!("i-{number}"), zone: (number % 2).to_string(), is_leaving: false };
                let mut labels = group_id().labels();
                labels.extend(settings.labels.into_iter().filter(|(key, _)| !key.contains("kubernetes.io/")));
                nodes.push(Node {
                    name: format!("node-{number}"),
                    instance_id: instance.id.clone(),
                    health: NodeHealth::Ready,
                    labels,
                    taints: serde_json::from_value::<Vec<k8s::Taint>>(json!(settings.taints)).unwrap(),
                    ..Node::default()
                });
                capacity.instances.push(instance);
            }
        }
        nodes
    }

    /// The instance has shut down, and its node goes with it.
    pub fn remove_instance(&mut self, id: &str) {
        for capacity in self.facts.revisions.iter_mut().flat_map(|revision| &mut revision.capacity) {
            capacity.instances.retain(|instance| instance.id != id);
        }
        self.facts.nodes.retain(|node| node.instance_id != id);
    }

    fn published(&self, version: &str, release: Option<&str>) -> Option<String> {
        let mut releases = self.releases.iter().filter(|it| it.starts_with(version));
        releases.rfind(|it| release.is_none_or(|release| release == **it)).map(ToString::to_string)
    }

    fn look_up(&self, facts: &Facts) -> Lookups {
        let choice = facts.image_choice(facts.cluster.as_ref().unwrap()).unwrap();
        let release_version = self.published(&choice.kubernetes_version, choice.release.as_deref());
        let image_id =
            self.lookups.image_id.as_ref().zip(release_version.as_ref()).map(|(id, it)| format!("{id}-{it}"));
        let role = self.lookups.role.as_ref().and_then(|_| facts.group.spec.role_arn()?.parse().ok());
        Lookups { image_id, release_version, role, ..self.lookups.clone() }
    }

    /// The real access reconciler's pass, in which nothing else uses any role.
    pub fn access_pass(&mut self) {
        let requests = [Request::of_group(&self.facts.group, &workload_cluster(json!({})))];
        let Standing { ledger, aws_auth, .. } = &mut self.access;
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
        for revision in &mut facts.revisions {
            revision.available_release =
                self.published(&revision.deployed.record.resolved.image.kubernetes_version, None);
        }
        for _ in 0..6 {
            match group::decide(&facts) {
                Ok(decision) => return decision,
                Err(Need::Lookups) => facts.lookups = Some(self.look_up(&facts)),
                Err(Need::RollSlot) => facts.rolling_ahead = Some(self.rolling_ahead.clone()),
                Err(Need::Access) => facts.access = Some(self.access.clone()),
                Err(Need::Evidence { .. }) => facts.evidence = Some(self.evidence.clone()),
                Err(Need::Candidate { .. }) => facts.eksctl.candidate = Some(self.candidate.clone()),
                Err(Need::Borrowers { stack_id }) => {
                    _ = facts.eksctl.borrowers.insert(stack_id, self.borrowers.clone());
                }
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
        while quiet < 4 {
            assert!(actions.len() < 80, "it never settles: {actions:#?}");
            let action = self.step().action;
            quiet = if action.is_some() { 0 } else { quiet + 1 };
            actions.extend(action.as_ref().map(summary));
            if action == Some(Action::RemoveFinalizer) {
                break;
            }
            self.pass_time();
        }
        actions
    }

    /// Like [`Self::run`], but stops straight after the action that begins with these words.
    pub fn run_to(&mut self, words: &str) {
        for _ in 0..80 {
            if self.step().did().starts_with(words) {
                return;
            }
            self.pass_time();
        }
        panic!("it never came to {words:?}: {:?}", self.decide().report);
    }

    /// An access pass, and what AWS does between two reconciles. The clock stands still: see [`Self::wait`].
    /// Outside a roll an ended instance lingers, so that a test can see what became of its node.
    pub fn pass_time(&mut self) {
        self.access_pass();
        self.fill();
        if self.facts.revisions.len() > 1 {
            let leaving = self.capacities().flat_map(|it| &it.instances).filter(|it| it.is_leaving);
            for id in leaving.map(|it| it.id.clone()).collect::<Vec<_>>() {
                self.remove_instance(&id);
            }
        }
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
        if action.to_string().contains(" stack ") {
            self.token = retry::token_prefix(&self.facts);
        }
        match action {
            Action::CreateStack { name, template, tags } => self.create(name, template, tags),
            Action::UpdateStack { id, template } if id.contains("-role-") => {
                let stack = self.facts.role_stacks.iter_mut().find(|stack| stack.id == *id).unwrap();
                stack.outputs.retain(|name, _| name == ROLE_ARN);
                stack.outputs.extend(policies_output(template));
            }
            Action::UpdateStack { id, template } => {
                let revision = self.revision(id);
                revision.deployed = Arc::new(Deployed::read(template).unwrap());
                revision.stack.status = Status("UPDATE_COMPLETE".into());
            }
            Action::AdoptStack { id, template, tags } => self.adopt_stack(id, template, tags),
            Action::EmptyStack { id, template, tags } => self.empty_stack(id, template, tags),
            Action::DeleteStack { id } | Action::UnprotectAndDeleteStack { id } => {
                let Facts { role_stacks, revisions, nodes, .. } = &mut self.facts;
                role_stacks.retain(|stack| stack.id != *id);
                for revision in revisions.extract_if(.., |revision| revision.stack.id == *id) {
                    nodes.retain(|node| revision.instances().all(|instance| instance.id != node.instance_id));
                }
            }
            &Action::Resize {
                scaler: Scaler::ScalingGroup(ref name) | Scaler::ManagedGroup(ref name),
                min,
                max,
                desired,
            } => {
                let capacity = self.scaling_group(name);
                (capacity.min, capacity.max, capacity.desired) = (min, max, desired.unwrap_or(capacity.desired));
                assert!((min..=max).contains(&capacity.desired), "EKS refuses bounds that exclude the size");
                assert!(capacity.active().count() <= capacity.desired as usize, "AWS would end a node undrained");
            }
            Action::SuspendProcesses { scaling_group, processes } => {
                self.scaling_group(scaling_group).suspended.extend(processes.iter().map(ToString::to_string));
            }
            Action::ResumeProcesses { scaling_group, processes } => {
                self.scaling_group(scaling_group).suspended.retain(|process| !processes.contains(process));
            }
            Action::TagScalingGroup { scaling_group, set, remove } => {
                let tags = &mut self.scaling_group(scaling_group).tags;
                tags.retain(|key, _| !remove.contains(key));
                tags.extend(set.clone());
            }
            Action::Evict(evicted) => self.pods.values_mut().for_each(|pods| pods.retain(|pod| !evicted.contains(pod))),
            Action::Terminate { instance_id } => {
                let capacity = self.scaling_group(instance_id);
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
            let is_taken = self.facts.role_stacks.iter().any(|other| other.outputs[ROLE_ARN] == iam(OWN_ROLE));
            stack.outputs.insert(ROLE_ARN.into(), iam(if is_taken { SECOND_ROLE } else { OWN_ROLE }));
            stack.outputs.extend(policies_output(template));
            return self.facts.role_stacks.push(stack);
        }
        let deployed = Arc::new(Deployed::read(template).unwrap());
        let settings = &deployed.record.settings;
        let managed = (deployed.record.type_ == GroupType::Managed).then(ManagedGroup::default);
        let desired = if managed.is_some() { deployed.record.initial_size() } else { settings.min_size };
        let (min, max) = (settings.min_size, settings.max_size);
        let capacity = Some(Capacity { name: name.into(), min, max, desired, ..Capacity::default() });
        self.facts.revisions.push(Revision { stack, deployed, capacity, managed, available_release: None });
    }
}

fn policies_output(template: &str) -> Option<(String, String)> {
    let template: Value = serde_json::from_str(template).unwrap();
    Some(("Policies".into(), template["Outputs"]["Policies"]["Value"].as_str()?.into()))
}

/// An action as the logs give it, with a stack's kind in place of its name.
fn summary(action: &Action) -> String {
    let text = action.to_string();
    match text.split_once(" stack ") {
        Some((verb, name)) => format!("{verb} {}", if name.contains("-role-") { "role" } else { "revision" }),
        None if text.starts_with("tag ") => "tag".into(),
        None if text == "resume Launch" => "resume launches".into(),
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
