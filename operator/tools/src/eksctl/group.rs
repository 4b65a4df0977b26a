//! `nodeGroups` and `managedNodeGroups`.

use drover_core::access::Arn;
use drover_crds::validation::{Kind, Path};
use drover_crds::{GroupType, NodeGroup};
use serde_json::{Value, json};

use super::boot::boot_losses;
use super::draft::Draft;
use super::field::Field;
use super::log::Log;
use super::{Context, defaults, lifecycle, security_groups, ssh};

/// eksctl gives every node these, and workloads select on them.
const CLUSTER_LABEL: &str = "alpha.eksctl.io/cluster-name";
const GROUP_LABEL: &str = "alpha.eksctl.io/nodegroup-name";

pub fn convert_all(context: &mut Context, log: &mut Log) -> Vec<NodeGroup> {
    let mut groups = Vec::new();
    for (section, type_) in [("nodeGroups", GroupType::SelfManaged), ("managedNodeGroups", GroupType::Managed)] {
        for block in context.config.root.items(section, log) {
            groups.extend(convert(&block, type_, context, log));
        }
    }
    groups
}

fn convert<'a>(block: &Field<'a>, type_: GroupType, context: &mut Context<'a>, log: &mut Log) -> Option<NodeGroup> {
    let config = context.config;
    let fields = Kind::NodeGroup.schema().field("spec")?.fields().map(|(name, _)| name);
    let mut section = block.section(fields.filter(|name| !["cluster", "type"].contains(name)), log);
    section.lose_unknown(log);

    let given = section.required_text("name", log)?;
    let name_field = section.take("name")?;
    let Some(name) = context.names.claim(Kind::NodeGroup, given, context.cluster) else {
        log.fail(&name_field, format!("cluster {} already has a node group {given}; rename one", config.name));
        return None;
    };
    if name != given {
        log.note(&name_field, format!("{given} is taken or is not a Kubernetes name, so its NodeGroup is {name}"));
    }

    let mut draft = context.draft(Kind::NodeGroup, &name, block);
    draft.set("type", json!(type_));
    // The cluster's version and tags come first, so that the group's own win.
    let is_number = |version: &&Field| !matches!(version.node.text(), Some("latest" | "auto" | "default"));
    if let Some(version) = config.metadata.get("version").filter(is_number) {
        draft.carry("version", version, log);
    }
    let cluster_tags = config.metadata.get("tags").map(|tags| draft.read("tags", tags, log));
    for (key, field) in section.known() {
        match key {
            "taints" if field.is_map() => carry_taint_map(field, &mut draft, log),
            _ => draft.carry(key, field, log),
        }
    }
    add_entries(&mut draft, "tags", cluster_tags.unwrap_or_default());
    add_entries(&mut draft, "labels", json!({CLUSTER_LABEL: config.name, GROUP_LABEL: given}));

    check_image(&draft, log);
    if config.is_private {
        keep_private(&mut draft, log);
    }
    config.cni_policy.apply(&mut draft, block, log);
    defaults::write_out(&mut draft, type_, log);
    lifecycle::write_out(&mut draft, type_, log);
    config.subnets.resolve(&mut draft, log);
    security_groups::write_out(&mut draft, type_, config.shared_security_group.as_ref(), log);
    ssh::read_key(&mut draft, context.options.read_key, log);
    ssh::write_out_rules(&mut draft, log);
    check_place_and_role(&draft, block, context, log);

    let group: NodeGroup = draft.admit_partly(log)?;
    for loss in boot_losses(&group.spec) {
        log.lose(&draft.origin_at(&loss.path), loss.message);
    }
    Some(group)
}

/// eksctl refuses it too. Its earlier releases took Amazon Linux 2, so no default is safe.
fn check_image(draft: &Draft, log: &mut Log) {
    if draft.get("ami").as_str().is_some_and(|ami| ami.starts_with("ami-")) && !draft.has("amiFamily") {
        let message = "is a custom image, whose id does not tell how it boots; add amiFamily, such as AmazonLinux2023";
        log.fail(&draft.origin_of("ami"), message);
    }
}

fn keep_private(draft: &mut Draft, log: &mut Log) {
    draft.default("privateNetworking", true);
    if *draft.get("privateNetworking") == false {
        log.fail(&draft.origin_of("privateNetworking"), "cannot be false with privateCluster.enabled; set it to true");
    }
}

/// `key: value:Effect`, which was eksctl's first form.
fn carry_taint_map<'a>(field: &Field<'a>, draft: &mut Draft<'a>, log: &mut Log) {
    let path = Path::of(&["spec", "taints"]);
    draft.trace(path.clone(), field);
    let taints = field.entries(log).into_iter().enumerate().map(|(index, (key, entry))| {
        draft.trace(path.index(index), &entry);
        let text = if entry.is_blank() { "" } else { entry.text(log).unwrap_or_default() };
        let (value, effect) = text.rsplit_once(':').unwrap_or(("", text));
        json!({"key": key, "value": value, "effect": effect})
    });
    let taints: Value = taints.collect();
    draft.set("taints", taints);
}

/// Keeps the entries that the map already has.
fn add_entries(draft: &mut Draft, name: &str, entries: Value) {
    match (draft.slot(name), entries) {
        (Some(Value::Object(own)), Value::Object(entries)) => {
            entries.into_iter().for_each(|(key, value)| _ = own.entry(key).or_insert(value));
        }
        (Some(slot @ Value::Null), entries) => *slot = entries,
        _ => {}
    }
}

fn check_place_and_role(draft: &Draft, block: &Field, Context { config, .. }: &Context, log: &mut Log) {
    if config.root.get("outpost").is_some() && !draft.has("outpostARN") {
        log.lose(block, "eksctl puts this group on the cluster's Outpost, and Drover does not; leave it to eksctl");
    }
    let role = draft.get("iam.instanceRoleARN").as_str().and_then(|arn| arn.parse::<Arn>().ok());
    if let Some(role) = role.filter(|role| config.fargate_role.as_ref().is_some_and(|it| it.key() == role.key())) {
        let message = format!(
            "role {} is also iam.fargatePodExecutionRoleARN, and Fargate's mapping would rename its kubelets, so \
             Drover refuses it for nodes; give one of them another role",
            role.name()
        );
        log.warn(&draft.origin_of("iam.instanceRoleARN"), message);
    }
}
