//! The work on a stack: a plan of steps, taken one at a time, and replaced by another when one fails.

use std::task::Poll;
use std::time::Instant;

use jiff::Timestamp;

use super::StackStatus as Status;
use super::resources::{Definition, Resource, ResourceType, Work};
use super::stack::Stack;
use super::step::Step;
use crate::aws::faults::{HoldPoint, Operation};
use crate::aws::{AwsError, Cloud, Result};

/// A step is done, or must be taken again, or has failed for a reason that goes on the stack.
type Progress = Poll<std::result::Result<(), String>>;

const DONE: Progress = Poll::Ready(Ok(()));

impl Stack {
    pub(super) fn begin_create(&mut self) {
        self.begin(
            Status::CreateInProgress,
            Some("User Initiated".into()),
            self.converge_then(&[Step::Enter(Status::CreateComplete)]),
        );
    }

    pub(super) fn begin_update(&mut self) {
        let end =
            [Step::Enter(Status::UpdateCompleteCleanupInProgress), Step::CleanUp, Step::Enter(Status::UpdateComplete)];
        self.begin(Status::UpdateInProgress, Some("User Initiated".into()), self.converge_then(&end));
    }

    pub(super) fn begin_delete(&mut self) {
        self.deleted = Some(Timestamp::now());
        let plan = [Step::Gate(HoldPoint::Running), Step::CleanUp, Step::TearDown, Step::Enter(Status::DeleteComplete)];
        self.begin(Status::DeleteInProgress, Some("User Initiated".into()), plan);
    }

    pub(super) fn begin_create_rollback(&mut self, reason: &str) {
        let reason = format!("{reason} Rollback requested by user.");
        self.begin(Status::RollbackInProgress, Some(reason), [Step::TearDown, Step::Enter(Status::RollbackComplete)]);
    }

    pub(super) fn begin_update_rollback(&mut self, reason: &str) {
        if let Some(previous) = self.previous.take() {
            (self.template, self.tags) = previous;
            // What the update replaced comes back, and its replacement is cleaned up.
            for old in &mut self.retired {
                if let Some(new) = self.resources.iter_mut().find(|new| new.logical_id == old.logical_id) {
                    std::mem::swap(old, new);
                }
            }
        }
        let end = [
            Step::Enter(Status::UpdateRollbackCompleteCleanupInProgress),
            Step::CleanUp,
            Step::Enter(Status::UpdateRollbackComplete),
        ];
        self.begin(Status::UpdateRollbackInProgress, Some(reason.into()), self.converge_then(&end));
    }

    pub(super) fn begin(&mut self, status: Status, reason: Option<String>, plan: impl IntoIterator<Item = Step>) {
        (self.plan, self.hold, self.last_step) = (plan.into_iter().collect(), None, Instant::now());
        self.enter(status, reason);
    }

    pub(super) fn advance(&mut self, cloud: &mut Cloud) {
        while self.last_step.elapsed() >= cloud.timings.stack_step
            && let Some(step) = self.plan.front().cloned()
        {
            match self.take(step, cloud) {
                Poll::Pending => return,
                Poll::Ready(Ok(())) => drop(self.plan.pop_front()),
                Poll::Ready(Err(reason)) => self.fail(reason),
            }
        }
    }

    fn converge_then(&self, end: &[Step]) -> Vec<Step> {
        let steps = self.template.order.iter().flat_map(|(id, kind)| {
            let gate = kind.launches_instances().then_some(Step::Gate(HoldPoint::BeforeLaunch));
            gate.into_iter().chain([Step::Converge(id.clone(), *kind), Step::Stabilise(id.clone())])
        });
        steps.chain([Step::Gate(HoldPoint::Running), Step::Conclude]).chain(end.iter().cloned()).collect()
    }

