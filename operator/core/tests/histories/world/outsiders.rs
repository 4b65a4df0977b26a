//! eksctl, EKS, Terraform and people.

use std::sync::Arc;

use drover_core::access::entries::{AccessEntry, EntrySpec, EntryType, Policies};
use drover_core::access::usage::User;
use drover_core::access::{Deletion, Identity, Key};
use drover_crds::NodeType;
use jiff::Timestamp;

use super::access::Absence;
use super::{Event, Row, View, World};
use crate::history::{Mode, Outsider, Rights, Service, Tampering, Who};

/// Someone else's nodes, while they run.
#[derive(Clone, Debug)]
pub struct Foreign {
    pub outsider: Outsider,
    pub role: Key,
    pub since: Timestamp,
}

impl Foreign {
    /// How a survey sees it.
    pub fn as_user(&self) -> Option<User> {
        match self.outsider {
            Outsider::Eksctl => Some(User::EksctlStack("eksctl-dev-nodegroup-old".into())),
            Outsider::ManagedGroup => Some(User::ManagedGroup("theirs".into())),
            Outsider::Instances => Some(User::Instance("i-theirs".into())),
            Outsider::Fargate => None,
        }
    }
}

fn stranger() -> EntrySpec {
    EntrySpec { type_: EntryType::Standard, identity: Rights::Stranger.identity(), policies: Policies::new() }
}

fn fargate() -> EntrySpec {
    let groups = ["system:bootstrappers", "system:nodes", "system:node-proxier"].map(String::from).into();
    let identity = Identity { username: "system:node:{{SessionName}}".into(), groups };
    EntrySpec { type_: EntryType::Other("FARGATE_LINUX".into()), identity, policies: Policies::new() }
}

fn linux() -> EntrySpec {
    EntrySpec::for_nodes(NodeType::Linux)
}

impl World {
    pub fn start_foreign(&mut self, outsider: Outsider, who: Who) {
        let role = who.key();
        match outsider {
            Outsider::Instances if self.access.admits_nodes(&role, View::Stored) => {}
            Outsider::Instances => return,
            Outsider::Eksctl if self.access.mode != Mode::Api => self.append_row(&role, linux().identity, false),
            Outsider::Eksctl | Outsider::ManagedGroup => self.eks_maps(&role, linux()),
            Outsider::Fargate => self.eks_maps(&role, fargate()),
        }
        self.foreign.push(Foreign { outsider, role, since: self.now });
    }

    pub fn end_foreign(&mut self, outsider: Outsider, who: Who) {
        let role = who.key();
        let Some(index) = self.foreign.iter().position(|it| it.outsider == outsider && it.role == role) else { return };
        self.foreign.remove(index);
        self.stay_awake_until(self.now);
        match outsider {
            // It counts references by duplicates, and removes the first.
            Outsider::Eksctl => {
                let mut is_first = true;
                self.remove_rows(&role, |_| std::mem::take(&mut is_first));
            }
            Outsider::Fargate => self.remove_rows(&role, |row| row.identity.is_fargate()),
            Outsider::ManagedGroup => self.eks_unmaps(&role),
            Outsider::Instances => {}
        }
    }

    /// For a managed group or a Fargate profile. In mixed mode it writes both.
    fn eks_maps(&mut self, role: &Key, spec: EntrySpec) {
        let is_mapped = self.access.rows.iter().any(|row| row.key == *role && row.identity.covers(&spec.identity));
        if self.access.mode != Mode::Api && !is_mapped {
            self.append_row(role, spec.identity.clone(), false);
        }
        if self.access.mode != Mode::ConfigMap && !self.access.entries.contains_key(role) {
            self.put_entry(role, Some(spec));
        }
    }

    pub fn eks_maps_nodes(&mut self, role: &Key) {
        self.eks_maps(role, linux());
    }

    /// The last managed group takes the role along, whoever else uses it. Its access entry stays.
    pub fn eks_unmaps(&mut self, role: &Key) {
        if !self.managed_roles().contains(role) && self.access.mode != Mode::Api {
            self.remove_rows(role, |_| true);
        }
    }

