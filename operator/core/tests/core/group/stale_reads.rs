//! Which of AWS's answers are believed at once, and which have to be said twice.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use drover_core::group::{Action, AutoScalingGroup, GroupStacks, Instance, Scaler, StaleReadFilter};
use drover_core::stack::{Stack, Status};
use serde_json::json;

use crate::support::world::World;

const LAG: Duration = Duration::from_secs(5);

type Change = fn(&mut GroupStacks);

/// A filter that has long believed in a group of two nodes.
struct Reader {
    filter: StaleReadFilter,
    truth: GroupStacks,
    now: Instant,
}

impl Reader {
    fn new() -> Self {
        let mut world = World::new(json!({"type": "SelfManaged", "minSize": 0, "desiredCapacity": 2, "maxSize": 4}));
        world.run();
        let truth = GroupStacks { role_stacks: Vec::new(), revisions: world.facts.revisions.clone() };
        let mut reader = Self { filter: StaleReadFilter::new(LAG), truth, now: Instant::now() };
        assert!(!reader.is_told(Duration::ZERO, |_| {}), "the first answer is not proof");
        assert!(reader.is_told(LAG, |_| {}) && reader.is_told(LAG, |_| {}));
        reader
    }

    /// Gives it the truth with this change, after a pause. Returns whether it is then sure.
    fn is_told(&mut self, pause: Duration, change: Change) -> bool {
        let mut answer = self.truth.clone();
        change(&mut answer);
        self.now += pause;
        self.filter.absorb(answer, self.now, self.now);
        self.filter.doubted_until().is_none()
    }

    fn believed(&self) -> Option<AutoScalingGroup> {
        self.filter.stacks()?.revisions.first()?.scaling_group.clone()
    }

    fn terminate(&mut self) {
        let instance_id = group(&mut self.truth).instances[0].id.clone();
        self.filter.expect(&Action::Terminate { instance_ids: vec![instance_id] }, self.now);
    }
}

fn group(stacks: &mut GroupStacks) -> &mut AutoScalingGroup {
    stacks.revisions[0].scaling_group.as_mut().unwrap()
}

fn launch(stacks: &mut GroupStacks) {
    group(stacks).instances.push(Instance { id: "i-new".into(), zone: "a".into(), ..Instance::default() });
}

fn terminated(stacks: &mut GroupStacks) {
    (group(stacks).desired, group(stacks).instances[0].is_leaving) = (1, true);
}

#[test]
fn what_cannot_be_undone_is_believed_at_once() {
    let changes: [Change; 3] = [
        launch,
        |stacks| group(stacks).instances[0].is_leaving = true,
        |stacks| stacks.revisions[0].stack.status = Status("DELETE_IN_PROGRESS".into()),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        assert!(Reader::new().is_told(Duration::ZERO, change), "{index}");
    }
}

#[test]
fn anything_else_is_believed_only_when_it_is_said_again_later_than_a_read_can_lag() {
    let changes: [Change; 6] = [
        |stacks| _ = group(stacks).tags.insert("a".into(), "b".into()),
        |stacks| _ = group(stacks).instances.pop(),
        |stacks| group(stacks).desired = 3,
        |stacks| stacks.revisions[0].scaling_group = None,
        |stacks| stacks.revisions.clear(),
        |stacks| _ = group(stacks).suspended.insert("Launch".into()),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut reader = Reader::new();
        let before = reader.believed();
        assert!(!reader.is_told(LAG, change) && !reader.is_told(LAG / 2, change), "{index}");
        assert_eq!((reader.believed(), reader.filter.reread_at()), (before.clone(), Some(reader.now + LAG / 2)));
        assert!(reader.is_told(LAG / 2, change) && reader.believed() != before, "{index}");

        let mut reader = Reader::new();
        assert!(!reader.is_told(LAG, change) && reader.is_told(LAG, |_| {}), "{index}");
        assert_eq!(reader.believed(), before, "one wrong answer changes nothing");
    }
}