    fn fail(&mut self, reason: String) {
        match (self.status, self.order.rolls_back) {
            (Status::CreateInProgress, true) => self.begin_create_rollback(&reason),
            (Status::CreateInProgress, false) => self.begin(Status::CreateFailed, Some(reason), []),
            (Status::UpdateInProgress, true) => self.begin_update_rollback(&reason),
            (Status::UpdateInProgress, false) => self.begin(Status::UpdateFailed, Some(reason), []),
            (Status::RollbackInProgress, _) => self.begin(Status::RollbackFailed, Some(reason), []),
            (Status::UpdateRollbackInProgress, _) => self.begin(Status::UpdateRollbackFailed, Some(reason), []),
            _ => self.begin(Status::DeleteFailed, Some(reason), []),
        }
    }

    fn take(&mut self, step: Step, cloud: &mut Cloud) -> Progress {
        match step {
            Step::Converge(id, kind) => self.converge(cloud, &id, kind),
            Step::Stabilise(id) => self.stabilise(cloud, &id),
            Step::Conclude => Poll::Ready(self.conclude().map_err(|error| error.message)),
            Step::CleanUp => self.delete_last(cloud, |stack| &mut stack.retired),
            Step::TearDown => self.delete_last(cloud, |stack| &mut stack.resources),
            Step::Gate(point) => {
                let hold = self
                    .hold
                    .take()
                    .or_else(|| cloud.faults.hold_stack(&self.name, &self.tags, self.operation(), point));
                self.hold = hold.filter(|hold| !hold.is_cleared());
                if self.hold.is_some() { Poll::Pending } else { DONE }
            }
            Step::Enter(status) => {
                self.enter(status, None);
                self.last_step = Instant::now();
                DONE
            }
        }
    }

    fn operation(&self) -> Operation {
        match self.status {
            Status::CreateInProgress => Operation::Create,
            Status::UpdateInProgress => Operation::Update,
            Status::UpdateRollbackInProgress => Operation::Rollback,
            _ => Operation::Delete,
        }
    }

    fn converge(&mut self, cloud: &mut Cloud, id: &str, kind: &'static dyn ResourceType) -> Progress {
        let definition = match self.define(id) {
            Ok(definition) => definition,
            Err(error) => return Poll::Ready(Err(error.message)),
        };
        let position = self.resources.iter().position(|resource| resource.logical_id == id);
        let old = position.map(|position| self.resources.remove(position)).filter(|old| old.physical.is_some());
        let is_replaced = |old: &Resource| {
            let differs = |name: &&str| old.definition.properties[name] != definition.properties[name];
            old.kind.name() != kind.name() || old.status == "CREATE_FAILED" || kind.create_only().iter().any(differs)
        };
        let mut resource = match old {
            Some(old) if !is_replaced(&old) => old,
            old => {
                self.retired.extend(old);
                let (logical_id, definition) = (id.to_owned(), Definition::default());
                Resource {
                    logical_id,
                    kind,
                    physical: None,
                    definition,
                    status: "",
                    reason: None,
                    time: Timestamp::now(),
                }
            }
        };
        let progress = if !resource.status.ends_with("_COMPLETE") || definition.differs_from(&resource.definition) {
            self.last_step = Instant::now();
            let is_update = resource.physical.is_some() || self.retired.iter().any(|old| old.logical_id == id);
            self.report(&mut resource, if is_update { "UPDATE_IN_PROGRESS" } else { "CREATE_IN_PROGRESS" }, None);
            let outcome = self.apply(cloud, &mut resource, definition);
            self.judge(&mut resource, outcome)
        } else {
            resource.definition = definition;
            DONE
        };
        self.resources.insert(position.unwrap_or(self.resources.len()), resource);
        progress
    }

    fn apply(&self, cloud: &mut Cloud, resource: &mut Resource, definition: Definition) -> Result<()> {
        self.strike(cloud, resource.kind)?;
        let mut work = Work::new(cloud, self.view(), &resource.logical_id, &definition);
        match &mut resource.physical {
            Some(physical) => resource.kind.update(&mut work, physical, &resource.definition)?,
            None => resource.physical = Some(resource.kind.create(&mut work)?),
        }
        resource.definition = definition;
        Ok(())
    }

