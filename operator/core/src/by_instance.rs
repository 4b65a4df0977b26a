//! A list in which an instance's entries are found without a scan, since a decision looks up each of a thousand.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

pub trait OfInstance {
    fn instance_id(&self) -> &str;
}

/// It is a `Vec` in all else.
#[derive(Clone)]
pub struct ByInstance<T> {
    items: Vec<T>,
    /// Their positions, by id. It is made at the first lookup after a change.
    order: OnceLock<Arc<[usize]>>,
}

impl<T: OfInstance> ByInstance<T> {
    pub fn on<'a>(&'a self, instance_id: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let id_at = |position: &usize| self.items[*position].instance_id();
        let order = self.order.get_or_init(|| {
            let mut order: Vec<_> = (0..self.items.len()).collect();
            order.sort_by_key(id_at);
            order.into()
        });
        let rest = &order[order.partition_point(|position| id_at(position) < instance_id)..];
        let found = rest.iter().take_while(|position| id_at(position) == instance_id).count();
        rest[..found].iter().map(|position| &self.items[*position])
    }
}

impl<T: OfInstance> OfInstance for Arc<T> {
    fn instance_id(&self) -> &str {
        T::instance_id(self)
    }
}

impl<T> Deref for ByInstance<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for ByInstance<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        self.order.take();
        &mut self.items
    }
}

impl<T> From<Vec<T>> for ByInstance<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, order: OnceLock::new() }
    }
}

impl<T> FromIterator<T> for ByInstance<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<'a, T> IntoIterator for &'a ByInstance<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut ByInstance<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<T> Default for ByInstance<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: PartialEq> PartialEq for ByInstance<T> {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
    }
}

impl<T: Eq> Eq for ByInstance<T> {}

impl<T: fmt::Debug> fmt::Debug for ByInstance<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl OfInstance for (&str, u8) {
        fn instance_id(&self) -> &str {
            self.0
        }
    }

    #[test]
    fn a_lookup_gives_what_a_scan_would_also_after_a_change() {
        let mut list = ByInstance::from(vec![("i-2", 0), ("i-1", 1), ("i-2", 2)]);
        let found = |list: &ByInstance<(&str, u8)>, id| list.on(id).map(|it| it.1).collect::<Vec<_>>();
        assert_eq!(["i-0", "i-1", "i-2", "i-3"].map(|id| found(&list, id)), [vec![], vec![1], vec![0, 2], vec![]]);
        list.insert(0, ("i-3", 3));
        assert_eq!(["i-2", "i-3"].map(|id| found(&list, id)), [vec![0, 2], vec![3]]);
    }
}
