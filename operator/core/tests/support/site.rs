//! One cluster's access, driven as the operator drives it: plan, write in order, ask AWS, and plan again.

use std::collections::BTreeMap;

use drover_core::access::entries::{Entries, Existence};
use drover_core::access::usage::User;
use drover_core::access::{
    self, Arn, AwsAuth, Claim, Claimant, ClaimantKind, Data, Deletion, EntryInputs, Identity, Inputs, Intent,
    Interference, Key, Ledger, Plan, Request, Section, SectionName,
};
use drover_core::iam::permission_set::PermissionSets;
use drover_core::report::Report;
use drover_crds::{AccessBackend, GroupType, Tenant};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::eks::{DELAY, Eks};
use super::identities::key;
use super::{ACCOUNT, arn, at, iam, identity_mapping, workload_cluster};

/// The salvage, the ledger, aws-auth, the ledger again, and the access entries.
pub const WRITES: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    ConfigMap,
    Mixed,
    Api,
}

pub const MODES: [Mode; 3] = [Mode::ConfigMap, Mode::Mixed, Mode::Api];

/// Each place that a person's grant can be in.
pub const BACKENDS: [(Mode, AccessBackend); 5] = [
    (Mode::ConfigMap, AccessBackend::Auto),
    (Mode::Mixed, AccessBackend::Auto),
    (Mode::Mixed, AccessBackend::Both),
    (Mode::Mixed, AccessBackend::AccessEntries),
    (Mode::Api, AccessBackend::Auto),
];

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub requests: Vec<Request>,
    pub aws_auth: Data,
    pub deletion: Option<Deletion>,
    pub ledger: Data,
    pub salvage: Data,
    pub operator: Option<Arn>,
    pub protected: Vec<Arn>,
    pub tenants: Vec<Tenant>,
    pub permission_sets: PermissionSets,
    /// What AWS says if it is asked.
    pub in_use: BTreeMap<Key, Vec<User>>,
    pub aws_error: Option<&'static str>,
    pub interference: Option<Interference>,
    pub is_suspended: bool,
    pub mode: Mode,
    pub backend: AccessBackend,
    pub eks: Eks,
    /// What AWS said after the last pass.
    answers: BTreeMap<Key, Vec<User>>,
    principals: BTreeMap<Key, Existence>,
}

pub type Edit = fn(&mut Site);

pub fn nodes_on(role: &str) -> Claim {
    Claim::for_nodes(&arn(role), GroupType::SelfManaged, drover_crds::NodeType::Linux)
}

pub fn managed_nodes_on(role: &str) -> Claim {
    Claim::for_nodes(&arn(role), GroupType::Managed, drover_crds::NodeType::Linux)
}

pub fn maps(resource: &str, identity: Identity) -> Claim {
    Claim::new(&arn(resource), identity)
}

pub fn maps_account(id: &str) -> Claim {
    Claim::for_mapping(&identity_mapping(json!({"spec": {"arn": null, "account": id}})).spec).unwrap()
}

pub fn codes(findings: &[drover_crds::Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.code.as_str()).collect()
}

