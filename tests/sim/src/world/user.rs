//! The user, and the management cluster that they write to.

use drover_crds::keys;
use serde_json::{Value, json};

use super::events::{Effect, Event};
use super::resources::{Object, manifest, path};
use super::state::World;
use super::write::{Server, Write};
use crate::api_server::{ApiServer, Path, Request, Verb};
use crate::history::{MappingSpec, Name, Service, Step, Who};

impl World {
    pub(super) fn install(&mut self, server: Server) {
        let crd = |kind| Path::new("customresourcedefinitions", "", &format!("{kind}.eks.drover.dev"));
        for path in [Path::new("namespaces", "", "platform"), crd("nodegroups"), crd("identitymappings")] {
            let now = self.now;
            self.server_mut(server).put(path, &json!({}), now);
        }
        self.apply_cluster(server);
    }

    pub(super) fn apply_cluster(&mut self, server: Server) {
        // No history comes near this time of day.
        let window = json!({"start": "03:00", "duration": "1h", "timeZone": "UTC"});
        let spec = json!({
            "region": "eu-west-1",
            "allowedNamespaces": ["platform"],
            "protectedARNs": [Who::Guard.arn()],
            "accessBackend": self.backend,
            "maxConcurrentRollouts": 2,
            "maintenanceWindows": self.window_shut.map(|_| [window]),
        });
        let cluster = json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "WorkloadCluster", "spec": spec});
        let now = self.now;
        create_or_patch(self.server_mut(server), Path::new("workloadclusters", "", "dev"), cluster, now);
    }

    /// As the manual says to, to have every access entry read again.
    pub fn request_reconcile(&mut self) {
        let patch = json!({"metadata": {"annotations": {keys::RECONCILE_NOW: self.now}}});
        self.management.put(Path::new("workloadclusters", "", "dev"), &patch, self.now);
        self.stay_awake_until(self.now);
    }

    pub(super) fn shut_window(&mut self, seconds: i64) {
        if self.window_shut.is_none() {
            self.window_shut = Some(self.now);
            self.apply_cluster(Server::Management);
            self.later(seconds, Event::WindowOpens);
        }
    }

    pub(super) fn apply(&mut self, name: Name, step: Step) {
        match self.resources.get(&name) {
            Some(old) if old.dependent().is_deleted() || self.git.get(&name) == Some(&step) => return,
            Some(_) => {}
            None => self.land_late_calls_now(),
        }
        let mut manifest = manifest(step);
        let is_edit = self.git.insert(name, step) != Some(step);
        if let Step::Mapping(_, MappingSpec { lasts: Some(seconds), .. }) = step {
            if is_edit {
                self.expiries.insert(name, self.after(seconds.into()));
                self.stay_awake_until(self.after(seconds.into()));
            }
            manifest["spec"]["expiresAt"] = json!(self.expiries[&name]);
        }
        create_or_patch(&mut self.management, path(name), manifest, self.now);
        self.decode_resource(name);
        self.note(Effect::Applied(name, step));
    }

    /// An orphan's status goes with it, so nothing could wait out its calls. It is not applied again that soon.
    fn land_late_calls_now(&mut self) {
        let is_late_call =
            |event: &Event| matches!(event, Event::Lands(write, _) if Write::service(write) == Service::Aws);
        if self.has_orphaned {
            for (_, event) in self.agenda.extract_if(.., |(_, event)| is_late_call(event)).collect::<Vec<_>>() {
                self.happen(event);
            }
        }
    }

    pub(super) fn delete(&mut self, name: Name, orphans: bool) {
        let Some(object) = self.resources.get(&name) else { return };
        let orphans = orphans || object.dependent().orphans;
        if orphans {
            self.edit(name, json!({"spec": {"deletionPolicy": "Orphan"}}));
        }
        self.has_orphaned |= orphans;
        self.git.remove(&name);
        self.management.handle(&Request::new(Verb::Delete, path(name), Value::Null), self.now).unwrap();
        self.decode_resource(name);
        self.note(Effect::Deleted { name, orphans });
    }

    pub(super) fn confirm_deletion(&mut self, name: Name) {
        if self.resources.get(&name).is_some_and(|object| object.dependent().is_deleted()) {
            self.edit(name, json!({"metadata": {"annotations": {keys::CONFIRM_DELETE: "true"}}}));
            self.note(Effect::Confirmed(name));
        }
    }

    pub(super) fn approve(&mut self, name: Name) {
        let status = self.resources.get(&name).and_then(|object| object.group()?.status.clone());
        if let Some(roll) = status.and_then(|status| status.due_roll) {
            self.edit(name, json!({"metadata": {"annotations": {keys::ROLLOUT_APPROVED: roll.id}}}));
            self.note(Effect::Approved(name));
        }
    }

    pub(super) fn suspend(&mut self, name: Name, seconds: i64) {
        if self.resources.get(&name).is_some_and(|object| !object.dependent().suspended) {
            self.edit(name, json!({"spec": {"suspend": true}}));
            self.note(Effect::Suspended(name));
            self.later(seconds, Event::Unsuspended(name));
        }
    }

    /// What was being deleted is no longer in Git, so it does not come back.
    pub fn restore(&mut self, mut delay: i64, gap: i64) {
        self.agenda.retain(|(_, event)| !matches!(event, Event::Reapplied(_)));
        self.management = self.management.successor();
        self.install(Server::Management);
        self.resources.clear();
        self.has_orphaned = true;
        self.note(Effect::Restored);
        for name in self.git.keys().rev().copied().collect::<Vec<_>>() {
            self.later(delay, Event::Reapplied(name));
            delay += gap;
        }
    }

    pub(super) fn reapply(&mut self, name: Name) {
        if let Some(&step) = self.git.get(&name) {
            self.apply(name, step);
        }
    }

    pub(super) fn edit(&mut self, name: Name, patch: Value) {
        _ = self.management.handle(&Request::new(Verb::MergePatch, path(name), patch), self.now);
        self.decode_resource(name);
    }

    /// Takes in the operator's write of a status or a finalizer.
    pub(super) fn absorb_resource(&mut self, name: Name) {
        self.decode_resource(name);
        let Some(object) = self.resources.get(&name).cloned() else { return };
        self.tell(|| format!("  {name}: {object}"));
        let retry_at = object.group().and_then(|group| group.status.as_ref()?.failure.as_ref()?.retry_at.as_ref());
        self.stay_awake_until(retry_at.map_or(self.now, |time| time.0));
        self.note(Effect::ResourceWritten(name));
    }

    fn decode_resource(&mut self, name: Name) {
        self.resources.remove(&name);
        self.resources.extend(self.management.get(&path(name)).map(|stored| (name, Object::decode(stored))));
    }
}

pub(super) fn create_or_patch(server: &mut ApiServer, path: Path, fields: Value, now: jiff::Timestamp) {
    let request = if server.get(&path).is_some() {
        Request::new(Verb::MergePatch, path, fields)
    } else {
        let mut object = json!({"metadata": {"name": path.name}});
        json_patch::merge(&mut object, &fields);
        Request::new(Verb::Create, path, object)
    };
    server.handle(&request, now).unwrap();
}
