//! `dependent.rs`, `resource.rs` and `mapping.rs`.

use drover_core::access::ClaimResult;
use drover_core::mapping;
use drover_core::precheck::{self, Precheck};
use drover_core::report::Report;
use drover_crds::keys;

use super::caches::CLUSTER;
use super::{Fault, Outcome, Task};
use crate::history::Name;
use crate::world::{Object, Write};

/// An object under reconciliation.
pub struct Subject {
    pub name: Name,
    pub object: Object,
}

impl Task<'_> {
    pub async fn reconcile(&mut self, name: Name) -> Outcome {
        let cached = self.memory(|memory| memory.stores.as_ref()?.resources.get(&name).cloned());
        let Some(object) = cached else { return Ok(None) };
        let (dependent, mut subject) = (object.dependent(), Subject { name, object: object.clone() });
        match precheck::check(dependent, Some(&CLUSTER), None) {
            Precheck::Abandon => return self.set_finalizer(&mut subject, false).await.map(|()| None),
            Precheck::Closed(report) => unreachable!("nothing here closes the gate: {report:?}"),
            Precheck::Open => {}
        }
        let claim_result = self.memory(|memory| {
            let claim_result = memory.claim_results.as_ref()?.get(&dependent.claimant());
            Some(
                claim_result
                    .filter(|claim_result| claim_result.is_about(dependent.metadata))
                    .cloned()
                    .unwrap_or_default(),
            )
        });
        let Some(claim_result): Option<ClaimResult> = claim_result else { return Ok(None) };
        if !dependent.is_deleted() {
            self.set_finalizer(&mut subject, true).await?;
        }
        let Object::Mapping(mapping) = &object else { return self.reconcile_group(&mut subject, claim_result).await };
        match mapping::decide(mapping, Some(&claim_result)) {
            mapping::Step::Await => {}
            mapping::Step::RemoveFinalizer => self.set_finalizer(&mut subject, false).await?,
            mapping::Step::Report(report) => {
                let mut new = subject.object.clone();
                new.progress_mut().findings = mapping::findings(mapping, &claim_result);
                self.report_with(&mut subject, new, &report).await?;
            }
        }
        Ok(None)
    }

    pub async fn set_finalizer(&self, subject: &mut Subject, is_wanted: bool) -> Result<(), Fault> {
        if subject.object.dependent().has_finalizer() == is_wanted {
            return Ok(());
        }
        let mut new = subject.object.clone();
        new.metadata_mut().finalizers = is_wanted.then(|| vec![keys::FINALIZER.into()]);
        self.store(subject, new).await
    }

    pub async fn report_with(&self, subject: &mut Subject, mut new: Object, report: &Report) -> Result<(), Fault> {
        let generation = new.dependent().metadata.generation.unwrap();
        report.write_to(new.progress_mut(), generation, self.now());
        self.store(subject, new).await
    }

    pub async fn store(&self, subject: &mut Subject, new: Object) -> Result<(), Fault> {
        if new != subject.object {
            self.write(Write::Resource(subject.name, new.clone())).await?;
            subject.object = self.process.world.borrow().resources.get(&subject.name).cloned().unwrap_or(new);
        }
        Ok(())
    }
}
