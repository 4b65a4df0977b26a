//! A managed group as eksctl makes it, for [`GroupSpec::ADOPTING`] to take over.

use std::collections::BTreeMap;

use drover_core::stack::{Stack, Status};
use serde_json::json;

use super::cloud::{CloudStack, NodeGroup};
use super::recipe::Recipe;
use super::resources::{EKSCTL_STACK, LABEL};
use super::state::World;
use crate::history::{ADOPTER, GroupSpec, Who};

impl World {
    pub(super) fn create_eksctl_group(&mut self) {
        if self.cloud.stacks.contains_key(EKSCTL_STACK) || self.cloud.revisions_of(ADOPTER).next().is_some() {
            return;
        }
        let (spec, role) = (GroupSpec::ADOPTING, Who::Nodes.arn());
        let labels = BTreeMap::from([(LABEL.to_owned(), spec.label.to_string())]);
        let volume =
            json!({"Encrypted": true, "Iops": 3000, "Throughput": 125, "VolumeSize": spec.disk, "VolumeType": "gp3"});
        let template = json!({"Resources": {
            "LaunchTemplate": {"Type": "AWS::EC2::LaunchTemplate", "Properties": {"LaunchTemplateData": {
                "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": volume}],
                "MetadataOptions": {"HttpPutResponseHopLimit": 2, "HttpTokens": "required"},
                "SecurityGroupIds": ["sg-cluster"],
            }}},
            "ManagedNodeGroup": {"Type": "AWS::EKS::Nodegroup", "Properties": {
                "AmiType": "AL2023_x86_64_STANDARD",
                "InstanceTypes": ["m5.large"],
                "Labels": labels,
                "LaunchTemplate": {"Id": {"Ref": "LaunchTemplate"}},
                "NodeRole": role,
                "NodegroupName": "old",
                "ScalingConfig": {"DesiredSize": spec.size, "MinSize": 1, "MaxSize": 4},
            }},
        }});
        let tags = [("alpha.eksctl.io/cluster-name", "dev"), ("alpha.eksctl.io/nodegroup-name", "old")];
        let id = format!("{EKSCTL_STACK}/{}", self.next_serial());
        let stack = CloudStack {
            stack: Stack {
                id: id.clone(),
                name: EKSCTL_STACK.into(),
                status: Status("CREATE_IN_PROGRESS".into()),
                created: jiff::Timestamp::UNIX_EPOCH,
                updated: None,
                tags: tags.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
                outputs: BTreeMap::new(),
            },
            group: ADOPTER,
            template: template.to_string().into(),
            token: String::new(),
            is_protected: true,
            nodes: Some(NodeGroup {
                name: "old".into(),
                recipe: Recipe::of_spec(spec),
                role,
                labels,
                bounds: (1, 4),
                initial_size: spec.size,
                has_hook: false,
                trusts_new_authority: false,
                scaling_group: None,
                managed: None,
            }),
        };
        self.cloud_mut().stacks.insert(EKSCTL_STACK.into(), stack);
        self.build(&id);
        self.advance(&id, "CREATE_IN_PROGRESS", "CREATE_COMPLETE");
    }
}
