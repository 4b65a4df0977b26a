//! The commands that read files: `validate` and `convert`, and what all commands share.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use drover_e2e::{NAMESPACE, Output, World, drover, isolated, repository, run};
use drover_sandbox::{Options, find_program};
use serde_json::Value;
use tokio::process::Command;

/// Each line is a verdict, a kind and the rest of a manifest. `misread` is what only `validate` objects to.
const MANIFESTS: &str = include_str!("files/manifests.txt");

/// With no kubeconfig and no AWS.
async fn offline(home: &Path, program: &Path, arguments: &[&str], input: &str) -> Output {
    run(isolated(program).args(arguments).env("HOME", home).env("PATH", home).current_dir(home), input).await
}

fn manifest(name: &str, kind: &str, rest: &str) -> String {
    let (kind, usual) = match kind {
        "cluster" => ("WorkloadCluster", "region: eu-west-1, allowedNamespaces: [platform]"),
        "mapping" => ("IdentityMapping", "cluster: dev"),
        "managed" => ("NodeGroup", "cluster: dev, type: Managed"),
        _ => ("NodeGroup", "cluster: dev, type: SelfManaged"),
    };
    let (metadata, fields) = match rest.strip_prefix("metadata ") {
        Some(metadata) => (metadata.replace("NAME", name), ""),
        None => (format!("name: {name}"), rest),
    };
    format!(
        "apiVersion: eks.drover.dev/v1alpha1\nkind: {kind}\nmetadata: {{{metadata}}}\nspec: {{<<: {{{usual}}}, {fields}}}\n"
    )
}

#[tokio::test]
async fn validate_and_convert_agree_with_the_api_server() {
    let world = World::installed(Options::default()).await;
    let folder = world.dir().join("manifests");
    fs::create_dir(&folder).unwrap();
    let cases: Vec<_> = MANIFESTS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let name = |index: usize| format!("case-{index:03}");
    for (index, case) in cases.iter().enumerate() {
        let [_, kind, rest] = case.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{case}") };
        fs::write(folder.join(name(index) + ".yaml"), manifest(&name(index), kind, rest)).unwrap();
    }
    let folder = folder.to_str().unwrap();
    let apply = ["apply", "--dry-run=server", "-o", "name", "-n", NAMESPACE, "-f"];
    let applied = world.kubectl(&[&apply[..], &[folder]].concat(), "").await;
    let validated = world.drover(&["validate", "-o", "json", "-f", folder]).await;
    assert_eq!(validated.code, Some(3), "{validated:?}");
    let report: Value = serde_json::from_str(&validated.stdout).unwrap();

    let disagreements = cases.iter().enumerate().filter_map(|(index, case)| {
        let all = report["diagnostics"].as_array().unwrap().iter();
        let said: Vec<_> = all.filter(|it| it["file"].as_str().unwrap().contains(&name(index))).collect();
        assert!(said.iter().all(|it| !it["message"].as_str().unwrap().starts_with("rule ")), "{case}: {said:?}");
        let verdict = match (applied.stdout.contains(&name(index)), said.is_empty()) {
            (true, true) => "good",
            (false, false) => "bad",
            (true, false) => "misread",
            (false, true) => "missed",
        };
        let refusal: Vec<_> = applied.stderr.lines().filter(|line| line.contains(&name(index))).collect();
        (!case.starts_with(verdict)).then(|| format!("{case}\n  is {verdict}: {said:?} {refusal:?}\n"))
    });
    let disagreements: String = disagreements.collect();
    assert!(disagreements.is_empty(), "{disagreements}");

    let (examples, configs) = (repository("examples"), repository("tests/data/eksctl"));
    world.drover(&["validate", "-R", "-f", examples.to_str().unwrap()]).await.success();
    for format in ["yaml", "json"] {
        let manifests = world.drover(&["convert", configs.to_str().unwrap(), "-o", format]).await.success();
        let applied = world.kubectl(&[&apply[..], &["-"]].concat(), &manifests).await.success();
        let count = |kind: &str| applied.lines().filter(|line| line.starts_with(kind)).count();
        assert_eq!([count("workloadcluster"), count("nodegroup"), count("identitymapping")], [10, 22, 3]);
    }
    world.finish().await;
}

