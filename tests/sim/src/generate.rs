//! A history from a seed. Races need several steps to meet at one place, so most histories keep to a theme, and faults
//! are aimed at writes.

use std::collections::BTreeMap;

use drover_crds::{AccessBackend, NodeType};
use fastrand::Rng;

use crate::history::{
    ADOPTER, Actor, Cast, Fate, Flaw, GROUPS, GroupSpec, History, MAPPINGS, MappingSpec, Mode, Name, Outsider, Rights,
    Scene, Service, Staleness, Step, Storm, Tampering, Trouble, Until, Who,
};

/// The longest that a call is in flight, in seconds: the operator's own timeout.
const LATEST: u8 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Theme {
    /// One group's sizes and rolls.
    Group,
    /// One node role, and all who share it.
    Role,
    /// One person.
    Person,
    Anything,
}

pub fn history(seed: u64) -> History {
    let (dice, theme) = (Rng::with_seed(seed), Theme::Anything);
    let mut author = Author { dice, theme, steps: Vec::new(), applied: BTreeMap::new(), outsiders: Vec::new() };
    if seed % 5 == 4 {
        return author.troubled_nodes();
    }
    author.theme = author.pick(&[Theme::Group, Theme::Group, Theme::Role, Theme::Role, Theme::Person, Theme::Anything]);
    let cast = match author.theme {
        Theme::Group => author.pick(&[
            Cast::OneGroup,
            Cast::Autoscaled,
            Cast::OwnRole,
            Cast::Nobody,
            Cast::Serving,
            Cast::Serving,
            Cast::Zonal,
            Cast::Adoptable,
        ]),
        Theme::Role => author.pick(&[
            Cast::Nobody,
            Cast::Karpenter,
            Cast::Karpenter,
            Cast::Premapped,
            Cast::BothTypes,
            Cast::BesideEksctl,
        ]),
        Theme::Person => author.pick(&[Cast::Nobody, Cast::People, Cast::People, Cast::Administrators]),
        Theme::Anything => author.pick(&Cast::ALL),
    };
    let scene = Scene { mode: author.pick(&[Mode::ConfigMap, Mode::ConfigMap, Mode::Mixed, Mode::Api]), cast };
    for step in cast.opening() {
        author.remember(step);
    }
    if author.theme == Theme::Group && author.dice.bool() {
        author.write(Author::stale_answers);
    }
    if author.dice.u8(..8) == 0 {
        author.steps.push(Step::SecondReplica);
    }
    if cast == Cast::Adoptable {
        author.write(|_| Step::Group(ADOPTER, GroupSpec::ADOPTING));
        author.write(Author::run);
    }
    if author.theme == Theme::Group && author.dice.u8(..3) == 0 {
        author.troubled_roll();
    } else if author.dice.u8(..6) == 0 {
        author.change_of_mind();
    } else {
        for episode in 0..author.dice.u8(2..=4) {
            author.episode(episode == 0);
        }
    }
    author.write(|author| Step::Run(Until::Rest, author.dice.u16(..)));
    History { scene, steps: author.steps }
}

struct Author {
    dice: Rng,
    theme: Theme,
    steps: Vec<Step>,
    /// The step that last applied each resource.
    applied: BTreeMap<Name, Step>,
    outsiders: Vec<(Outsider, Who)>,
}

impl Author {
    /// A change, some work on it, and perhaps a fault.
    fn episode(&mut self, is_first: bool) {
        let is_users = is_first || self.dice.u8(..5) < 3;
        self.write(if is_users { Self::user } else { Self::outsider });
        if self.dice.u8(..6) > 0 {
            self.write(Self::run);
        }
        if self.dice.bool() {
            self.write(Self::fault);
            match self.dice.u8(..4) {
                0 => {}
                1 => self.write(Self::run),
                _ => self.write(Self::moment),
            }
        }
    }

    /// The user changes something again while a write for the first change is in flight.
    fn change_of_mind(&mut self) {
        self.write(Self::user);
        let first = *self.steps.last().unwrap();
        let service = if let Step::Group(..) = first {
            Service::Aws
        } else {
            self.pick(&[Service::Access, Service::Access, Service::Aws])
        };
        let (nth, fate) = (self.pick(&[1, 1, 2, 2, 3, 4, 6]), self.pick(&[Fate::Late(LATEST), Fate::Crash(LATEST)]));
        self.steps.extend([Step::Run(Until::Write(service, nth), self.dice.u16(..)), Step::Spoil(fate)]);
        self.write(Self::moment);
        match first {
            Step::Group(name, _) | Step::Mapping(name, _) if self.dice.bool() => self.steps.push(Step::Delete(name)),
            _ => self.write(Self::user),
        }
    }