    fn managed_roles(&self) -> Vec<Key> {
        let ours = self.revisions.values().filter(|revision| revision.managed.is_some());
        let theirs = self.foreign.iter().filter(|it| it.outsider == Outsider::ManagedGroup).map(|it| it.role.clone());
        ours.map(|revision| revision.deployed.record.resolved.role.key()).chain(theirs).collect()
    }

    /// The first change gives the cluster's creator and each managed group an entry.
    pub fn advance_mode(&mut self) {
        if self.access.mode == Mode::ConfigMap {
            self.access.mode = Mode::Mixed;
            self.put_entry(&Who::Operator.key(), Some(stranger()));
            for role in self.managed_roles() {
                self.put_entry(&role, Some(linux()));
            }
        } else {
            self.access.mode = Mode::Api;
        }
        self.note_new_mode();
        self.changed(Service::Management);
    }

    pub fn tamper(&mut self, tampering: Tampering) {
        match tampering {
            Tampering::PutEntry(_) | Tampering::DeleteEntry(_) if self.access.mode == Mode::ConfigMap => {}
            Tampering::PutEntry(who) => self.put_entry(&who.key(), Some(stranger())),
            Tampering::DeleteEntry(who) => self.put_entry(&who.key(), None),
            Tampering::Map(who) => self.append_row(&who.key(), stranger().identity, true),
            Tampering::MapNodes(who) if self.access.mode == Mode::Api => self.eks_maps_nodes(&who.key()),
            Tampering::MapNodes(who) => self.append_row(&who.key(), linux().identity, false),
            Tampering::Unmap(who) => self.remove_rows(&who.key(), |_| true),
            Tampering::DeleteAwsAuth | Tampering::ReplaceAwsAuth if self.access.absence.is_some() => {}
            Tampering::DeleteAwsAuth => self.delete_aws_auth(false),
            Tampering::ReplaceAwsAuth => {
                self.delete_aws_auth(true);
                self.later(1, Event::AwsAuthIsMadeAgain);
            }
            Tampering::Overwrite => {
                self.rewrite(vec![Row { key: Who::Operator.key(), identity: stranger().identity, has_ticket: false }]);
            }
            Tampering::BreakYaml => {
                let users = self.access.rows.iter().filter(|row| row.key == Who::Ada.key()).cloned().collect();
                self.rewrite(users);
                Arc::make_mut(&mut self.access.aws_auth.data).insert("mapRoles".into(), "\t- rolearn: [".into());
            }
        }
    }

    fn delete_aws_auth(&mut self, is_brief: bool) {
        let deletion = Deletion { since: self.now, last_data: Some((*self.access.aws_auth.data).clone()) };
        let absence = Absence { deletion, rows: self.access.rows.clone(), is_brief };
        self.rewrite(Vec::new());
        self.access.absence = Some(absence);
    }

    /// It fails if someone else has made the ConfigMap first.
    pub fn make_aws_auth_again(&mut self) {
        let Some(Absence { deletion, rows, .. }) = self.access.absence.take_if(|it| it.is_brief) else { return };
        self.write_rows(rows.to_vec());
        self.access.aws_auth.data = Arc::new(deletion.last_data.unwrap());
    }

    fn append_row(&mut self, key: &Key, identity: Identity, has_ticket: bool) {
        let mut rows = Vec::clone(&self.access.rows);
        rows.push(Row { key: key.clone(), identity, has_ticket });
        self.rewrite(rows);
    }

    fn remove_rows(&mut self, key: &Key, mut goes: impl FnMut(&Row) -> bool) {
        let rows = self.access.rows.iter().filter(|row| !(row.key == *key && goes(row)));
        self.rewrite(rows.cloned().collect());
    }

    fn rewrite(&mut self, rows: Vec<Row>) {
        let before = self.access.clone();
        self.write_rows(rows);
        self.note_tampering(&before);
    }

    fn put_entry(&mut self, key: &Key, spec: Option<EntrySpec>) {
        let Some(principal) = self.iam(key).map(String::from) else { return };
        let before = self.access.clone();
        self.set_entry(key.clone(), spec.map(|spec| AccessEntry { principal, spec, created: self.now }));
        self.note_tampering(&before);
    }
}