#[tokio::test]
async fn the_commands_need_no_cluster_and_tell_findings_from_failures() {
    let home = tempfile::tempdir().unwrap();
    let (home, program) = (home.path(), drover());
    let drover = async |arguments: &[&str], input: &str| offline(home, &program, arguments, input).await;
    let write = |name: &str, text: &str| fs::write(home.join(name), text).unwrap();
    let config = |fields: &str| {
        let metadata = "metadata: {name: dev, region: eu-west-1}";
        format!("apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n{metadata}\nnodeGroups:\n- name: a\n  {fields}\n")
    };

    write("key.pub", "ssh-ed25519 AAAA me\n");
    let converted = drover(&["convert", "-"], &config("ssh: {publicKeyPath: ~/key.pub}")).await.success();
    assert!(converted.contains("publicKey: ssh-ed25519 AAAA me") && converted.contains("namespace: default"));
    assert_eq!(drover(&["validate", "-f", "-"], &converted).await.success(), "1 file: 2 valid resources, 0 errors\n");

    write("kubeconfig", "contexts: [{name: other, context: {cluster: none, namespace: team}}]");
    let lossy = drover(&["convert", "-f", "-", "--kubeconfig=kubeconfig", "--context=other"], &config("x: 1")).await;
    assert!(lossy.code == Some(3) && lossy.stdout.contains("namespace: team"), "{lossy:?}");
    assert!(lossy.stderr.contains("nodeGroups[0].x") && lossy.stderr.contains("<stdin>:6:3"), "{lossy:?}");

    fs::create_dir_all(home.join("all/deeper")).unwrap();
    write("all/good.yml", &converted);
    write("all/README.md", "not: [yaml");
    write("all/deeper/bad.yaml", &manifest("b", "group", "version: 1.30"));
    drover(&["validate", "-f", "all", "-f", "all/good.yml"], "").await.success();
    let found = drover(&["validate", "-R", "-f", "all"], "").await;
    let expected = "\
error: spec.version: must be text, but YAML reads 1.30 as the number 1.3; write \"1.30\"
 --> all/deeper/bad.yaml:4:56
  |
4 | spec: {<<: {cluster: dev, type: SelfManaged}, version: 1.30}
  |                                                        ^^^^

2 files: 2 valid resources, 1 error
";
    assert_eq!((found.code, found.stdout.as_str()), (Some(3), expected));

    fs::File::create(home.join("huge.yaml")).unwrap().set_len(1 << 40).unwrap();
    for (arguments, input, code, words) in [
        (&["convert", "-"][..], config("minSize: {{ .Values.min }}"), 1, "<stdin>:6:12"),
        (&["convert", "-"], converted, 1, "no ClusterConfig"),
        (&["validate", "-f", "-"], config(""), 1, "`drover convert` makes manifests of it"),
        (&["validate", "-f", "missing.yaml"], String::new(), 1, "cannot read missing.yaml"),
        (&["validate", "-f", "huge.yaml"], String::new(), 1, "larger than 16 MiB"),
        (&["validate", "-f", "all", "--context=none"], String::new(), 1, "give the namespace with -n"),
        (&["validate"], String::new(), 2, "--filename"),
        (&["convert", "-", "-n", "Team"], String::new(), 2, "lower-case"),
    ] {
        let output = drover(arguments, &input).await;
        assert!(output.code == Some(code) && output.stdout.is_empty() && output.stderr.contains(words), "{output:?}");
    }
}

#[tokio::test]
async fn every_command_has_the_shared_flags_and_works_as_a_kubectl_plugin_with_completion() {
    let home = tempfile::tempdir().unwrap();
    let (home, kubectl) = (home.path(), find_program("kubectl").unwrap());
    for name in ["kubectl-drover", "kubectl_complete-drover"] {
        symlink(drover(), home.join(name)).unwrap();
    }
    let kubectl = async |arguments: &[&str], input: &str| offline(home, &kubectl, arguments, input).await;

    let found = kubectl(&["drover", "validate", "-n", "team", "-f", "-"], &manifest("a", "group", "minSize: -1")).await;
    assert_eq!(found.code, Some(3), "{found:?}");
    let offered = kubectl(&["__complete", "drover", "rollout", "pa"], "").await.success();
    assert!(offered.starts_with("pause\tFinish the nodes") && offered.ends_with("\n:4\n"), "{offered}");

    let crds: Value = serde_json::from_str(&kubectl(&["drover", "crds", "-o", "json"], "").await.success()).unwrap();
    assert_eq!(crds["items"][1]["metadata"]["name"], "nodegroups.eks.drover.dev");

    let script = kubectl(&["drover", "completions", "bash"], "").await.success();
    let manual = fs::read_to_string(repository("docs/cli.md")).unwrap();
    let commands = kubectl(&["__complete", "drover", ""], "").await.success();
    let commands: Vec<_> = commands.lines().filter_map(|line| Some(line.split_once('\t')?.0)).collect();
    assert!(commands.contains(&"plan"), "{commands:?}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = kubectl(&["drover", command, "--help"], "").await.success();
        assert!(help.contains(&format!("Usage: kubectl drover {command}")), "{help}");
        assert!(
            manual.contains(&format!("| [`{command}")) && script.contains(&format!("drover,{command})")),
            "{command}"
        );
        let has_json = help.contains("-o, --output") && help.contains("json");
        assert_eq!(has_json, !["run", "completions"].contains(&command), "{help}");
        let has_kubectls = ["--kubeconfig", "--context", "-n, --namespace"].iter().all(|flag| help.contains(flag));
        assert_eq!(
            has_kubectls,
            !["crds", "iam-policy", "doctor", "bootstrap", "completions"].contains(&command),
            "{help}"
        );
        let has_files = help.contains("-f, --filename") && help.contains("-R, --recursive");
        assert_eq!(has_files, ["validate", "plan", "render", "convert", "audit"].contains(&command), "{help}");
    }
    let asking =
        format!("{script}\nCOMP_WORDS=(drover conv); COMP_CWORD=1; _drover drover conv drover; echo $COMPREPLY");
    assert_eq!(run(&mut Command::new("bash"), &asking).await.success(), "convert\n");
}