    /// A roll, often to nodes that do not work, while others take its instances away.
    fn troubled_roll(&mut self) {
        let name = self.group_name();
        let flaw = self.pick(&[
            None,
            None,
            Some(Flaw::NeverJoins),
            Some(Flaw::NeverJoins),
            Some(Flaw::KeepsTaint),
            Some(Flaw::CrashesPods),
        ]);
        let step = Step::Group(name, GroupSpec { disk: 30, flaw, ..self.last_spec(name) });
        self.remember(step);
        self.steps.push(step);
        for _ in 0..self.dice.u8(..4) {
            let until = if flaw.is_some() && self.dice.bool() {
                Until::Rest
            } else {
                Until::Write(Service::Aws, self.dice.u8(2..12))
            };
            let change = if flaw.is_some() {
                Step::Reap(name)
            } else {
                self.pick(&[Step::ScaleUp(name), Step::ScaleDown(name)])
            };
            let change = self.pick(&[change, change, Step::Interrupt(name)]);
            self.steps.push(Step::Run(until, self.dice.u16(..)));
            self.write(Self::moment);
            self.steps.push(change);
        }
        if self.dice.bool() {
            self.write(Self::run);
            self.episode(true);
        }
    }

    /// One group's nodes fail, age and are taken away, among rolls and the autoscaler.
    fn troubled_nodes(mut self) -> History {
        self.theme = Theme::Group;
        let cast =
            self.pick(&[Cast::Repairing, Cast::Repairing, Cast::Serving, Cast::Zonal, Cast::Autoscaled, Cast::Nobody]);
        let scene = Scene { mode: self.pick(&[Mode::ConfigMap, Mode::Mixed, Mode::Api]), cast };
        cast.opening().into_iter().for_each(|step| self.remember(step));
        let name = self.group_name();
        if cast == Cast::Nobody || (cast != Cast::Repairing && self.dice.bool()) {
            let (managed, size) = (self.dice.u8(..3) == 0, self.dice.u32(1..=3));
            let spec = if cast == Cast::Nobody {
                GroupSpec { managed, size, ..GroupSpec::PLAIN }
            } else {
                self.last_spec(name)
            };
            let step = Step::Group(name, GroupSpec { repairs: true, ..spec });
            self.remember(step);
            self.steps.extend([step, Step::Run(Until::Rest, 0)]);
        }
        if self.dice.u8(..3) == 0 {
            self.write(Self::stale_answers);
        }
        for _ in 0..self.dice.u8(1..=4) {
            let step = match self.dice.u8(..20) {
                0..=8 => Step::Trouble(name, self.dice.u8(..3), self.pick(&Trouble::ALL)),
                9..=10 => Step::Reclaim(name),
                11 => Step::Interrupt(name),
                12..=13 => {
                    Step::Storm(name, self.pick(&[Storm::CutNetwork, Storm::FalseAlarm]), self.pick(&[1, 3, 12]))
                }
                14 => Step::Tamper(self.pick(&[Tampering::PutEntry(Who::Nodes), Tampering::Unmap(Who::Nodes)])),
                15 => Step::NewAuthority,
                16 => self.pick(&[Step::ScaleUp(name), Step::ScaleDown(name), Step::Autoscale(name, 2)]),
                17 => Step::Group(name, GroupSpec { disk: 30, ..self.last_spec(name) }),
                _ => self.user(),
            };
            self.remember(step);
            self.steps.push(step);
            if self.dice.u8(..4) > 0 {
                self.write(Self::run);
            }
            if self.dice.u8(..4) == 0 {
                self.write(Self::fault);
                self.write(Self::moment);
            }
        }
        self.steps.push(Step::Run(Until::Rest, self.dice.u16(..)));
        History { scene, steps: self.steps }
    }