impl Site {
    pub fn in_mode(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    pub fn in_each_backend() -> [Self; 5] {
        BACKENDS.map(|(mode, backend)| Self { mode, backend, ..Self::default() })
    }

    pub fn group(&mut self, name: &str, claim: Claim) -> &mut Request {
        self.apply(ClaimantKind::NodeGroup, name, Intent::Claims(vec![claim]))
    }

    pub fn mapping(&mut self, name: &str, claim: Claim) -> &mut Request {
        self.apply(ClaimantKind::IdentityMapping, name, Intent::Claims(vec![claim]))
    }

    /// Edits the resource of this name, or makes it as the newest.
    pub fn apply(&mut self, kind: ClaimantKind, name: &str, intent: Intent) -> &mut Request {
        if !self.has(name) {
            let claimant = Claimant { kind, namespace: "platform".into(), name: name.into() };
            let created =
                self.requests.last().map_or(at(0), |last| at(last.created.duration_since(at(0)).as_secs() + 1));
            self.requests.push(Request { uid: format!("uid-{name}"), ..Request::new(claimant, created) });
        }
        let request = self.request(name);
        request.intent = intent;
        request
    }

    /// Applies an IdentityMapping of `role/admin` as the operator would read it, with these patches to it and its cluster.
    pub fn resource(&mut self, name: &str, mut patch: Value, cluster: Value) {
        patch["metadata"]["name"] = name.into();
        let mapping = identity_mapping(patch);
        let mut cluster = workload_cluster(cluster);
        cluster.spec.tenants.clone_from(&self.tenants);
        let read = Request::of_mapping(&mapping, &cluster, None, &self.permission_sets);
        let request = self.apply(ClaimantKind::IdentityMapping, name, Intent::Frozen);
        *request = Request { created: request.created, ..read };
    }

    pub fn has(&self, name: &str) -> bool {
        self.requests.iter().any(|request| request.claimant.name == name)
    }

    pub fn request(&mut self, name: &str) -> &mut Request {
        self.requests.iter_mut().find(|request| request.claimant.name == name).unwrap()
    }

    /// It stays, as a finalizer would keep it, until it is released.
    pub fn delete(&mut self, name: &str) {
        let request = self.request(name);
        if request.claimant.kind == ClaimantKind::IdentityMapping {
            request.last_claim = request.claims().first().cloned().map(Box::new).or(request.last_claim.take());
        }
        request.intent = Intent::Leaving;
    }

    /// `is_watched` is whether the operator sees it go.
    pub fn delete_aws_auth(&mut self, is_watched: bool) {
        let last_data = Some(std::mem::take(&mut self.aws_auth));
        self.deletion =
            Some(Deletion { since: at(self.eks.now), last_data: if is_watched { last_data } else { None } });
    }

    /// Has every access entry that matters read again, as happens once an hour.
    pub fn look_again(&mut self) {
        let mut plan = self.plan().unwrap();
        plan.looks = plan.watched.keys().cloned().collect();
        self.eks.look(&plan);
    }

    pub fn orphan(&mut self, name: &str) {
        self.requests.retain(|request| request.claimant.name != name);
    }

    pub fn used_by(&mut self, role: &str, user: User) {
        self.in_use.entry(key(role)).or_default().push(user);
    }

    pub fn stranger_appends(&mut self, resource: &str, identity: &Identity) {
        let name = if resource.starts_with("user/") { SectionName::Users } else { SectionName::Roles };
        self.edit(name, |section| section.append(&iam(resource), identity));
    }

    /// As EKS does with the last managed group.
    pub fn stranger_strips(&mut self, role: &str) {
        self.remove_first(role, usize::MAX);
    }

    pub fn eksctl_removes_a_copy(&mut self, role: &str) {
        self.remove_first(role, 1);
    }

    fn remove_first(&mut self, role: &str, count: usize) {
        self.edit(SectionName::Roles, |section| {
            let positions: Vec<_> = section.entries_of(&key(role)).map(|(position, _)| position).take(count).collect();
            for position in positions {
                section.remove(position);
            }
        });
    }

    pub fn edit(&mut self, name: SectionName, edit: impl FnOnce(&mut Section)) {
        let mut section = Section::read(name, self.aws_auth.get(name.as_str()).map(String::as_str));
        edit(&mut section);
        self.write(name.as_str(), &section.render().unwrap());
    }

    pub fn write(&mut self, section: &str, text: &str) {
        self.aws_auth.insert(section.into(), text.into());
    }

    /// The identities written for exactly this spelling, in order.
    pub fn entries(&self, resource: &str) -> Vec<Identity> {
        let aws_auth = AwsAuth::read(&self.aws_auth);
        let entries = aws_auth.sections().into_iter().flat_map(|section| section.entries_of(&key(resource)));
        entries.map(|(_, entry)| entry.identity.clone()).collect()
    }

    /// Who the principal is to the authenticator now.
    pub fn access(&self, resource: &str) -> Option<Identity> {
        let by_entry = self.eks.in_effect(resource).filter(|_| self.mode != Mode::ConfigMap).map(|spec| spec.identity);
        by_entry.or_else(|| self.entries(resource).pop().filter(|_| self.mode != Mode::Api))
    }

    /// Every item of every section, in order.
    pub fn items(&self) -> Vec<Value> {
        AwsAuth::read(&self.aws_auth).sections().into_iter().flat_map(Section::values).cloned().collect()
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::read(&self.ledger).unwrap()
    }

    pub fn plan(&self) -> Result<Plan, Report> {
        let inputs = Inputs {
            requests: &self.requests,
            aws_auth: &self.aws_auth,
            deletion: self.deletion.as_ref().filter(|_| self.aws_auth.is_empty()),
            ledger: &self.ledger(),
            salvage: &self.salvage,
            operator: self.operator.as_ref(),
            protected: &self.protected,
            tenants: &self.tenants,
            usage: &self.answers,
            usage_error: self.aws_error,
            principals: &self.principals,
            interference: self.interference,
            is_suspended: self.is_suspended,
            cluster_reads_aws_auth: self.mode != Mode::Api,
        };
        let entries = (self.mode != Mode::ConfigMap).then_some(&self.eks.known);
        let (now, delay) = (at(self.eks.now), SignedDuration::from_secs(DELAY));
        access::plan_with_entries(inputs, EntryInputs { backend: self.backend, entries, account: ACCOUNT, now, delay })
    }

    /// A pass that is killed after this many of its writes.
    pub fn crash_after(&mut self, writes: usize) -> Plan {
        let plan = self.carry_out(writes);
        self.eks.known = Entries::default();
        plan
    }

    fn carry_out(&mut self, writes: usize) -> Plan {
        let plan = self.plan().unwrap();
        for write in 0..writes {
            match write {
                0 => self.salvage = plan.salvage.clone(),
                1 => self.ledger = plan.ledger_before.to_data_over(&self.ledger),
                2 => self.aws_auth.extend(plan.edits.clone()),
                3 => self.ledger = plan.ledger_after.to_data_over(&self.ledger),
                _ => self.eks.send(&plan),
            }
        }
        self.answers.clear();
        self.eks.now += 1;
        plan
    }

    /// A whole pass. The next one has AWS's answers, as they were at the end of this one.
    pub fn pass(&mut self) -> Plan {
        let plan = self.carry_out(WRITES);
        self.eks.look(&plan);
        self.principals.extend(plan.lookups.union(&plan.rechecks).map(|arn| (arn.key(), self.eks.existence(arn))));
        if self.aws_error.is_none() {
            let answer = |role: &Key| (role.clone(), self.in_use.get(role).cloned().unwrap_or_default());
            self.answers = plan.questions.union(&plan.retained).map(answer).collect();
        }
        self.requests.retain(|request| plan.claim_results[&request.claimant].release != Some(Ok(())));
        plan
    }

    /// Passes until several in a row change nothing, and gives the last.
    pub fn settle(&mut self) -> Plan {
        let mut quiet = 0;
        let needed = if self.mode == Mode::ConfigMap { 2 } else { 5 };
        for _ in 0..50 {
            let before = (self.ledger.clone(), self.requests.len());
            let plan = self.pass();
            let is_quiet = plan.edits.is_empty()
                && plan.lookups.is_empty()
                && plan.due.is_none()
                && before == (self.ledger.clone(), self.requests.len());
            quiet = if is_quiet { quiet + 1 } else { 0 };
            if quiet == needed {
                return plan;
            }
        }
        panic!("it never settles: {self:#?}");
    }
}

pub trait Answers {
    fn claim_result(&self, name: &str) -> &access::ClaimResult;

    /// The answer to a resource's only claim.
    fn answer(&self, name: &str) -> Result<(), Report> {
        self.claim_result(name).claims.values().next().unwrap().clone()
    }

    fn refusal(&self, name: &str) -> Report {
        self.answer(name).unwrap_err()
    }
}

impl Answers for Plan {
    fn claim_result(&self, name: &str) -> &access::ClaimResult {
        self.claim_results.iter().find(|(claimant, _)| claimant.name == name).unwrap().1
    }
}