#[test]
fn a_termination_is_believed_only_whole_and_is_not_taken_back() {
    let halves: [Change; 3] =
        [|_| {}, |stacks| group(stacks).desired = 1, |stacks| group(stacks).instances[0].is_leaving = true];
    for (index, half) in halves.into_iter().enumerate() {
        let mut reader = Reader::new();
        reader.terminate();
        assert!(!reader.is_told(Duration::from_secs(2), half), "{index}");
        assert!(reader.is_told(LAG, terminated), "{index}");
        assert!(!reader.is_told(Duration::ZERO, half), "{index}");
        assert_eq!(reader.believed().unwrap().desired, 1);
    }
}

#[test]
fn an_empty_group_is_believed_gone_at_once_only_if_its_stack_is_going_too() {
    fn empty(stacks: &mut GroupStacks) {
        (group(stacks).desired, group(stacks).instances) = (0, Vec::new().into());
    }
    for (status, is_believed) in [("UPDATE_IN_PROGRESS", false), ("DELETE_IN_PROGRESS", true)] {
        let mut reader = Reader::new();
        assert!(!reader.is_told(LAG, empty) && reader.is_told(LAG, empty));
        let stack = &mut reader.truth.revisions[0].stack;
        (stack.status, stack.updated) = (Status(status.into()), Some(jiff::Timestamp::MAX));
        assert_eq!(reader.is_told(LAG, |stacks| stacks.revisions[0].scaling_group = None), is_believed, "{status}");
    }
}

#[test]
fn a_new_stack_is_awaited_rather_than_asked_for_again() {
    let mut reader = Reader::new();
    let create = Action::CreateStack { name: "next".into(), template: String::new(), tags: BTreeMap::new() };
    reader.filter.expect(&create, reader.now);
    assert!(!reader.is_told(Duration::ZERO, |_| {}));
    assert!(reader.is_told(Duration::ZERO, |stacks| {
        let stack = Stack { id: "next".into(), name: "next".into(), ..stacks.revisions[0].stack.clone() };
        stacks.role_stacks.push(stack);
    }));
}

#[test]
fn a_request_that_never_shows_is_given_up_on() {
    let mut reader = Reader::new();
    reader.terminate();
    assert!(!reader.is_told(Duration::ZERO, |_| {}));
    assert!(reader.filter.doubted_until().unwrap() < reader.now + LAG, "its effect is looked for sooner");
    assert!(!reader.is_told(LAG, |_| {}) && reader.is_told(Duration::ZERO, |_| {}));
}

#[test]
fn an_answer_that_may_only_lag_is_no_witness_for_a_wrong_one() {
    let changes: [fn(&mut Reader); 3] = [
        Reader::terminate,
        |reader| {
            reader.terminate();
            assert!(reader.is_told(Duration::ZERO, terminated));
        },
        |reader| reader.filter.unsettle(reader.now),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut reader = Reader::new();
        change(&mut reader);
        assert!(!reader.is_told(LAG / 2, |_| {}) && !reader.is_told(LAG, |_| {}), "{index}");
        assert!(reader.filter.reread_at().is_some_and(|time| time <= reader.now), "{index}: a third is due at once");
        reader.is_told(Duration::ZERO, terminated);
        assert!(reader.is_told(LAG, terminated) && reader.believed().unwrap().desired == 1, "{index}");
    }
}

#[test]
fn after_a_request_without_an_answer_nothing_is_sure_for_a_while() {
    let mut reader = Reader::new();
    reader.filter.unsettle(reader.now);
    assert!(!reader.is_told(LAG / 2, |_| {}) && !reader.is_told(LAG / 2, terminated));
    assert!(reader.is_told(LAG, terminated));
}

#[test]
fn a_size_falls_and_a_stack_goes_only_after_two_answers_with_the_same_instances() {
    let mut reader = Reader::new();
    let scaler = Scaler::ScalingGroup(group(&mut reader.truth).name.clone());
    let resize = |desired| Action::Resize { scaler: scaler.clone(), min: 0, max: 4, desired: Some(desired) };
    let delete = Action::DeleteStack { id: reader.truth.revisions[0].stack.id.clone() };
    let actions = [resize(3), resize(1), delete];
    let held = |reader: &Reader| actions.each_ref().map(|action| reader.filter.holds_until(Some(action)).is_some());
    assert_eq!(held(&reader), [false; 3]);
    reader.is_told(LAG, launch);
    assert_eq!(held(&reader), [false, true, true]);
    reader.is_told(LAG, launch);
    assert_eq!(held(&reader), [false; 3]);
}
