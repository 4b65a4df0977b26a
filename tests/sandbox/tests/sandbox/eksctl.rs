//! eksctl's stacks, and their traps.

use drover_sandbox::{EksctlGroup, Model, Options, Sandbox, StackInfo, StackStatus};
use serde_json::json;

use crate::support::{model_at, readiness, refused, settled};

fn create(model: &Model, group: &EksctlGroup) -> StackInfo {
    let name = model.dev().eksctl_stack(group).unwrap();
    model.settle();
    let stack = model.stacks().into_iter().rfind(|stack| stack.name == name).unwrap();
    assert_eq!(stack.status, StackStatus::CreateComplete, "{group:?}: {:?}", stack.reason);
    stack
}

/// Turns the protection off, deletes the stack, and gives it as it then is.
fn delete(model: &Model, name: &str) -> StackInfo {
    let input = json!({"StackName": name, "EnableTerminationProtection": false});
    model.call("cloudformation", "UpdateTerminationProtection", input).unwrap();
    model.delete_stack(name).unwrap();
    model.settle();
    model.stacks().into_iter().rfind(|stack| stack.name == name).unwrap()
}

fn running(model: &Model) -> Vec<String> {
    model.instances().into_iter().filter(|it| !it.is_terminated()).map(|it| it.id).collect()
}

#[test]
fn each_family_of_each_type_boots_from_its_user_data() {
    let families = [
        "AL2023_x86_64_STANDARD",
        "AL2_x86_64",
        "BOTTLEROCKET_x86_64",
        "UBUNTU_22.04_x86_64",
        "WINDOWS_CORE_2022_x86_64",
    ];
    for (ami_type, is_managed) in families.into_iter().flat_map(|family| [(family, false), (family, true)]) {
        let model = model_at("1.32");
        let group = EksctlGroup {
            is_managed,
            ami_type: ami_type.into(),
            labels: [("team".into(), "db".into())].into(),
            taints: vec!["a=b:NoSchedule".into()],
            pre_bootstrap_commands: vec!["note 'two words'".into()],
            max_pods: Some(12),
            imports_subnets: true,
            ..EksctlGroup::self_managed("ng")
        };
        let boot = model.boot_of(&create(&model, &group).name).unwrap();
        let labels = ["team", "alpha.eksctl.io/nodegroup-name"].map(|key| &*boot.labels[key]);
        assert_eq!((labels, &*boot.taints[0]), (["db", "ng"], "a=b:NoSchedule"), "{group:?}");
        assert_eq!(boot.max_pods == 12, !(is_managed && boot.system == "Windows"), "{group:?}");
        let has_run = boot.commands.iter().any(|words| *words == ["note", "two words"]);
        assert_eq!(has_run, boot.system != "Bottlerocket", "{group:?}");
        let has_script = boot.system == "Ubuntu" || (boot.system == "Amazon Linux 2" && !is_managed);
        assert_eq!(boot.labels.contains_key("alpha.eksctl.io/instance-id"), has_script, "{group:?}");
    }
}

#[test]
fn an_update_applies_stale_sizes_again_and_the_policy_replaces_instances() {
    let model = model_at("1.34");
    let StackInfo { name, mut template, .. } = create(&model, &EksctlGroup::self_managed("ng"));
    model.dev().eksctl_scale("ng", 1, 3, 5).unwrap();
    model.settle();
    assert_eq!(running(&model).len(), 3);
    template["Resources"]["NodeGroup"]["Metadata"] = json!({"Note": "one"});
    model.update(&name, &template).unwrap();
    let first = running(&model);
    assert_eq!((first.len(), model.scaling_groups()[0].max), (2, 4));

    let launch_data = "/Resources/NodeGroupLaunchTemplate/Properties/LaunchTemplateData";
    template.pointer_mut(launch_data).unwrap()["InstanceType"] = json!("m6i.large");
    model.update(&name, &template).unwrap();
    let second = running(&model);
    assert!(second.len() == 2 && second.iter().all(|id| !first.contains(id)));

    template["Resources"]["NodeGroup"].as_object_mut().unwrap().remove("UpdatePolicy");
    refused(model.update(&name, &template), "No updates are to be performed");
    template["Resources"]["NodeGroup"]["Metadata"] = json!({"Note": "two"});
    model.update(&name, &template).unwrap();
    template.pointer_mut(launch_data).unwrap()["InstanceType"] = json!("c6i.large");
    model.update(&name, &template).unwrap();
    assert_eq!(running(&model), second);
}

#[test]
fn protection_imports_and_siblings_stand_in_the_way_of_deletion() {
    let model = model_at("1.34");
    let first = create(&model, &EksctlGroup::self_managed("first"));
    refused(model.delete_stack(&first.name), "TerminationProtection");
    let cluster = delete(&model, "eksctl-dev-cluster");
    assert_eq!(cluster.status, StackStatus::CreateComplete);
    assert!(cluster.reason.unwrap().contains("in use by eksctl-dev-nodegroup-first"));
    let imports = |export: &str| model.call("cloudformation", "ListImports", json!({"ExportName": export}));
    assert_eq!(imports("eksctl-dev-cluster::VPC").unwrap()["Imports"], json!([first.name]));
    refused(imports("eksctl-dev-nodegroup-first::InstanceRoleARN"), "not imported by any stack");

    let (role_arn, security_groups) =
        (first.outputs.get("InstanceRoleARN").cloned(), vec![first.resources["SG"].clone()]);
    let on_role = create(&model, &EksctlGroup { role_arn, ..EksctlGroup::managed("on-role") });
    let in_group = create(&model, &EksctlGroup { security_groups, ..EksctlGroup::self_managed("in-group") });
    for (obstacle, sibling) in [("[SG]", in_group), ("[NodeInstanceRole]", on_role)] {
        let stuck = delete(&model, &first.name);
        assert!(stuck.status == StackStatus::DeleteFailed && stuck.reason.unwrap().contains(obstacle), "{obstacle}");
        assert!(delete(&model, &sibling.name).is_deleted());
    }
    assert!(delete(&model, &first.name).is_deleted() && delete(&model, "eksctl-dev-cluster").is_deleted());
}

#[tokio::test]
async fn siblings_have_an_entry_each_and_lose_their_nodes_with_a_shared_profile() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let dev = sandbox.dev();
    let first = dev.eksctl_create(&EksctlGroup { size: 1, ..EksctlGroup::self_managed("first") }).await.unwrap();
    let profile_arn = first.outputs.get("InstanceProfileARN").cloned();
    dev.eksctl_create(&EksctlGroup { size: 1, profile_arn, ..EksctlGroup::self_managed("second") }).await.unwrap();
    let aws_auth = dev.aws_auth_history().await.unwrap().pop().unwrap();
    assert_eq!(aws_auth.data["mapRoles"].matches(&first.outputs["InstanceRoleARN"]).count(), 2);

    let input = json!({"StackName": first.name, "EnableTerminationProtection": false});
    sandbox.call("cloudformation", "UpdateTerminationProtection", input).unwrap();
    sandbox.delete_stack(&first.name).unwrap();
    settled(&sandbox, &first.name, StackStatus::DeleteComplete).await;
    readiness(&dev, &sandbox.instances()[1].node_name, "Unknown").await;
    assert_eq!(sandbox.violations().await.unwrap(), []);
}
