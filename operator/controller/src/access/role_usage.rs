//! Asking AWS what uses a role.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use drover_core::access::usage::{RoleUsage, User};
use drover_core::access::{Key, Ledger, Plan};

use super::background::{Answer, BackgroundTask};
use crate::aws;
use crate::connection::ClusterConnection;
use crate::settings::Settings;

const AFTER_FAILURE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct RoleUsageReader {
    /// Each is used by one pass only.
    pub answers: BTreeMap<Key, Vec<User>>,
    pub error: Option<String>,
    request: Option<Request>,
}

struct Request {
    /// The roles whose grants have not changed since it was made, which are those it can speak for.
    roles: BTreeSet<Key>,
    is_urgent: bool,
    task: BackgroundTask<Result<Arc<RoleUsage>, aws::Error>>,
}

impl RoleUsageReader {
    pub fn collect(&mut self) {
        self.answers.clear();
        let Some(Answer { value, is_fresh }) = self.request.as_mut().and_then(|request| request.task.answer()) else {
            return;
        };
        let roles = self.request.take().into_iter().flat_map(|request| request.roles);
        self.error = value.as_ref().err().map(|error| error.report().message);
        if is_fresh && let Ok(role_usage) = value {
            self.answers = roles.map(|role| (role.clone(), role_usage.users_of(&role))).collect();
        }
    }

    pub fn forget_changed(&mut self, ledger: &Ledger, plan: &Plan) {
        if let Some(request) = &mut self.request {
            request.roles.retain(|role| ledger.grants.get(role) == plan.ledger_after.grants.get(role));
        }
    }

    /// Asks AWS, if the plan has questions and no answer is on its way.
    pub fn ask(&mut self, plan: &Plan, connection: &ClusterConnection, settings: &Settings) {
        let is_urgent = !plan.questions.is_empty();
        let roles = &plan.questions | &plan.retained;
        self.request
            .take_if(|request| roles.is_empty() || (!request.is_urgent && (is_urgent || request.roles.is_empty())));
        if roles.is_empty() || self.request.is_some() {
            return;
        }
        let delay = match (is_urgent, &self.error) {
            // Sooner, AWS might still show the group that has just gone, or not yet show one that has just come.
            (true, None) if !plan.releasing.is_disjoint(&plan.questions) => settings.read_lag,
            (true, None) => Duration::ZERO,
            (true, Some(_)) => AFTER_FAILURE.max(settings.first_retry / 4),
            (false, _) => settings.resync_interval,
        };
        let eks = connection.eks.clone();
        let task =
            BackgroundTask::start(
                connection.waker.clone(),
                delay,
                async move { eks.account().role_usage(&eks.name).await },
            );
        self.request = Some(Request { roles, is_urgent, task });
    }
}
