//! Asking AWS what uses a role.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use drover_core::access::usage::{Survey, User};
use drover_core::access::{Key, Ledger, Plan};

use super::errand::{Answer, Errand};
use crate::aws;
use crate::controller::Settings;
use crate::controller::cluster::Session;

const AFTER_FAILURE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Questions {
    /// Each is used by one pass only.
    pub answers: BTreeMap<Key, Vec<User>>,
    pub error: Option<String>,
    open: Option<Open>,
}

struct Open {
    /// The roles whose grants have not changed since the survey was ordered, which are those it can speak for.
    roles: BTreeSet<Key>,
    is_urgent: bool,
    survey: Errand<Result<Arc<Survey>, aws::Error>>,
}

impl Questions {
    pub fn collect_answers(&mut self) {
        self.answers.clear();
        let Some(Answer { value, is_fresh }) = self.open.as_mut().and_then(|open| open.survey.answer()) else { return };
        let roles = self.open.take().into_iter().flat_map(|open| open.roles);
        self.error = value.as_ref().err().map(|error| error.report().message);
        if let Some(survey) = value.ok().filter(|_| is_fresh) {
            self.answers = roles.map(|role| (role.clone(), survey.users_of(&role))).collect();
        }
    }

    pub fn forget_changed(&mut self, ledger: &Ledger, plan: &Plan) {
        if let Some(open) = &mut self.open {
            open.roles.retain(|role| ledger.grants.get(role) == plan.ledger_after.grants.get(role));
        }
    }

    /// Orders a survey, if the plan has questions and none is on its way.
    pub fn ask(&mut self, plan: &Plan, session: &Session, settings: &Settings) {
        let is_urgent = !plan.questions.is_empty();
        let roles = &plan.questions | &plan.retained;
        self.open.take_if(|open| roles.is_empty() || (!open.is_urgent && (is_urgent || open.roles.is_empty())));
        if roles.is_empty() || self.open.is_some() {
            return;
        }
        let delay = match (is_urgent, &self.error) {
            (true, None) => Duration::ZERO,
            (true, Some(_)) => AFTER_FAILURE.max(settings.first_retry / 4),
            (false, _) => settings.sweep_interval,
        };
        let site = session.site.clone();
        let survey = Errand::start(session.waker.clone(), delay, async move { site.surveyor.survey().await });
        self.open = Some(Open { roles, is_urgent, survey });
    }
}
