//! The direct reads that groups make, shared among those that make them at the same time.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use drover_core::group::Capacity;
use drover_core::group::resolve::{Hardware, Subnet};
use drover_core::stack::Stack;
use futures::future::join_all;

use super::iam::Role;
use super::{Account, Error};
use crate::batch::{Batcher, Questions};

/// As reported; CloudFormation documents only a size in bytes.
const STACKS_IN_A_PAGE: usize = 100;
/// A group on its own asks for no more, and is answered by name.
const FEW_NAMES: usize = 4;
/// What `DescribeAutoScalingGroups` takes.
const NAMES_IN_A_CALL: usize = 50;

type Stacks = HashMap<String, Result<Option<Stack>, Error>>;

#[derive(Default)]
pub(super) struct Shared {
    stacks: Batcher<Arc<Stacks>>,
    stacks_in_region: AtomicUsize,
    scaling_groups: Batcher<Result<Arc<Vec<Capacity>>, Error>>,
    pub subnets: Questions<Result<Vec<Subnet>, Error>>,
    pub hardware: Questions<Result<Vec<Hardware>, Error>>,
    pub parameters: Questions<Result<Option<String>, Error>>,
    pub roles: Questions<Result<Option<Role>, Error>>,
}

impl Account {
    /// The stacks with these names. Pages can shift under a listing, so where one lacks a stack that `may_exist`, that
    /// is asked for by name.
    pub async fn stacks_named(&self, names: &[String], may_exist: impl Fn(&str) -> bool) -> Result<Vec<Stack>, Error> {
        let answers = self.shared.stacks.ask(names, |all| self.read_stacks(all)).await;
        let mut found = Vec::new();
        for name in names {
            found.extend(match answers.get(name) {
                Some(answer) => answer.clone()?,
                None if may_exist(name) => self.stack(name).await?,
                None => None,
            });
        }
        Ok(found)
    }

    /// [`Account::stacks`], noting how long the list is.
    pub(super) async fn list_stacks(&self, keep: impl Fn(&Stack) -> bool) -> Result<Vec<Stack>, Error> {
        let seen = AtomicUsize::new(0);
        let counted = |stack: &Stack| {
            seen.fetch_add(1, Ordering::Relaxed);
            keep(stack)
        };
        let stacks = self.stacks(counted).await?;
        self.shared.stacks_in_region.store(seen.into_inner(), Ordering::Relaxed);
        Ok(stacks)
    }

    /// How many calls a listing of the region's stacks takes.
    pub(super) fn stack_pages(&self) -> usize {
        self.shared.stacks_in_region.load(Ordering::Relaxed) / STACKS_IN_A_PAGE + 1
    }

    pub async fn scaling_group(&self, name: &str) -> Result<Option<Capacity>, Error> {
        let read = async |names: Vec<String>| {
            let mut found = Vec::new();
            for names in names.chunks(NAMES_IN_A_CALL) {
                found.extend(self.scaling_groups(Some(names)).await?);
            }
            Ok(Arc::new(found))
        };
        let found = self.shared.scaling_groups.ask(&[name.into()], read).await?;
        Ok(found.iter().find(|capacity| capacity.name == name).cloned())
    }

    /// By name or by listing them all, whichever takes fewer calls.
    async fn read_stacks(&self, names: Vec<String>) -> Arc<Stacks> {
        if names.len() <= FEW_NAMES.max(self.stack_pages()) {
            let answers = join_all(names.iter().map(|name| self.stack(name))).await;
            return Arc::new(names.into_iter().zip(answers).collect());
        }
        Arc::new(match self.list_stacks(|stack| names.binary_search(&stack.name).is_ok()).await {
            Ok(stacks) => stacks.into_iter().map(|stack| (stack.name.clone(), Ok(Some(stack)))).collect(),
            Err(error) => names.into_iter().map(|name| (name, Err(error.clone()))).collect(),
        })
    }
}
