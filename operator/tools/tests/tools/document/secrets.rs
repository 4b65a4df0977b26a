//! What may be a secret is kept out of messages, and pointed out in what `import` prints.

use drover_tools::document::Manifests;
use drover_tools::import::fields_with_secrets;
use serde_json::json;

use super::source;
use crate::support::spec;

const HEAD: &str = "apiVersion: eks.drover.dev/v1alpha1\nkind: NodeGroup\nmetadata: {name: a}\nspec:\n  cluster: dev\n  \
                    type: SelfManaged\n";

#[test]
fn no_message_about_a_file_quotes_a_command() {
    let in_json = |commands| {
        let spec = json!({"cluster": "dev", "preBootstrapCommands": commands, "type": "Neither"});
        json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "NodeGroup", "metadata": {"name": "a"}, "spec": spec})
    };
    let in_yaml = [
        "  preBootstrapCommands:\n    - curl -H \"Authorization: Bearer 4815162342\" https://example.com\n",
        "  preBootstrapCommands: echo 4815162342\n",
        "  preBootstrapCommands: [4815162342]\n",
        "  preBootstrapCommands:\n    - echo 4815162342: a: b\n",
        "  overrideBootstrapCommand: [echo 4815162342]\n",
        "  overrideBootstrapCommand: |\n    #!/bin/bash\nexport TOKEN=4815162342\n",
        "  kubeletExtraConfig: {mode: 0123, token: '4815162342'}\n",
        "  bottlerocket:\n    settings: token=4815162342\n",
    ];
    let long = format!("{} 4815162342", "echo ".repeat(50));
    let in_json = [in_json(json!(["echo 4815162342"])), in_json(json!([long]))].map(|it| it.to_string());
    for text in in_yaml.map(|rest| format!("{HEAD}{rest}")).into_iter().chain(in_json) {
        let diagnostics = Manifests::read(&[source(&text)], "platform").diagnostics;
        assert!(!diagnostics.is_empty() && !format!("{diagnostics:?}").contains("4815162342"), "{diagnostics:?}");
    }
}

#[test]
fn a_masked_line_keeps_its_punctuation_and_another_fields_line_is_shown_whole() {
    let text = format!("{HEAD}  preBootstrapCommands:\n    - echo \"é: b\"\n  minSize: many\n");
    let diagnostics = Manifests::read(&[source(&text)], "platform").diagnostics;
    let lines: Vec<_> = diagnostics.iter().map(|it| it.excerpt.text.as_str()).collect();
    assert_eq!(lines, ["    - **** \"**: *\"", "  minSize: many"]);
    assert!(diagnostics[0].message.contains("put it in single quotes"));
}

#[test]
fn a_command_is_flagged_for_a_secret_that_it_holds_and_not_for_one_that_it_fetches() {
    for (command, is_flagged) in [
        ("export API_TOKEN=hunter2", true),
        ("docker login -u ci --password hunter2 registry.example.com", true),
        ("curl -H 'Authorization: Bearer hunter2' https://example.com", true),
        ("curl -u ci:hunter2 https://example.com", true),
        ("git clone https://ci:hunter2@example.com/tools.git", true),
        ("agent register 7f3a9c1e5b8d2f4a6c0e9b7d", true),
        ("yum install -y amazon-ssm-agent && systemctl enable --now amazon-ssm-agent", false),
        (
            "TOKEN=$(aws ssm get-parameter --name token) && curl -H \"Authorization: Bearer $TOKEN\" https://example.com",
            false,
        ),
        ("aws ecr get-login-password | docker login --password-stdin example.com", false),
    ] {
        let flagged = fields_with_secrets(&spec(json!({"preBootstrapCommands": ["true", command]})));
        assert_eq!(flagged, Vec::from_iter(is_flagged.then_some("spec.preBootstrapCommands[1]")), "{command}");
    }
    let settings = json!({"container-registry": {"credentials": [{"username": "ci", "password": "hunter2"}]}});
    assert_eq!(fields_with_secrets(&spec(json!({"bottlerocket": {"settings": settings}}))), ["spec.bottlerocket"]);
}
