//! Every field takes effect or is refused by name.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::stack::Shape;
use drover_crds::validation::{Kind, Schema};
use drover_crds::{NodeGroupSpec, manifest};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::region::{Region, SYSTEMS, admit, cases};
use crate::support::{group_id, merged, spec};

/// The fields that no template shows.
const NOT_IN_TEMPLATES: [&str; 19] = [
    // They steer the reconciler, and are tested with it.
    "cluster",
    "adopt",
    "desiredCapacity",
    "rollout",
    "drain",
    "repair",
    "maxNodeAge",
    "maintenanceWindows",
    "deletionPolicy",
    "suspend",
    "asgSuspendProcesses",
    "propagateASGTags",
    // Only what would hold anyway is accepted.
    "name",
    "containerRuntime",
    "outpostARN",
    "localZones",
    "ssh.publicKeyPath",
    // They have one value.
    "asgMetricsCollection.granularity",
    "instanceMarketOptions.marketType",
];

fn spec_schema() -> Schema {
    Kind::NodeGroup.schema().field("spec").unwrap()
}

pub fn every_field() -> BTreeMap<String, Value> {
    cases("every-field")
}

/// Each field that has no fields within it, with its schema. A list stands for its items.
pub fn leaves(schema: Schema, prefix: &str) -> Vec<(String, Schema)> {
    let fields = schema.fields().chain(schema.items().fields());
    let within: Vec<_> = fields.flat_map(|(name, field)| leaves(field, &format!("{prefix}.{name}"))).collect();
    if within.is_empty() { vec![(prefix[1..].into(), schema)] } else { within }
}

/// The JSON pointers at which a spec has the field.
fn places(value: &Value, path: &[&str], pointer: &str) -> Vec<String> {
    match (value, path) {
        (Value::Null, _) => Vec::new(),
        (_, []) => vec![pointer.into()],
        (Value::Array(items), _) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| places(item, path, &format!("{pointer}/{index}")))
            .collect(),
        (_, [name, rest @ ..]) => places(&value[name], rest, &format!("{pointer}/{name}")),
    }
}

/// The spec with another value there, or with none.
fn changed(spec: &Value, pointer: &str, schema: Schema) -> Value {
    let (mut spec, (parent, name)) = (spec.clone(), pointer.rsplit_once('/').unwrap());
    let old = spec.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(name).unwrap();
    let is_required = serde_json::from_value::<NodeGroupSpec>(merged(json!({"cluster": "dev"}), spec.clone())).is_err();
    spec.pointer_mut(parent).unwrap()[name] = match old {
        Value::Bool(old) => json!(!old),
        Value::Number(old) if is_required => json!(old.as_u64().unwrap() + 1),
        Value::String(old) if is_required => {
            json!(schema.choices().find(|choice| *choice != old).map_or(format!("{old}0"), String::from))
        }
        _ => return spec,
    };
    spec
}

fn made_from(spec: &Value) -> Option<[Value; 2]> {
    let region = Region::new(spec.clone());
    Some([region.resources().ok()?, region.role().ok()?["Resources"]["Role"]["Properties"].take()])
}

