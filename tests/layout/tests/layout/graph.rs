//! Ways and circles in a directed graph.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Where each node leads.
pub type Graph<N> = BTreeMap<N, BTreeSet<N>>;

/// The shortest way of at least one step, with both its ends.
pub fn way<'a, N: Ord>(graph: &'a Graph<N>, from: &'a N, is_goal: impl Fn(&N) -> bool) -> Option<Vec<&'a N>> {
    let (mut ways, mut seen) = (VecDeque::from([(from, vec![from])]), BTreeSet::new());
    while let Some((end, way)) = ways.pop_front() {
        for next in graph.get(end).into_iter().flatten() {
            let longer = [&way[..], &[next]].concat();
            if is_goal(next) {
                return Some(longer);
            }
            if seen.insert(next) {
                ways.push_back((next, longer));
            }
        }
    }
    None
}

/// Enough circles to name every node that is on one. Each ends where it begins.
pub fn circles<N: Ord>(graph: &Graph<N>) -> Vec<Vec<&N>> {
    let mut circles: Vec<Vec<&N>> = Vec::new();
    for node in graph.keys() {
        if !circles.iter().any(|circle| circle.contains(&node)) {
            circles.extend(way(graph, node, |other| other == node));
        }
    }
    circles
}