    fn stale_answers(&mut self) -> Step {
        let seconds = self.pick(&[2, 5, 30, 100]);
        let kinds = [
            Staleness::Old(seconds),
            Staleness::OldInstances(seconds),
            Staleness::LacksInstance,
            Staleness::LacksGroup,
        ];
        Step::StaleAnswers(self.pick(&kinds))
    }

    /// So short that the next change meets the fault's aftermath.
    fn moment(&mut self) -> Step {
        Step::Run(Until::Turns(self.pick(&[1, 3, 6, 12, 30, 80])), self.dice.u16(..))
    }

    fn write(&mut self, invent: fn(&mut Self) -> Step) {
        let step = invent(self);
        self.remember(step);
        self.steps.push(step);
    }

    fn remember(&mut self, step: Step) {
        match step {
            Step::Group(name, _) | Step::Mapping(name, _) => _ = self.applied.insert(name, step),
            Step::Start(outsider, who) => self.outsiders.push((outsider, who)),
            _ => {}
        }
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.dice.usize(..items.len())]
    }

    fn group_name(&mut self) -> Name {
        let applied: Vec<_> = GROUPS.into_iter().filter(|name| self.applied.contains_key(name)).collect();
        let is_any = applied.is_empty() || (self.theme != Theme::Group && self.dice.u8(..3) == 0);
        if is_any { self.pick(&GROUPS) } else { self.pick(&applied) }
    }

    fn role(&mut self) -> Who {
        match self.theme {
            Theme::Role => Who::Nodes,
            Theme::Person => Who::Team,
            Theme::Group | Theme::Anything => self.pick(&[Who::Nodes, Who::Pool, Who::Pool, Who::Team]),
        }
    }

    fn principal(&mut self) -> Who {
        match self.theme {
            Theme::Anything => self.pick(&Who::ALL),
            Theme::Person => self.pick(&[Who::Team, Who::Team, Who::Team, Who::Ada]),
            Theme::Group | Theme::Role => self.role(),
        }
    }

    fn run(&mut self) -> Step {
        let service = match self.theme {
            Theme::Group => self.pick(&[Service::Aws, Service::Aws, Service::Aws, Service::Nodes, Service::Management]),
            Theme::Role => {
                self.pick(&[Service::Access, Service::Access, Service::Access, Service::Aws, Service::Management])
            }
            Theme::Person => self.pick(&[Service::Access, Service::Access, Service::Access, Service::Management]),
            Theme::Anything => self.pick(&[Service::Access, Service::Aws, Service::Nodes, Service::Management]),
        };
        let most = self.pick(&[2, 4, 8]);
        let until = match self.dice.u8(..10) {
            0 => Until::Rest,
            1..=2 => Until::Turns(self.dice.u8(1..=most * 25)),
            _ => Until::Write(service, self.dice.u8(1..=most)),
        };
        Step::Run(until, self.dice.u16(..))
    }

    fn user(&mut self) -> Step {
        let applied: Vec<_> = self.applied.keys().copied().collect();
        match (self.theme, self.dice.u8(..24)) {
            (_, 20) if !applied.is_empty() => Step::Confirm(self.pick(&applied)),
            (_, 21) if !applied.is_empty() => Step::Suspend(self.pick(&applied), self.dice.u8(1..)),
            (Theme::Group | Theme::Anything, 22) => Step::ShutWindow(self.dice.u8(1..)),
            (Theme::Group, 2..=18) => self.group(),
            (_, 0..=7) if !applied.is_empty() => Step::Delete(self.pick(&applied)),
            (_, 19) if !applied.is_empty() => Step::Orphan(self.pick(&applied)),
            (_, 8..=9) => {
                Step::Backend(self.pick(&[AccessBackend::Auto, AccessBackend::Both, AccessBackend::AccessEntries]))
            }
            (Theme::Group, _) | (Theme::Role | Theme::Anything, 10..=13) => self.group(),
            _ => self.mapping(),
        }
    }

    fn last_spec(&self, name: Name) -> GroupSpec {
        if let Some(Step::Group(_, spec)) = self.applied.get(&name) { *spec } else { GroupSpec::PLAIN }
    }

    /// The group's last spec, mostly with one change.
    fn group(&mut self) -> Step {
        let name = self.group_name();
        let mut spec = GroupSpec { flaw: None, ..self.last_spec(name) };
        match self.dice.u8(..if self.theme == Theme::Role { 4 } else { 12 }) {
            0 => spec.managed = !spec.managed,
            1..=2 => {}
            3 => spec.role = if spec.role.is_some() { None } else { Some(Who::Nodes) },
            4 => spec.role = Some(self.role()),
            5..=6 => spec.disk = if spec.disk == 20 { 30 } else { 20 },
            7 => spec.label ^= 1,
            _ => spec.size = (spec.size + self.dice.u32(..2)) % 3 + 1,
        }
        Step::Group(name, spec)
    }

    fn mapping(&mut self) -> Step {
        let (name, who) = (self.pick(&MAPPINGS), self.principal());
        let rights = match self.dice.u8(..8) {
            0..=6 if who == Who::Nodes => {
                Rights::Nodes(self.pick(&[NodeType::Linux, NodeType::Linux, NodeType::Windows]))
            }
            0 if who != Who::Ada => Rights::Nodes(NodeType::Linux),
            1..=2 => Rights::Policy,
            _ => self.pick(&[Rights::Viewer, Rights::Editor, Rights::Admin, Rights::Stranger]),
        };
        Step::Mapping(name, MappingSpec { who, rights, adopt: self.dice.u8(..4) == 0, lasts: None })
    }

    fn outsider(&mut self) -> Step {
        let kinds =
            [Outsider::Eksctl, Outsider::Eksctl, Outsider::ManagedGroup, Outsider::Instances, Outsider::Instances];
        let range = match self.theme {
            Theme::Group => 22..26,
            Theme::Role => 0..22,
            Theme::Person => 10..22,
            Theme::Anything => 0..26,
        };
        match self.dice.u8(range) {
            0..=4 if !self.outsiders.is_empty() => {
                let (outsider, who) = self.outsiders.swap_remove(self.dice.usize(..self.outsiders.len()));
                Step::End(outsider, who)
            }
            0 | 5 => Step::Tamper(Tampering::MapNodes(self.role())),
            0..=10 => Step::Start(self.pick(&kinds), self.role()),
            11 => Step::Start(Outsider::Fargate, self.role()),
            12..=13 => Step::Tamper(Tampering::Map(self.principal())),
            14..=15 => Step::Tamper(Tampering::Unmap(self.principal())),
            16..=18 => Step::Tamper(self.pick(&[
                Tampering::Overwrite,
                Tampering::BreakYaml,
                Tampering::DeleteAwsAuth,
                Tampering::ReplaceAwsAuth,
            ])),
            19 => Step::Tamper(Tampering::PutEntry(self.principal())),
            20 => Step::Tamper(Tampering::DeleteEntry(self.principal())),
            21 => Step::NextMode,
            22..=23 => Step::Interrupt(self.group_name()),
            _ => Step::Autoscale(self.group_name(), self.dice.u32(1..=3)),
        }
    }

    fn fault(&mut self) -> Step {
        let (seconds, group) = (self.dice.u8(1..=LATEST), Actor::Group(self.group_name()));
        match self.dice.u8(..if self.theme == Theme::Person { 22 } else { 26 }) {
            0 => Step::Spoil(Fate::Throttled),
            1..=2 => Step::Spoil(Fate::ReplyLost),
            3..=5 => Step::Spoil(Fate::Late(seconds)),
            6..=7 => Step::Spoil(Fate::Crash(0)),
            8..=9 => Step::Spoil(Fate::Crash(seconds)),
            10..=11 => Step::Crash(self.pick(&[0, 0, 20, 200])),
            12..=13 => Step::Restore(self.pick(&[0, 5, 60])),
            14 => Step::Throttle(Service::Aws, seconds * 4),
            15 => Step::Throttle(self.pick(&[Service::Management, Service::Nodes, Service::Access]), seconds),
            16..=17 => Step::HoldWriter(seconds),
            18 => Step::Hold(Actor::ResourceWatch, seconds * 4),
            19 => Step::Hold(self.pick(&[Actor::AccessPass, Actor::RoleUsage, Actor::EntrySyncer]), seconds),
            20 => Step::Partition(seconds * 2),
            21 => Step::Rival(seconds * 8),
            22 => Step::Hold(self.pick(&[Actor::NodeWatch, Actor::Poller]), seconds * 4),
            23 => Step::Hold(group, seconds),
            24 => Step::FailNextStack,
            _ => Step::BlockEvictions(seconds),
        }
    }
}
