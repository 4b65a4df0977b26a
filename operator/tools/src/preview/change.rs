//! A preview's result. It is also the JSON output, so scripts rely on its fields.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::report::{Report, State};
use drover_crds::{Finding, Progress};
use k8s_openapi::api::core::v1 as k8s;
use serde::Serialize;
use serde_json::Value;

use crate::access::Access;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Preview {
    pub resources: Vec<Change>,
    pub access: Vec<AccessChange>,
}

/// What becomes of one resource.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub kind: &'static str,
    pub namespace: Option<String>,
    pub name: String,
    pub action: Verb,
    /// What the manifest changes in a resource that exists.
    pub fields: Vec<FieldChange>,
    /// Of a NodeGroup that the operator would work on.
    pub nodes: Option<NodeChanges>,
    /// What it would wait for. Past what only delays a roll the preview goes on; past anything else it cannot.
    pub waits: Vec<Remark>,
    /// Why the API server would refuse it, or the operator would stall.
    #[serde(rename = "obstacle")]
    pub blocked_by: Option<Remark>,
    /// Those that its status does not have yet.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Adopt,
    /// In place.
    Update,
    Replace,
    Delete,
    /// The API server would not take the edit.
    Refuse,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    pub field: String,
    /// Null where it is not set.
    pub before: Value,
    pub after: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeChanges {
    /// The group's size.
    pub before: u32,
    pub after: u32,
    pub replaced: u32,
    /// The fields that need new nodes.
    pub replaced_for: BTreeSet<String>,
    pub adopted_stack: Option<String>,
    pub created_stacks: Vec<String>,
    pub updated_stacks: BTreeSet<String>,
    pub deleted_stacks: BTreeSet<String>,
    /// The policies of the nodes' role that their next one lacks.
    pub lost_policies: Vec<String>,
    /// The Nodes that are drained and terminated.
    pub drained: BTreeSet<String>,
    /// The Nodes whose labels or taints change.
    pub relabelled: BTreeSet<String>,
    pub blocking_budgets: Vec<BlockingBudget>,
    /// Those that would hold a drain though no budget does.
    pub holding_pods: Vec<PodRemark>,
    /// Those that no node that stays could take.
    pub stranded_pods: Vec<PodRemark>,
    pub evictions: Vec<Eviction>,
    /// The `NoExecute` taints that each Node gains.
    #[serde(skip)]
    pub(super) tainted: BTreeMap<String, Vec<k8s::Taint>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BlockingBudget {
    /// As `namespace/name`, like the pods.
    pub budget: String,
    pub cause: &'static str,
    pub pods: Vec<String>,
}

/// Pods that leave because of a new `NoExecute` taint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Eviction {
    pub taint: String,
    pub pods: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PodRemark {
    pub pod: String,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    pub reason: &'static str,
    pub message: String,
}

/// A change in what a principal gets when it signs in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AccessChange {
    /// The WorkloadCluster.
    pub cluster: String,
    /// An ARN or an account. A role that Drover has yet to make and name is `the role of stack NAME`.
    pub principal: String,
    pub action: AccessVerb,
    pub before: Option<Access>,
    pub after: Option<Access>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AccessVerb {
    Grant,
    Change,
    Revoke,
}

impl Preview {
    /// Whether anything would change, or would not come to be as the manifests ask.
    pub fn has_changes(&self) -> bool {
        !self.access.is_empty() || self.resources.iter().any(|it| it.action != Verb::None || it.blocked_by.is_some())
    }

    pub fn extend(&mut self, other: Self) {
        self.resources.extend(other.resources);
        self.access.extend(other.access);
    }
}

impl Change {
    pub fn has_news(&self) -> bool {
        self.action != Verb::None || self.blocked_by.is_some() || !self.waits.is_empty() || !self.findings.is_empty()
    }

    /// Takes in the last thing that the operator would say of the resource.
    pub(super) fn ends_with(&mut self, report: &Report) {
        match report.state {
            State::Ready => {}
            State::Reconciling | State::Suspended => self.waits.push(report.into()),
            State::Stalled => _ = self.blocked_by.get_or_insert_with(|| report.into()),
        }
    }

    pub(super) fn finds(&mut self, findings: &[Finding], known: Option<&Progress>) {
        let is_new = |finding: &&Finding| known.is_none_or(|known| !known.findings.contains(finding));
        self.findings = findings.iter().filter(is_new).cloned().collect();
    }
}

impl From<&Report> for Remark {
    fn from(report: &Report) -> Self {
        Self { reason: report.reason.as_str(), message: report.message.clone() }
    }
}
