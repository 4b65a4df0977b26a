//! Faults that a test injects into AWS calls, into the work on stacks and into the world.

mod breakage;
mod stack;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub use self::breakage::Breakage;
pub(crate) use self::stack::HoldPoint;
use self::stack::StackEffect;
pub use self::stack::{Operation, StackFault};
use crate::aws::Tags;

/// A fault in AWS calls. It applies to every call until it is narrowed, and lasts until it is cleared or used up.
#[derive(Clone, Debug)]
pub struct Fault {
    effect: Effect,
    service: Option<String>,
    action: Option<String>,
    containing: Option<String>,
    times: Option<usize>,
    share: f64,
    dice: fastrand::Rng,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Throttle,
    Deny,
    Fail,
    Delay(Duration),
    Hold,
    HoldReply,
    LoseReply,
}

impl Fault {
    fn new(effect: Effect) -> Self {
        let dice = fastrand::Rng::with_seed(0);
        Self { effect, service: None, action: None, containing: None, times: None, share: 1.0, dice }
    }

    /// Refuses the call with the service's own throttling error.
    pub fn throttle() -> Self {
        Self::new(Effect::Throttle)
    }

    /// Refuses the call as IAM would.
    pub fn deny() -> Self {
        Self::new(Effect::Deny)
    }

    /// Answers 500, and the call has no effect.
    pub fn fail() -> Self {
        Self::new(Effect::Fail)
    }

    /// Makes the call wait. It then takes effect, even if the caller has gone.
    pub fn delay(delay: Duration) -> Self {
        Self::new(Effect::Delay(delay))
    }

    /// Makes the call wait until the fault is cleared. It then takes effect, even if the caller has gone.
    pub fn hold() -> Self {
        Self::new(Effect::Hold)
    }

    /// Lets the call take effect, and keeps back its reply, stale by then, until the fault is cleared.
    pub fn hold_reply() -> Self {
        Self::new(Effect::HoldReply)
    }

    /// Lets the call take effect, and answers 500.
    pub fn lose_reply() -> Self {
        Self::new(Effect::LoseReply)
    }

    /// Only calls to `autoscaling`, `cloudformation`, `ec2`, `eks`, `iam`, `ssm` or `sts`.
    pub fn service(self, service: &str) -> Self {
        Self { service: Some(service.into()), ..self }
    }

    /// Only this action, such as `CreateStack`.
    pub fn action(self, action: &str) -> Self {
        Self { action: Some(action.into()), ..self }
    }

    /// Only calls with this text in their [parameters](crate::Call::parameters).
    pub fn containing(self, text: &str) -> Self {
        Self { containing: Some(text.into()), ..self }
    }

    /// Only the first `times` calls that match.
    pub fn times(self, times: usize) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Only this share, from 0 to 1, of the calls that match. The draw is the same in every run.
    pub fn share(self, share: f64) -> Self {
        Self { share, ..self }
    }

    /// Another draw for [`share`](Self::share).
    pub fn seed(self, seed: u64) -> Self {
        Self { dice: fastrand::Rng::with_seed(seed), ..self }
    }

    fn strikes(&mut self, service: &str, action: &str, parameters: &str) -> bool {
        self.service.as_ref().is_none_or(|wanted| wanted == service)
            && self.action.as_ref().is_none_or(|wanted| wanted == action)
            && self.containing.as_ref().is_none_or(|text| parameters.contains(text))
            && self.dice.f64() < self.share
    }
}

/// Either kind of fault, for [`Sandbox::inject`](crate::Sandbox::inject).
#[derive(Clone, Debug)]
pub enum AnyFault {
    Call(Fault),
    Stack(StackFault),
}

impl From<Fault> for AnyFault {
    fn from(fault: Fault) -> Self {
        Self::Call(fault)
    }
}

impl From<StackFault> for AnyFault {
    fn from(fault: StackFault) -> Self {
        Self::Stack(fault)
    }
}

