//! Reads that many callers want at once are made once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// Those who ask while a read is under way share the next. So nothing is cached, every answer was read after it was
/// asked for, and yet the calls do not grow with the callers.
pub struct Batcher<T> {
    /// The batch that has not begun, and so may still be joined.
    open: Mutex<Option<Arc<Batch<T>>>>,
    turn: tokio::sync::Mutex<()>,
}

struct Batch<T> {
    names: Mutex<BTreeSet<String>>,
    answer: OnceCell<T>,
}

impl<T> Default for Batcher<T> {
    fn default() -> Self {
        Self { open: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }
}

impl<T: Clone> Batcher<T> {
    /// One caller's `read` is run, with the names that they all gave, in order.
    pub async fn ask<F: Future<Output = T>>(&self, names: &[String], read: impl FnOnce(Vec<String>) -> F) -> T {
        let batch = {
            let mut open = self.open.lock();
            let batch =
                open.get_or_insert_with(|| Arc::new(Batch { names: Mutex::default(), answer: OnceCell::new() }));
            batch.names.lock().extend(names.iter().cloned());
            batch.clone()
        };
        let answer = batch.answer.get_or_init(|| async {
            let _turn = self.turn.lock().await;
            self.open.lock().take_if(|open| Arc::ptr_eq(open, &batch));
            let names = batch.names.lock().iter().cloned().collect();
            Box::pin(read(names)).await
        });
        answer.await.clone()
    }
}

/// A [`Batcher`] for each key that is being read.
pub struct Batchers<T>(Mutex<BTreeMap<String, Weak<Batcher<T>>>>);

impl<T> Default for Batchers<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Batchers<T> {
    pub async fn ask<F: Future<Output = T>>(&self, key: &str, read: impl FnOnce() -> F) -> T {
        let batcher = {
            let mut all = self.0.lock();
            all.retain(|_, batcher| batcher.strong_count() > 0);
            let batcher = all.get(key).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(key.into(), Arc::downgrade(&batcher));
            batcher
        };
        batcher.ask(&[], |_| read()).await
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;
    use tokio::sync::Notify;

    use super::*;

    #[tokio::test]
    async fn those_who_come_during_a_read_share_the_next() {
        let (batcher, finish) = (Batcher::default(), Notify::new());
        let ask = async |name: &str| {
            let read = async |names: Vec<String>| {
                finish.notified().await;
                names.join("+")
            };
            batcher.ask(&[name.into()], read).await
        };
        let (mut first, mut second, mut third) = (pin!(ask("a")), pin!(ask("b")), pin!(ask("c")));
        assert!(poll!(&mut first).is_pending() && poll!(&mut second).is_pending() && poll!(&mut third).is_pending());
        finish.notify_one();
        assert_eq!(first.await, "a");
        finish.notify_one();
        assert_eq!((second.await, third.await), ("b+c".into(), "b+c".into()));
    }

    #[tokio::test]
    async fn a_caller_that_gives_up_leaves_the_read_to_another() {
        let batcher = Batcher::<String>::default();
        let names = ["a", "b", "c"].map(|name| [name.to_owned()]);
        let mut blocker = Box::pin(batcher.ask(&names[0], |_| std::future::pending()));
        let mut quitter = Box::pin(batcher.ask(&names[1], |_| std::future::pending()));
        let mut stayer = pin!(batcher.ask(&names[2], async |names| names.join("+")));
        assert!(
            poll!(&mut blocker).is_pending() && poll!(&mut quitter).is_pending() && poll!(&mut stayer).is_pending()
        );
        drop(blocker);
        assert!(poll!(&mut quitter).is_pending());
        drop(quitter);
        assert_eq!(stayer.await, "b+c");
    }
}
