use drover_core::access::{Arn, Key};
use serde_json::Value;

use crate::history::{Flaw, GroupSpec};

/// What in a spec needs new nodes, worked out apart from Drover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub is_managed: bool,
    /// `None` for one that Drover makes.
    role: Option<Key>,
    /// Its last digit tells the flaw.
    pub disk: u32,
}

impl Recipe {
    pub fn of_spec(spec: GroupSpec) -> Self {
        let flaw = Flaw::ALL.into_iter().zip(1..).find(|(flaw, _)| Some(*flaw) == spec.flaw);
        let disk = spec.disk + flaw.map_or(0, |(_, digit)| digit);
        Self { is_managed: spec.managed, role: spec.role.map(crate::history::Who::key), disk }
    }

    pub fn of_template(template: &Value, role: &Arn) -> Self {
        let property = |type_: &str| {
            let mut resources = template["Resources"].as_object().unwrap().values();
            resources.find(|resource| resource["Type"] == type_).map(|resource| &resource["Properties"])
        };
        let data = &property("AWS::EC2::LaunchTemplate").unwrap()["LaunchTemplateData"];
        Self {
            is_managed: property("AWS::EKS::Nodegroup").is_some(),
            role: (!role.name().starts_with("made-")).then(|| role.key()),
            disk: data["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"].as_u64().unwrap().try_into().unwrap(),
        }
    }

    pub fn flaw(&self) -> Option<Flaw> {
        Flaw::ALL.into_iter().zip(1..).find(|(_, digit)| self.disk % 10 == *digit).map(|(flaw, _)| flaw)
    }
}
