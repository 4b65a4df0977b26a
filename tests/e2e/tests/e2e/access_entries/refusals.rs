//! What EKS refuses only after the entry has been made.

use drover_e2e::{World, until};
use drover_sandbox::AuthMode;
use serde_json::{Value, json};

use super::in_mode;

#[tokio::test]
async fn an_entry_whose_policy_is_refused_is_taken_back_and_not_made_over_and_over() {
    let mut world = World::installed(in_mode(AuthMode::ApiAndConfigMap)).await;
    world.operator = Some(world.spawn_operator(&[("--sweep-interval", "4m")]));
    world.apply_cluster(json!({})).await.ready().await;
    let role = world.create_role("typo").unwrap();
    let made = || world.calls_of("CreateAccessEntry").iter().filter(|it| it.parameters["principalArn"] == role).count();

    let mapping = world.apply_mapping("typo", with_policy("AmazonEKSVeiwPolicy")).await;
    mapping.stalls("AccessEntryRefused", "AmazonEKSVeiwPolicy").await;
    until("the entry is taken back", async || world.dev().access_entry(&role).is_none()).await;
    let attempts = made();
    // Each waits for its entry to take effect, so together they outlast the longest back-off.
    for name in ["one", "two", "three", "four"] {
        world.create_role(name).unwrap();
        world.apply_mapping(name, with_policy("AmazonEKSViewPolicy")).await.ready().await;
    }
    assert_eq!(made(), attempts);

    mapping.edit(with_policy("AmazonEKSViewPolicy")).await;
    mapping.ready().await;
    assert_eq!(world.dev().access_entry(&role).unwrap().policies.len(), 1);
    world.finish().await;
}

fn with_policy(name: &str) -> Value {
    let arn = format!("arn:aws:eks::aws:cluster-access-policy/{name}");
    json!({"accessPolicies": [{"policyARN": arn, "accessScope": {"type": "cluster"}}]})
}
