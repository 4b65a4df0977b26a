//! Who can reach the nodes' SSH or Remote Desktop port, in Drover's templates and in eksctl's.

use std::collections::BTreeSet;

use drover_crds::{AmiFamily, NodeType, Ssh};
use serde_json::{Value, json};

use super::parts::{group_id, items};

const SSH: u16 = 22;
const REMOTE_DESKTOP: u16 = 3389;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SshRules {
    pub port: u16,
    pub groups: BTreeSet<String>,
    pub cidrs: BTreeSet<String>,
}

impl SshRules {
    pub fn usual_port(family: AmiFamily) -> u16 {
        if family.node_type() == NodeType::Windows { REMOTE_DESKTOP } else { SSH }
    }

    /// `None` if the template opens neither port.
    pub fn read(template: &Value, family: AmiFamily) -> Option<Self> {
        let resources = template["Resources"].as_object()?;
        let remote = &template["Resources"][group_id(template)]["Properties"]["RemoteAccess"];
        if remote.is_object() {
            // EKS makes these rules, and without a source group it lets everyone in.
            let groups = texts(items(&remote["SourceSecurityGroups"]));
            let cidrs = groups.is_empty().then(|| Ssh::EVERYONE[0].into()).into_iter().collect();
            return Some(Self { port: Self::usual_port(family), groups, cidrs });
        }
        let all = || resources.values().flat_map(|resource| items(&resource["Properties"]["SecurityGroupIngress"]));
        [SSH, REMOTE_DESKTOP].into_iter().find_map(|port| {
            // CloudFormation takes a number in quotes too.
            let spellings = [json!(port), json!(port.to_string())];
            let rules: Vec<_> = all().filter(|rule| spellings.contains(&rule["FromPort"])).collect();
            let groups = texts(rules.iter().map(|rule| &rule["SourceSecurityGroupId"]));
            let cidrs = texts(rules.iter().flat_map(|rule| [&rule["CidrIp"], &rule["CidrIpv6"]]));
            (!rules.is_empty()).then_some(Self { port, groups, cidrs })
        })
    }

    pub fn is_open_to_everyone(&self) -> bool {
        Ssh::EVERYONE.iter().any(|everyone| self.cidrs.contains(*everyone))
    }
}

fn texts<'a>(values: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    values.into_iter().filter_map(Value::as_str).map(String::from).collect()
}
