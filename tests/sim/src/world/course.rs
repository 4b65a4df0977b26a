//! How the world goes on: by a step of the history, by an event that is due, or by a write of the operator's.

use drover_core::group::NodeHealth;
use serde_json::json;

use super::events::{Effect, Event, Grounds};
use super::state::World;
use super::write::{AwsWrite, Server, Write};
use crate::api_server::{Answer, Request};
use crate::history::{Mode, Step, Tampering, Who};

impl World {
    pub fn new(mode: Mode) -> Self {
        let mut world = Self::default();
        (world.now, world.access.mode) = (Self::BEGINNING, mode);
        world.install(Server::Management);
        world.rival = world.management.successor();
        world.install(Server::Rival);
        world.tamper(if mode == Mode::Api { Tampering::PutEntry(Who::Operator) } else { Tampering::Overwrite });
        world
    }

    /// Those that act on the operator or on its calls do nothing here.
    pub fn take(&mut self, step: Step) {
        self.stay_awake_until(self.now);
        match step {
            Step::Group(name, _) | Step::Mapping(name, _) => self.apply(name, step),
            Step::Delete(name) => self.delete(name, false),
            Step::Orphan(name) => self.delete(name, true),
            Step::Confirm(name) => self.confirm_deletion(name),
            Step::Suspend(name, seconds) => self.suspend(name, seconds.into()),
            Step::ShutWindow(seconds) => self.shut_window(seconds.into()),
            Step::Backend(backend) => {
                self.backend = backend;
                self.apply_cluster(Server::Management);
            }
            Step::NextMode => self.advance_mode(),
            Step::Deploy(app) => self.deploy(app),
            Step::Break(app, breakage, minutes) => self.break_app(app, breakage, minutes),
            Step::Flaky(percent, seed) => {
                self.flakiness = Some((percent, fastrand::Rng::with_seed(seed.into())));
                self.note(Effect::AppsFail);
            }
            Step::Approve(name) => self.approve(name),
            Step::FailNextStack => self.fails_next_stack = true,
            Step::BlockEvictions(seconds) => {
                self.evictions_blocked_until = self.after(seconds.into());
                self.later(seconds.into(), Event::BudgetsAllow);
            }
            Step::Autoscale(name, size) => self.autoscale(name, size),
            Step::ScaleUp(name) => self.scale_up(name),
            Step::ScaleDown(name) => self.scale_down(name),
            Step::Reap(name) => self.reap(name),
            Step::Interrupt(name) => self.interrupt(name),
            Step::Reclaim(name) => self.reclaim(name),
            Step::Trouble(name, which, trouble) => self.trouble(name, which, trouble),
            Step::Storm(name, storm, minutes) => self.begin_storm(name, storm, minutes),
            Step::NewAuthority => self.add_authority(),
            Step::Eksctl => self.create_eksctl_group(),
            Step::Start(outsider, who) => self.start_foreign(outsider, who),
            Step::End(outsider, who) => self.end_foreign(outsider, who),
            Step::Tamper(tampering) => self.tamper(tampering),
            Step::Run(..)
            | Step::Spoil(_)
            | Step::Throttle(..)
            | Step::Hold(..)
            | Step::HoldWriter(_)
            | Step::StaleAnswers(_)
            | Step::Crash(_)
            | Step::Partition(_)
            | Step::SecondReplica
            | Step::Rival(_)
            | Step::Restore(_) => {}
        }
    }

    /// Takes the first event, if it is due. Returns whether it was.
    pub fn take_due_event(&mut self) -> bool {
        let is_due = self.next_event().is_some_and(|time| time <= self.now);
        if is_due {
            let (_, event) = self.agenda.remove(0);
            self.happen(event);
        }
        is_due
    }

    pub(super) fn happen(&mut self, event: Event) {
        self.stay_awake_until(self.now);
        self.tell(|| match &event {
            Event::Lands(..) => "a late write lands:".into(),
            Event::Updated(write, _) => format!("CloudFormation carries out {}", Write::Aws(*write.clone())),
            Event::Resized(name, sizes, _) => format!("EKS gives {name} {sizes:?}"),
            Event::EntryTakesEffect(key, _) => format!("the entry of {key} reaches the authenticator"),
            other => format!("{other:?}"),
        });
        match event {
            Event::Lands(write, grounds) => _ = self.land(*write, grounds),
            Event::Reapplied(name) => self.reapply(name),
            Event::Unsuspended(name) => self.edit(name, json!({"spec": {"suspend": null}})),
            Event::WindowOpens => {
                self.window_shut = None;
                self.apply_cluster(Server::Management);
            }
            Event::AwsAuthIsMadeAgain => self.make_aws_auth_again(),
            Event::EntryTakesEffect(key, Some(entry)) => _ = self.access.entries_in_effect.insert(key, *entry),
            Event::EntryTakesEffect(key, None) => _ = self.access.entries_in_effect.remove(&key),
            Event::Built(id) => self.build(&id),
            Event::Advances(id, from, to) => self.advance(&id, from, to),
            Event::Deleted(id) => self.remove_stack(&id),
            Event::Updated(write, grounds) => self.because_of(grounds, |world| world.finish_update(*write)),
            Event::Resized(name, sizes, grounds) => self.because_of(grounds, |world| world.finish_resize(&name, sizes)),
            Event::Booted(id) => self.boot(&id),
            Event::Ready(id) => self.set_health(&id, NodeHealth::Ready),
            Event::AgentStarted(id) => self.clear_startup_taint(&id),
            Event::CordonNoticed(id) => self.match_cordon_taint(&id),
            Event::Silent(id) => self.set_health(&id, NodeHealth::Lost),
            Event::Marked(id) => {
                self.mark(&id, self.machines.get(&id).is_some_and(|it| self.storms.contains_key(&it.group)));
            }
            Event::StormEnds(name) => self.end_storm(name),
            Event::HookExpires(id) => {
                self.note(Effect::HookExpired(id.clone(), self.as_it_is(&id)));
                self.shut_down(&id);
            }
            Event::Reclaimed(id) => self.take_back(&id),
            Event::Terminated(id) => self.remove_instance(&id),
            Event::PodRuns(name) => self.run_pod(&name),
            Event::AppIsFixed(app) => self.fix_app(app),
            Event::FlakeIsDeleted(name) if self.pods.get(&name).is_some_and(|pod| pod.is_flaky) => {
                self.remove_pod(&name);
            }
            Event::FlakeIsDeleted(_) | Event::BudgetsAllow => {}
            Event::PodStopped(name) => self.remove_pod(&name),
        }
    }