#[test]
fn each_field_changes_what_aws_is_asked_for() {
    let specs: Vec<_> = every_field().into_values().map(|spec| (made_from(&spec).unwrap(), spec)).collect();
    let has_effect = |field: &str, schema: Schema| {
        specs.iter().any(|(before, spec)| {
            let places = places(spec, &field.split('.').collect::<Vec<_>>(), "");
            places.iter().any(|place| made_from(&changed(spec, place, schema)).is_some_and(|after| after != *before))
        })
    };
    let mut fields = leaves(spec_schema(), "");
    assert!(fields.len() > 100);
    let is_excused =
        |field: &str| NOT_IN_TEMPLATES.iter().any(|it| field == *it || field.starts_with(&format!("{it}.")));
    fields.retain(|(field, schema)| !is_excused(field) && !has_effect(field, *schema));
    assert_eq!(fields.into_iter().map(|(field, _)| field).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_field_replaces_the_nodes_unless_it_is_known_to_change_in_place() {
    let shape = |fields: &Value| Shape::of(&spec(fields.clone()));
    let specs = every_field();
    let rolls = |field: &str, schema: Schema| {
        specs.values().any(|fields| {
            let pointer = format!("/{field}");
            !fields[field].is_null() && shape(&changed(fields, &pointer, schema)) != shape(fields)
        })
    };
    let staying = spec_schema().fields().filter(|(field, schema)| !rolls(field, *schema));
    assert_snapshot!("replace_no_node", staying.map(|(field, _)| field).collect::<Vec<_>>().join("\n"));
}

#[test]
fn the_specs_with_every_field_are_admitted_and_give_these_resources() {
    for (name, spec) in every_field() {
        let region = Region::new(admit(spec).unwrap());
        if !name.starts_with("by-") {
            assert_snapshot!(name.clone(), serde_saphyr::to_string(&region.resources().unwrap()).unwrap());
        }
        if name == "self-managed" {
            assert_snapshot!("role", serde_saphyr::to_string(&region.role().unwrap()).unwrap());
        }
    }
}

/// Users' accounts hold these names. If one changes, an upgrade replaces their nodes.
#[test]
fn the_revision_names_of_the_specs_with_every_field_never_change() {
    let names = every_field().into_iter().map(|(name, fields)| {
        let spec = spec(fields);
        format!("{name}: {} {}", group_id().revision_name(&Shape::of(&spec)), group_id().role_stack_name(&spec))
    });
    assert_snapshot!("names", names.collect::<Vec<_>>().join("\n"));
}

#[test]
fn each_way_of_booting_reads_a_field_or_refuses_it_by_name() {
    let node_config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig";
    let fields = [
        ("preBootstrapCommands", json!(["marker"]), "marker"),
        ("overrideBootstrapCommand", json!(format!("# marker\n{node_config}")), "marker"),
        ("kubeletExtraConfig", json!({"marker": 1}), "marker"),
        ("bottlerocket", json!({"settings": {"motd": "marker"}}), "marker"),
        ("maxPodsPerNode", json!(4321), "4321"),
        ("clusterDNS", json!("10.9.8.7"), "10.9.8.7"),
    ];
    let mut table = Vec::new();
    for family in SYSTEMS {
        for (type_, ami) in [("SelfManaged", "auto"), ("Managed", "auto"), ("Managed", "ami-1")] {
            let is_read = |(field, value, marker): &&(&str, Value, &str)| {
                match admit(json!({"type": type_, "amiFamily": family, "ami": ami, *field: value})) {
                    Ok(spec) => assert!(Region::new(spec.clone()).user_data().unwrap().contains(marker), "{spec}"),
                    Err(complaints) => {
                        assert!(
                            complaints.iter().all(|it| it.starts_with(&format!("spec.{field}:"))),
                            "{complaints:?}"
                        );
                        return false;
                    }
                }
                true
            };
            let read: Vec<_> = fields.iter().filter(is_read).map(|(field, ..)| *field).collect();
            table.push(format!("{family} {type_} {ami}: {}", read.join(" ")));
        }
    }
    assert_snapshot!("read_at_boot", table.join("\n"));
}

/// The messages of the rules in a schema, and of those beneath it.
fn messages(schema: &Value) -> Vec<&str> {
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let within = fields.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    rules.filter_map(|rule| rule["message"].as_str()).chain(within.flat_map(messages)).collect()
}

#[test]
fn what_aws_would_refuse_or_ignore_is_refused_at_apply_and_each_rule_can_fire() {
    let mut heard = String::new();
    let mut refused = cases::<Vec<(String, String, Value)>>("refused");
    let long = json!({"preBootstrapCommands": vec!["a".repeat(16_000); 9]});
    refused.push(("preBootstrapCommands".into(), "131072 characters".into(), long));
    for (field, words, spec) in refused {
        let complaints = admit(spec.clone()).expect_err(&spec.to_string());
        let field = format!("spec.{field}");
        let is_expected = |it: &String| it.starts_with(field.trim_end_matches('.')) && it.contains(&words);
        assert!(complaints.iter().any(is_expected), "{spec}: {complaints:?}");
        heard.extend(complaints);
    }
    let [_, definition, _] = manifest::definitions();
    let spec = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let unheard: BTreeSet<_> = messages(spec).into_iter().filter(|message| !heard.contains(message)).collect();
    // Only an update can break this one.
    assert_eq!(unheard, ["cannot change; make another resource for the other cluster"].into());
}

#[test]
fn what_eksctl_prints_for_a_dry_run_means_the_same_as_leaving_its_defaults_out() {
    for (type_, block) in cases::<BTreeMap<String, Value>>("dry-run") {
        let mut short = json!({"type": type_, "privateNetworking": false});
        for field in ["labels", "tags", "desiredCapacity"] {
            short[field] = block[field].clone();
        }
        let mut pasted = block;
        (pasted["cluster"], pasted["type"]) = (json!("dev"), json!(type_));
        // The API server stores the nulls, so the operator must read them.
        let stored: NodeGroupSpec = serde_json::from_value(pasted.clone()).unwrap();
        let (pasted, short) = (Region::new(admit(pasted).unwrap()), Region::new(short));
        assert_eq!(stored, pasted.spec);
        assert_eq!(Shape::of(&pasted.spec), Shape::of(&short.spec));
        assert_eq!(pasted.role(), short.role());
        assert_eq!(pasted.user_data(), short.user_data());
        assert_eq!(pasted.resources().unwrap()["NodeGroup"], short.resources().unwrap()["NodeGroup"]);
    }
}
