//! `make bench`: the release binary, with its default flags, against the sandbox. docs/performance.md has the method.

#![expect(clippy::cast_precision_loss, reason = "counts of calls and bytes are far below 2^52")]

mod access;
mod creation;
mod fleet;
mod measure;
mod roles;
mod roll;
mod spot;
mod table;

#[tokio::main]
async fn main() {
    let is_wanted = table::begin();
    if is_wanted("latency") {
        access::latency().await;
    }
    if is_wanted("hostile") {
        access::among_hostile_objects().await;
    }
    if is_wanted("mappings") {
        access::many_mappings().await;
    }
    if is_wanted("groups") {
        creation::many_groups().await;
    }
    if is_wanted("spot") {
        spot::notices().await;
    }
    if is_wanted("roll") {
        roll::many_nodes().await;
    }
    if is_wanted("fleet") {
        fleet::restart_and_idle().await;
    }
}
