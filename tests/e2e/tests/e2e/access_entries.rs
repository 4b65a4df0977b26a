//! Access in the modes that have access entries, the move to them, and the commands that describe access.

mod commands;
mod explaining;
mod failures;
mod moving;
mod refusals;

use drover_e2e::{Output, World};
use drover_sandbox::{AuthMode, Options, REGION};
use serde_json::Value;

fn in_mode(auth_mode: AuthMode) -> Options {
    Options { auth_mode, ..Options::default() }
}

/// A command on `dev` as EKS names it, which needs no operator.
async fn on_dev(world: &World, words: &str) -> Output {
    let words = format!("{words} --cluster dev --region {REGION}");
    world.drover(&words.split(' ').collect::<Vec<_>>()).await
}

/// What such a command prints as JSON. It must exit with this code.
async fn json_of(world: &World, words: &str, code: i32) -> Value {
    let output = on_dev(world, &format!("{words} -o json")).await;
    assert_eq!(output.code, Some(code), "{output:#?}");
    serde_json::from_str(&output.stdout).unwrap()
}

/// One field of each item of a list.
fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
