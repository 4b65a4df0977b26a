//! A revision's template as it is in AWS. Updates patch it, so a newer Drover's rendering never reaches old nodes.

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_crds::{GroupType, Reason};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parts::{LAUNCH_DATA, group_id, launch_data};
use super::{SshRules, managed_group, retagging, scaling_group, to_text};
use crate::report::Report;
use crate::stack::boot::{self, Registration};
use crate::stack::{GroupId, Record};

/// Version 2 only adds fields to version 1, so both are read alike.
const RECORD_VERSION: &str = "2";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployed {
    /// As text, since a fleet's worth of parsed JSON is many times the size, and an update is rare.
    #[serde(skip)]
    template: Option<String>,
    has_size: bool,
    on_demand_base: u32,
    has_spot: bool,
    pub record: Record,
}

impl Deployed {
    pub fn read(text: &str) -> Result<Self, String> {
        let template: Value = serde_json::from_str(text).map_err(|_| "its template is not JSON")?;
        let group = &template["Resources"][group_id(&template)];
        let stored = &group["Metadata"]["Drover"];
        let record: Record = match (stored["Version"].as_str(), stored["Record"].as_str()) {
            (Some("1" | RECORD_VERSION), Some(record)) => {
                serde_json::from_str(record).map_err(|error| error.to_string())?
            }
            (None, _) | (Some("1" | RECORD_VERSION), None) => return Err("its template has no record".into()),
            (Some(version), _) => return Err(format!("its record has version {version}, from a newer Drover")),
        };
        let scaling = &group["Properties"]["ScalingConfig"];
        let is_whole = match record.type_ {
            GroupType::SelfManaged if record.adopted.is_some() => scaling.is_null(),
            GroupType::SelfManaged => scaling.is_null() && template.pointer(LAUNCH_DATA).is_some_and(Value::is_object),
            GroupType::Managed => scaling.is_object(),
        };
        if !is_whole || !group["Properties"].is_object() {
            return Err("its template has been rewritten".into());
        }
        // eksctl writes its numbers as text.
        let shares = &group["Properties"]["MixedInstancesPolicy"]["InstancesDistribution"];
        let share = |field: &str| shares[field].to_string().trim_matches('"').parse::<u32>().ok();
        Ok(Self {
            template: Some(text.into()),
            has_size: !scaling["DesiredSize"].is_null(),
            on_demand_base: share("OnDemandBaseCapacity").unwrap_or(0),
            has_spot: share("OnDemandPercentageAboveBaseCapacity").is_some_and(|percent| percent < 100)
                || launch_data(&template)["InstanceMarketOptions"]["MarketType"] == "spot",
            record,
        })
    }

    /// An eksctl template with the record written into it.
    pub(crate) fn of_eksctl(mut template: Value, id: &GroupId, record: &Record) -> Result<Self, String> {
        let group = group_id(&template);
        write_settings(&mut template["Resources"][group], id, record);
        Self::read(&to_text(template).map_err(|report| report.message)?)
    }

    pub fn json(&self) -> Value {
        self.template.as_ref().map_or(Value::Null, |text| serde_json::from_str(text).expect("it was read as JSON"))
    }

    /// Whether it comes from a summary, which has all but the template itself.
    pub fn is_recalled(&self) -> bool {
        self.template.is_none()
    }

    pub fn ssh_rules(&self) -> Option<SshRules> {
        self.record.shape.sets("ssh").then(|| SshRules::read(&self.json(), self.record.family()))?
    }

    /// EKS needs a size at creation, which a later update or rollback would apply again over the autoscaler's.
    pub fn has_size(&self) -> bool {
        self.has_size
    }

    pub fn on_demand_base(&self) -> u32 {
        self.on_demand_base
    }

    /// Whether its own Auto Scaling group launches Spot instances.
    pub fn has_spot(&self) -> bool {
        self.has_spot
    }

    /// A managed revision's launch template is left alone: EKS would roll the nodes. So is eksctl's.
    pub fn patched(&self, id: &GroupId, record: &Record) -> Result<String, Report> {
        let (mut template, mut record) = (self.json(), record.clone());
        if let Some(tags) = &record.settings.tags
            && !self.record.has_tags(tags)
        {
            record.edited_tags = retagging::write(&mut template, id, &self.record, tags);
        }
        let (record, group) = (&record, group_id(&template));
        let group = &mut template["Resources"][group];
        if let Some(Value::Object(scaling)) = group.pointer_mut("/Properties/ScalingConfig") {
            scaling.remove("DesiredSize");
        }
        write_settings(group, id, record);
        let (old, new) = (&self.record.settings, &record.settings);
        if record.can_change_launch_template() && (&old.labels, &old.taints) != (&new.labels, &new.taints) {
            write_registration(&mut template, id, record)?;
        }
        to_text(template)
    }
}

/// Writes the record, and everything that changes in place, into the resource of the group.
pub(super) fn write_settings(group: &mut Value, id: &GroupId, record: &Record) {
    // On a resource, because a change to the template's own metadata counts as no update.
    let mut stored = json!(record);
    stored.sort_all_objects();
    group["Metadata"]["Drover"] = json!({"Version": RECORD_VERSION, "Record": stored.to_string()});
    match record.type_ {
        GroupType::SelfManaged => scaling_group::write_settings(&mut group["Properties"], &record.settings),
        GroupType::Managed => {
            let mut accepted = group["Properties"]["Labels"].as_object().cloned().unwrap_or_default();
            managed_group::write_settings(&mut group["Properties"], id, &record.settings);
            // eksctl may have given EKS a label that Drover would not, and EKS would now take it off the nodes.
            accepted.retain(|key, value| record.settings.labels.get(key).is_some_and(|wanted| value == wanted));
            for (key, value) in accepted {
                group["Properties"]["Labels"][key] = value;
            }
        }
    }
}

fn write_registration(template: &mut Value, id: &GroupId, record: &Record) -> Result<(), Report> {
    let rewritten = || {
        let message = "someone has rewritten the user data in the group's stack, so its labels and taints cannot be \
                       changed; run `drover rollout restart`, which replaces the stack";
        Report::stalled(Reason::StackConflict, message)
    };
    let encoded = template.pointer_mut(&format!("{LAUNCH_DATA}/UserData")).ok_or_else(rewritten)?;
    let text = encoded.as_str().and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
    let registration = Registration::of(id, &record.settings);
    let patched = text.and_then(|text| boot::with_registration(&text, record.family(), &registration));
    *encoded = json!(BASE64_STANDARD.encode(patched.ok_or_else(rewritten)??));
    Ok(())
}