    fn stabilise(&mut self, cloud: &mut Cloud, id: &str) -> Progress {
        let is_it = |resource: &Resource| resource.logical_id == id && resource.status.ends_with("_IN_PROGRESS");
        let Some(position) = self.resources.iter().position(is_it) else { return DONE };
        let mut resource = self.resources.remove(position);
        let work = Work::new(cloud, self.view(), id, &resource.definition);
        let progress = match resource.physical.as_ref().map_or(Ok(true), |it| resource.kind.is_stable(&work, it)) {
            Ok(false) => Poll::Pending,
            Ok(true) => {
                let status =
                    if resource.status == "CREATE_IN_PROGRESS" { "CREATE_COMPLETE" } else { "UPDATE_COMPLETE" };
                self.report(&mut resource, status, None);
                DONE
            }
            Err(error) => self.judge(&mut resource, Err(error)),
        };
        self.resources.insert(position, resource);
        progress
    }

    fn conclude(&mut self) -> Result<()> {
        self.publish_outputs()?;
        let place = |resource: &Resource| self.template.order.iter().position(|(id, _)| *id == resource.logical_id);
        self.retired.extend(self.resources.extract_if(.., |resource| place(resource).is_none()));
        self.resources.sort_by_key(place);
        self.previous = None;
        Ok(())
    }

    fn delete_last(&mut self, cloud: &mut Cloud, list: fn(&mut Self) -> &mut Vec<Resource>) -> Progress {
        let Some(mut resource) = list(self).pop() else { return DONE };
        if resource.definition.is_retained {
            self.report(&mut resource, "DELETE_SKIPPED", None);
            return Poll::Pending;
        }
        let is_new = resource.status != "DELETE_IN_PROGRESS";
        if is_new {
            self.last_step = Instant::now();
            self.report(&mut resource, "DELETE_IN_PROGRESS", None);
        }
        let is_gone = resource.physical.as_ref().map_or(Ok(true), |physical| {
            if is_new {
                self.strike(cloud, resource.kind)?;
                resource
                    .kind
                    .delete(&mut Work::new(cloud, self.view(), &resource.logical_id, &resource.definition), physical)?;
            }
            resource.kind.is_gone(&Work::new(cloud, self.view(), &resource.logical_id, &resource.definition), physical)
        });
        match is_gone {
            Ok(true) => self.report(&mut resource, "DELETE_COMPLETE", None),
            Ok(false) => list(self).push(resource),
            Err(error) => {
                let failure = self.judge(&mut resource, Err(error));
                // A cleanup that fails orphans the resource, and goes on.
                if matches!(self.status, Status::DeleteInProgress | Status::RollbackInProgress) {
                    list(self).push(resource);
                    return failure;
                }
            }
        }
        Poll::Pending
    }

    fn strike(&self, cloud: &Cloud, kind: &dyn ResourceType) -> Result<()> {
        let reason = cloud.faults.strike_resource(&self.name, &self.tags, self.operation(), kind.name());
        reason.map_or(Ok(()), |reason| Err(AwsError::new(400, "GeneralServiceException", reason)))
    }

    /// Puts the cause of a failure on the resource. The stack learns only the resource's name.
    fn judge(&mut self, resource: &mut Resource, outcome: Result<()>) -> Progress {
        let Err(error) = outcome else { return DONE };
        let (status, verb) = match resource.status {
            "CREATE_IN_PROGRESS" => ("CREATE_FAILED", "create"),
            "UPDATE_IN_PROGRESS" => ("UPDATE_FAILED", "update"),
            _ => ("DELETE_FAILED", "delete"),
        };
        let reason =
            format!("Resource handler returned message: \"{}\" (HandlerErrorCode: {})", error.message, error.code);
        self.report(resource, status, Some(reason));
        Poll::Ready(Err(format!("The following resource(s) failed to {verb}: [{}].", resource.logical_id)))
    }
}
