//! A region that has whatever a spec names, and the way from a spec to its templates.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::cluster::Cluster;
use drover_core::group::resolve::{self, CustomImage, Hardware, LaunchTemplate, Lookups, Profile, WindowsSupport};
use drover_core::group::{choose_image, role_to_be};
use drover_core::report::Report;
use drover_core::stack::{Accelerator, Architecture, Record, Shape, template};
use drover_core::text::short_hash;
use drover_crds::validation::{API_VERSION, Kind};
use drover_crds::{NodeGroupSpec, System};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::{arn, cluster, group_id, iam, lookups, merged, spec};

pub const LAUNCH_DATA: &str = "/Resources/LaunchTemplate/Properties/LaunchTemplateData";

/// One family for each way of booting.
pub const SYSTEMS: [&str; 5] = ["AmazonLinux2023", "AmazonLinux2", "Bottlerocket", "Ubuntu2404", WINDOWS];
pub const WINDOWS: &str = "WindowsServer2022CoreContainer";

pub struct Region {
    pub cluster: Cluster,
    pub lookups: Lookups,
    pub spec: NodeGroupSpec,
}

impl Region {
    pub fn new(patch: Value) -> Self {
        let (spec, mut lookups) = (spec(patch), lookups());
        lookups.hardware.push(Hardware {
            name: "p4d.24xlarge".into(),
            accelerator: Some(Accelerator::Nvidia),
            devices: 8,
            vcpus: 96,
            has_enclaves: true,
            fabric_cards: 4,
            ..lookups.hardware[1].clone()
        });
        for subnet in &mut lookups.subnets {
            subnet.name = subnet.name.take().map(|name| format!("dev-{name}"));
        }
        let is_on_sda = matches!(spec.family().system(), System::Ubuntu { .. } | System::Windows { .. });
        let root = if is_on_sda { "/dev/sda1" } else { "/dev/xvda" };
        lookups.custom_image = spec.custom_ami().map(|_| CustomImage {
            architecture: Architecture::X86,
            node_type: spec.family().node_type(),
            root_device: root.into(),
            volumes: vec![(root.into(), 30)],
        });
        lookups.launch_template = spec.launch_template.as_ref().map(|template| LaunchTemplate {
            version: template.version.clone().unwrap_or("1".into()),
            ..LaunchTemplate::default()
        });
        lookups.profile =
            spec.profile_arn().map(|profile| Profile { arn: profile.parse().unwrap(), role: Some(arn("role/nodes")) });
        lookups.windows = WindowsSupport {
            has_ipam: true,
            cluster_role: iam("role/cluster"),
            cluster_policies: vec!["arn:aws:iam::aws:policy/AmazonEKSVPCResourceController".into()],
            has_linux_nodes: true,
        };
        Self { cluster: cluster(), lookups, spec }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn use_ipv6(&mut self) {
        self.cluster.service_cidr = "fd12:3456:789a::/108".into();
        self.lookups.subnets.iter_mut().for_each(|subnet| subnet.assigns_ipv6 = true);
    }

    /// The revision's template. Each published image has an id of its own.
    pub fn revision(&self) -> Result<Value, Report> {
        let Self { cluster, spec, .. } = self;
        let (mut lookups, choice) = (self.lookups.clone(), choose_image(spec, cluster, None)?);
        let version = &choice.kubernetes_version;
        let parameters = resolve::flavour(spec, &lookups).map(|it| it.parameters(version, choice.release.as_deref()));
        let parameters = parameters.filter(|_| lookups.image_id.is_some());
        lookups.image_id = parameters.as_ref().map(|parameters| format!("ami-{}", short_hash(&parameters.id)));
        lookups.release_version = match parameters {
            Some(parameters) if parameters.release == parameters.id => lookups.image_id.clone(),
            _ => Some(choice.release.clone().unwrap_or(format!("{version}.2-20260201"))),
        };
        let found = resolve::resolve(spec, cluster, &lookups, &choice, None)?;
        let record = &Record::new(spec, found.with_role(found.role.clone().unwrap_or(role_to_be(cluster))));
        let revision = template::Revision { cluster, id: &group_id(), spec, record, particulars: &found.particulars };
        Ok(serde_json::from_str(&revision.render()?).unwrap())
    }

    pub fn role(&self) -> Result<Value, Report> {
        Ok(serde_json::from_str(&template::role(&self.cluster, &group_id(), &self.spec)?).unwrap())
    }

    /// What AWS is to make of the revision: not its record, nor the hash in its names, which any field changes.
    pub fn resources(&self) -> Result<Value, Report> {
        let mut resources = self.revision()?["Resources"].take();
        resources["NodeGroup"].as_object_mut().unwrap().remove("Metadata");
        if let Some(encoded) = resources.pointer_mut("/LaunchTemplate/Properties/LaunchTemplateData/UserData") {
            *encoded = decoded(encoded).into();
        }
        let name = group_id().revision_name(&Shape::of(&self.spec));
        Ok(serde_json::from_str(&resources.to_string().replace(&name, "REVISION")).unwrap())
    }

    /// Empty if there is none.
    pub fn user_data(&self) -> Result<String, Report> {
        Ok(user_data_of(&self.revision()?))
    }
}

pub fn user_data_of(template: &Value) -> String {
    template.pointer(&format!("{LAUNCH_DATA}/UserData")).map(decoded).unwrap_or_default()
}

fn decoded(encoded: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}

/// The spec as the API server would store it, or each of its complaints as `field: message`.
pub fn admit(patch: Value) -> Result<Value, Vec<String>> {
    let mut spec = json!({"cluster": "dev", "type": "SelfManaged"});
    // Not a merge patch, so that nulls get as far as the schema.
    let Value::Object(fields) = patch else { panic!("{patch} is no spec") };
    spec.as_object_mut().unwrap().extend(fields);
    let head = json!({"apiVersion": API_VERSION, "kind": "NodeGroup", "metadata": {"name": "workers"}});
    let mut resource = merged(head, json!({"metadata": {"namespace": "platform"}}));
    resource["spec"] = spec;
    match Kind::NodeGroup.admit(resource) {
        Ok(mut stored) => Ok(stored["spec"].take()),
        Err(violations) => Err(violations.iter().map(|it| format!("{}: {}", it.path, it.message)).collect()),
    }
}

pub fn cases<T: DeserializeOwned>(name: &str) -> T {
    let path = format!("{}/../../tests/data/node-groups/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}