/// An injected fault. Dropping the handle leaves the fault in force.
#[derive(Clone, Debug, Default)]
pub struct FaultHandle {
    hits: Arc<AtomicUsize>,
    cleared: CancellationToken,
}

impl FaultHandle {
    /// Ends the fault, and releases whatever it holds.
    pub fn clear(&self) {
        self.cleared.cancel();
    }

    /// How often the fault has struck.
    pub fn hits(&self) -> usize {
        self.hits.load(Ordering::SeqCst)
    }

    pub(crate) fn is_cleared(&self) -> bool {
        self.cleared.is_cancelled()
    }

    pub(crate) async fn cleared(&self) {
        self.cleared.cancelled().await;
    }

    fn is_armed(&self, times: Option<usize>) -> bool {
        !self.is_cleared() && times.is_none_or(|times| self.hits() < times)
    }

    fn hit(&self) -> Self {
        self.hits.fetch_add(1, Ordering::SeqCst);
        self.clone()
    }
}

/// The injected faults. Of several that match, the oldest strikes.
#[derive(Default)]
pub(crate) struct Faults {
    calls: Vec<(Fault, FaultHandle)>,
    stacks: Vec<(StackFault, FaultHandle)>,
    breakages: Vec<(Breakage, FaultHandle)>,
}

impl Faults {
    pub fn inject(&mut self, fault: AnyFault) -> FaultHandle {
        let handle = FaultHandle::default();
        match fault {
            AnyFault::Call(fault) => self.calls.push((fault, handle.clone())),
            AnyFault::Stack(fault) => self.stacks.push((fault, handle.clone())),
        }
        handle
    }

    pub fn cause(&mut self, breakage: Breakage) -> FaultHandle {
        let handle = FaultHandle::default();
        self.breakages.push((breakage, handle.clone()));
        handle
    }

    /// The effect of the oldest breakage that has one.
    pub fn strike_world<T>(&self, effect: impl Fn(&Breakage) -> Option<T>) -> Option<T> {
        let mut lasting = self.breakages.iter().filter(|(_, handle)| !handle.is_cleared());
        lasting.find_map(|(breakage, handle)| effect(breakage).inspect(|_| drop(handle.hit())))
    }

    pub fn is_broken(&self, breakage: &Breakage) -> bool {
        self.strike_world(|other| (other == breakage).then_some(())).is_some()
    }

    pub fn strike_call(&mut self, service: &str, action: &str, parameters: &str) -> Option<(Effect, FaultHandle)> {
        self.calls.iter_mut().find_map(|(fault, handle)| {
            (handle.is_armed(fault.times) && fault.strikes(service, action, parameters))
                .then(|| (fault.effect, handle.hit()))
        })
    }

    /// The reason for which this operation on a resource must fail.
    pub fn strike_resource(&self, stack: &str, tags: &Tags, operation: Operation, kind: &str) -> Option<String> {
        self.covering(stack, tags, operation).find_map(|(fault, handle)| match &fault.effect {
            StackEffect::Fail { resource_type, reason } if resource_type == kind => {
                handle.hit();
                Some(reason.clone())
            }
            _ => None,
        })
    }

    pub fn hold_stack(&self, stack: &str, tags: &Tags, operation: Operation, at: HoldPoint) -> Option<FaultHandle> {
        self.covering(stack, tags, operation)
            .find(|(fault, _)| matches!(fault.effect, StackEffect::Hold(point) if point == at))
            .map(|(_, handle)| handle.hit())
    }

    fn covering(
        &self,
        stack: &str,
        tags: &Tags,
        operation: Operation,
    ) -> impl Iterator<Item = &(StackFault, FaultHandle)> {
        self.stacks
            .iter()
            .filter(move |(fault, handle)| handle.is_armed(fault.times) && fault.covers(stack, tags, operation))
    }
}
