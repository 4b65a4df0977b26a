//! Whether aws-auth has been deleted, by its watch and by the passes' own reads.

use drover_core::access::Deletion;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;

use crate::clock::Clock;
use crate::workload::config_maps::{AWS_AUTH, Stored};

pub struct Absence {
    clock: Clock,
    absent: Mutex<Option<Absent>>,
}

struct Absent {
    /// Of the ConfigMap that went, if the watch saw it go.
    uid: Option<String>,
    deletion: Deletion,
}

impl Absence {
    pub fn new(clock: Clock) -> Self {
        Self { clock, absent: Mutex::default() }
    }

    /// Takes an event of any of the ConfigMaps. That of a deletion has the very last content, which no pass may have read.
    pub fn note(&self, event: &Event<ConfigMap>) {
        match event {
            Event::Delete(map) if is_aws_auth(map) => {
                let deletion =
                    Deletion { since: self.clock.now(), last_data: Some(map.data.clone().unwrap_or_default()) };
                *self.absent.lock() = Some(Absent { uid: map.metadata.uid.clone(), deletion });
            }
            Event::Apply(map) | Event::InitApply(map) if is_aws_auth(map) => *self.absent.lock() = None,
            _ => {}
        }
    }

    /// The deletion that a pass's read of aws-auth shows, if it shows one.
    pub fn deletion(&self, aws_auth: &Stored) -> Option<Deletion> {
        let mut absent = self.absent.lock();
        if let Some(uid) = aws_auth.uid() {
            // The watch may be ahead of the read, and have seen this very one go.
            absent.take_if(|absent| absent.uid.as_deref() != Some(uid));
            return None;
        }
        let unwatched = || Absent { uid: None, deletion: Deletion { since: self.clock.now(), last_data: None } };
        Some(absent.get_or_insert_with(unwatched).deletion.clone())
    }

    /// A pass has dealt with it, so what it left out must not come back later.
    pub fn settle(&self, deletion: &Deletion) {
        if let Some(absent) = self.absent.lock().as_mut().filter(|absent| absent.deletion == *deletion) {
            absent.deletion.last_data = None;
        }
    }
}

fn is_aws_auth(map: &ConfigMap) -> bool {
    map.metadata.name.as_deref() == Some(AWS_AUTH)
}
