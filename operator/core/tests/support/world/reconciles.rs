//! What the operator does: it fetches what a decision needs, stores the outcome, and comes round again.

use std::sync::Arc;

use drover_core::access::{self, Data, GrantSnapshot, Inputs, Request};
use drover_core::group::resolve::Lookups;
use drover_core::group::{self, Action, Decision, Facts, Need, retry};
use drover_core::report::Report;
use drover_core::stack::Cause;
use drover_crds::NodeGroupStatus;
use serde_json::json;

use super::World;
use crate::support::workload_cluster;

impl World {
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
        let GrantSnapshot { ledger, aws_auth, .. } = &mut self.access;
        let plan = access::plan(Inputs {
            requests: &requests,
            aws_auth,
            ledger,
            salvage: &Data::new(),
            operator: None,
            protected: &[],
            tenants: &[],
            usage: &ledger.grants.keys().map(|role| (role.clone(), Vec::new())).collect(),
            usage_error: None,
            deletion: None,
            principals: &[].into(),
            interference: None,
            is_suspended: false,
            cluster_reads_aws_auth: true,
        })
        .unwrap();
        aws_auth.extend(plan.edits);
        *ledger = plan.ledger_after;
        self.facts.claim_result = plan.claim_results.into_values().next().unwrap();
    }

    /// Decides, fetching whatever the decision needs, and changes nothing.
    pub fn decide(&self) -> Decision {
        let mut facts = self.facts.clone();
        for revision in &mut facts.revisions {
            revision.available_release =
                self.published(&revision.deployed.record.resolved.image.kubernetes_version, None);
        }
        for _ in 0..60 {
            match group::decide(&facts) {
                Ok(decision) => return decision,
                Err(need) => self.fetch(need, &mut facts),
            }
        }
        panic!("the decision keeps asking for facts");
    }

    pub fn fetch(&self, need: Need, facts: &mut Facts) {
        match need {
            Need::Lookups => facts.lookups = Some(self.look_up(facts)),
            Need::RollSlot => facts.rolling_ahead = Some(self.rolling_ahead.clone()),
            Need::Access => facts.access = Some(self.access.clone()),
            Need::Evidence { .. } => facts.evidence = Some(self.evidence.clone()),
            Need::Candidate { .. } => facts.eksctl.candidate = Some(self.candidate.clone()),
            Need::Borrowers { stack_id } => _ = facts.eksctl.borrowers.insert(stack_id, self.borrowers.clone()),
            Need::RoleRights(role) => _ = facts.role_rights.insert(role.key(), self.role_rights.clone()),
            Need::RoleUsage => facts.role_usage = Some(Arc::new(self.role_usage.clone())),
            Need::Workloads(read) => self.read(read, &mut facts.workloads),
            Need::Cause { stack_id } => {
                let cause = Cause { message: "no capacity".into(), request_token: self.token.clone() };
                facts.causes.insert(stack_id, cause);
            }
        }
    }

    /// A reconcile whose action has no effect, as when it is throttled or still in flight.
    pub fn step_in_vain(&mut self) -> Decision {
        let decision = self.decide();
        if decision.action != Some(Action::Pause) {
            self.store(decision.status.clone(), &decision.report);
        }
        for patch in &decision.node_patches {
            patch.apply_to(self.node(&patch.name));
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
    /// Outside a roll a terminated instance lingers, so that a test can see what became of its node.
    pub fn pass_time(&mut self) {
        self.access_pass();
        self.fill();
        self.run_apps();
        if self.facts.revisions.len() > 1 {
            let leaving = self.scaling_groups().flat_map(|it| &it.instances).filter(|it| it.is_leaving);
            for id in leaving.map(|it| it.id.clone()).collect::<Vec<_>>() {
                self.remove_instance(&id);
            }
        }
    }

    fn store(&mut self, mut status: NodeGroupStatus, report: &Report) {
        report.write_to(&mut status.progress, self.facts.generation(), self.facts.now);
        self.group().status = Some(status);
    }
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
