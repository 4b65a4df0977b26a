//! Reads that lag. One in three of the operator's is answered as it would have been a moment ago, if that is known: so
//! it can miss the operator's own write, and show an earlier moment than the read before it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use crate::aws::{Request, Result};

const LAGGING_SERVICES: [&str; 4] = ["autoscaling", "cloudformation", "ec2", "eks"];
/// Each write has this many reads made again, so it bounds what lagging costs.
const REMEMBERED: usize = 8;

pub struct Lag {
    longest: Duration,
    dice: Rng,
    /// Oldest first.
    reads: VecDeque<Read>,
}

struct Read {
    service: &'static str,
    action: String,
    request: Request,
    answer: Result<Value>,
    /// When the answer was last known to be true.
    true_at: Instant,
}

impl Lag {
    pub fn new(longest: Duration) -> Self {
        Self { longest, dice: Rng::with_seed(0), reads: VecDeque::new() }
    }

    /// Takes the true answer to a read, and returns the one to give.
    pub fn answer(
        &mut self,
        service: &'static str,
        action: &str,
        request: Request,
        answer: Result<Value>,
    ) -> Result<Value> {
        // A page's token belongs to one moment.
        let is_paged = |value: &Value| ["NextToken", "nextToken"].iter().any(|field| !value[field].is_null());
        if !LAGGING_SERVICES.contains(&service) || is_paged(&request.input) || answer.as_ref().is_ok_and(is_paged) {
            return answer;
        }
        let is_same = |read: &Read| {
            (read.service, read.action.as_str(), &read.request.scope, &read.request.input)
                == (service, action, &request.scope, &request.input)
        };
        if let Some(index) = self.reads.iter().position(is_same) {
            let earlier = &self.reads[index];
            if earlier.true_at.elapsed() < self.longest {
                return if self.dice.u8(..3) == 0 { earlier.answer.clone() } else { answer };
            }
            self.reads.remove(index);
        }
        if self.reads.len() == REMEMBERED {
            self.reads.pop_front();
        }
        let true_at = Instant::now();
        self.reads.push_back(Read { service, action: action.into(), request, answer: answer.clone(), true_at });
        answer
    }

    /// Whether an answer from before that moment can still be given.
    pub fn may_predate(&self, moment: Instant) -> bool {
        self.reads.iter().any(|read| read.true_at <= moment && read.true_at.elapsed() < self.longest)
    }

    /// Notes what the latest reads of the service would be told just before it is written to.
    pub fn before_write(&mut self, service: &str, mut read: impl FnMut(&str, &Request) -> Result<Value>) {
        for earlier in self.reads.iter_mut().filter(|earlier| earlier.service == service) {
            (earlier.answer, earlier.true_at) = (read(&earlier.action, &earlier.request), Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::aws::Scope;

    fn ask(lag: &mut Lag, truth: &str) -> Value {
        let request = Request::by_hand(Scope::new("1", "eu-west-1"), json!({}));
        lag.answer("autoscaling", "DescribeAutoScalingGroups", request, Ok(json!(truth))).unwrap()
    }

    fn answers(longest: Duration) -> Vec<Value> {
        let mut lag = Lag::new(longest);
        ask(&mut lag, "long ago");
        lag.before_write("autoscaling", |_, _| Ok(json!("before")));
        (0..30).map(|_| ask(&mut lag, "after")).collect()
    }

    #[test]
    fn a_read_can_miss_a_write_that_the_last_one_showed_but_not_for_long() {
        assert!(answers(Duration::from_hours(1)).windows(2).any(|pair| pair == ["after", "before"]));
        assert!(answers(Duration::ZERO).iter().all(|answer| answer == "after"));
    }

    #[test]
    fn it_tells_whether_a_read_can_still_miss_a_change() {
        for (longest, can_miss) in [(Duration::from_hours(1), true), (Duration::ZERO, false)] {
            let mut lag = Lag::new(longest);
            assert!(!lag.may_predate(Instant::now()));
            ask(&mut lag, "before");
            assert_eq!(lag.may_predate(Instant::now()), can_miss);
        }
    }
}
