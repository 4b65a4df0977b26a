//! Asking AWS what uses a role. It happens beside the passes, so that a slow answer never delays a repair.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::access::usage::{Survey, User};
use drover_core::access::{Key, Ledger, Plan};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::aws;
use crate::controller::Settings;
use crate::controller::cluster::Session;

/// An older answer is no ground for dropping a role.
const GOOD_FOR: Duration = Duration::from_secs(10);
const AFTER_FAILURE: Duration = Duration::from_secs(2);

type Answer = (Result<Arc<Survey>, aws::Error>, Instant);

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
    answer: oneshot::Receiver<Answer>,
    _task: AbortOnDropHandle<()>,
}

impl Questions {
    pub fn collect_answers(&mut self) {
        self.answers.clear();
        let Some((outcome, at)) = self.open.as_mut().and_then(|open| open.answer.try_recv().ok()) else { return };
        let roles = self.open.take().into_iter().flat_map(|open| open.roles);
        self.error = outcome.as_ref().err().map(|error| error.report().message);
        if let Ok(survey) = outcome
            && at.elapsed() < GOOD_FOR
        {
            self.answers = roles.map(|role| (role.clone(), survey.users_of(&role))).collect();
        }
    }

    pub fn forget_changed(&mut self, ledger: &Ledger, plan: &Plan) {
        if let Some(open) = &mut self.open {
            open.roles.retain(|role| ledger.grants.get(role) == plan.ledger_after.grants.get(role));
        }
    }

    /// Orders a survey, if the plan has questions and none is on its way.
    pub fn ask(&mut self, plan: &Plan, session: &Arc<Session>, settings: &Settings) {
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
        let (tell, answer) = oneshot::channel();
        let (site, session) = (session.site.clone(), Arc::downgrade(session));
        let task = tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            _ = tell.send((site.surveyor.survey().await, Instant::now()));
            session.upgrade().inspect(|session| session.wake());
        });
        self.open = Some(Open { roles, is_urgent, answer, _task: AbortOnDropHandle::new(task) });
    }
}