    /// What Auto Scaling, kubelets, controllers and the scheduler do at once.
    pub fn react(&mut self) {
        self.launch_missing_instances();
        self.register_nodes();
        self.run_workloads();
    }

    /// AWS's answer is the id of a new stack, or null.
    pub fn land(&mut self, write: Write, grounds: Grounds) -> Answer {
        let is_eviction = write.is_eviction();
        self.tell(|| format!("Drover: {write}"));
        let answer = self.because_of(grounds, |world| {
            world.note(Effect::Sent(Box::new(write.clone())));
            match write {
                Write::Kubernetes(server, request) => world.land_request(server, &request),
                Write::Aws(write) => match world.land_call(write) {
                    Ok(id) => Ok(json!(id).into()),
                    Err(why) => Err((400, why.into())),
                },
            }
        });
        if answer.is_ok() || !is_eviction {
            self.stay_awake_until(self.now);
        }
        if let Err((code, why)) = &answer {
            self.tell(|| format!("refused: {code} {why}"));
        }
        answer
    }

    fn land_request(&mut self, server: Server, request: &Request) -> Answer {
        let now = self.now;
        let answer = self.server_mut(server).handle(request, now)?;
        let name = &request.path.name;
        match (server, request.path.resource.as_str()) {
            // A fleet's groups have longer names, and are not followed.
            (Server::Management, "nodegroups" | "identitymappings") if name.len() == 1 => {
                self.absorb_resource(name.parse().unwrap());
            }
            (Server::Workload, "configmaps") => self.absorb_config_map(answer["metadata"]["name"].as_str().unwrap()),
            (Server::Workload, "nodes") => self.absorb_node(name),
            (Server::Workload, "pods") => self.absorb_eviction(name),
            _ => {}
        }
        Ok(answer)
    }

    fn land_call(&mut self, write: AwsWrite) -> Result<Option<String>, &'static str> {
        match write {
            AwsWrite::CreateStack { name, template, tags, token } => {
                return Ok(self.create(name, &template, tags, token));
            }
            AwsWrite::UpdateStack { .. } => self.begin_update(write)?,
            AwsWrite::LiftProtection(id) => {
                self.cloud_mut().stack_mut(&id).ok_or("no such stack")?.is_protected = false;
            }
            AwsWrite::DeleteStack(id) => self.begin_deletion(&id)?,
            AwsWrite::ResizeManagedGroup(name, sizes) => self.begin_resize(name, sizes)?,
            AwsWrite::Resize(name, sizes) => self.resize(&name, sizes)?,
            AwsWrite::Suspend(name, processes) => {
                self.cloud_mut().scaling_group_mut(&name)?.suspended.extend(processes);
            }
            AwsWrite::Resume(name, processes) => {
                self.cloud_mut().scaling_group_mut(&name)?.suspended.retain(|process| !processes.contains(process));
            }
            AwsWrite::Tag(name, tags) => self.cloud_mut().scaling_group_mut(&name)?.tags.extend(tags),
            AwsWrite::Untag(name, keys) => {
                self.cloud_mut().scaling_group_mut(&name)?.tags.retain(|key, _| !keys.contains(key));
            }
            AwsWrite::Terminate(id) => self.terminate_and_shrink(&id)?,
            AwsWrite::Replace(id) => self.terminate_and_keep(&id)?,
            AwsWrite::PutHook(name) => self.set_hook(&name, true)?,
            AwsWrite::DeleteHook(name) => self.set_hook(&name, false)?,
            AwsWrite::Heartbeat(id) => self.record_heartbeat(id),
            AwsWrite::CompleteHook(hook, id) => self.complete_hook(&hook, &id),
            AwsWrite::Entry(write) => self.write_entry(write)?,
        }
        Ok(None)
    }

    fn because_of<T>(&mut self, grounds: Grounds, happen: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.cause.replace(grounds);
        let outcome = happen(self);
        self.cause = outer;
        outcome
    }
}
