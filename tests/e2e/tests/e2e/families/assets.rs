//! The things in AWS that a spec can name.

use drover_sandbox::{Aws, Eks};
use serde_json::{Value, json};

/// What the specs in `tests/data/node-groups` call each, and its real id.
pub struct Assets(Vec<(&'static str, String)>);

impl Assets {
    pub fn create(aws: &Aws, dev: &Eks) -> Self {
        aws.create_key_pair("ops").unwrap();
        aws.create_placement_group("rack").unwrap();
        aws.create_load_balancer("legacy");
        let anything =
            json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]});
        for name in ["boundary", "reports"] {
            aws.create_policy(name, &anything).unwrap();
        }
        aws.create_launch_template("mine", &json!({"InstanceType": "m5.large"})).unwrap();
        Self(vec![
            ("sg-0a", dev.create_security_group("extra").unwrap()),
            ("snap-0a", aws.create_snapshot(100)),
            ("alias/nodes", aws.create_kms_key()),
            ("cr-0a", aws.create_capacity_block("p4d.24xlarge", "eu-west-1a")),
            ("lt-0a", aws.create_launch_template("mine", &json!({"InstanceType": "m7g.large"})).unwrap()),
            ("ami-0a", dev.create_custom_image("BOTTLEROCKET_x86_64").unwrap()),
            ("arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0a", aws.create_target_group("web")),
        ])
    }

    /// The spec with the real ids.
    pub fn named_in(&self, spec: &Value) -> Value {
        let quoted = |text: &str| json!(text).to_string();
        let text = self.0.iter().fold(spec.to_string(), |text, (name, id)| text.replace(&quoted(name), &quoted(id)));
        serde_json::from_str(&text).unwrap()
    }
}
