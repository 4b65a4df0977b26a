//! What a call to CloudFormation is about to destroy, noted while it is still there.

use serde_json::Value;

use super::{Loss, Recorder, Removal, StackState};
use crate::aws::cloudformation::Stack;
use crate::aws::{Cloud, Owner, Request};
use crate::kubernetes::text;

/// What others may have come to rely on, and so outlives a roll.
const SHARED_TYPES: [&str; 3] = ["AWS::IAM::Role", "AWS::IAM::InstanceProfile", "AWS::EC2::SecurityGroup"];
const NODE_TYPES: [&str; 2] = ["AWS::AutoScaling::AutoScalingGroup", "AWS::EKS::Nodegroup"];

impl Recorder {
    /// The protection that a call of the operator's lifts, and what it deletes of a stack that Drover did not make.
    pub fn foresee_removals(&self, cloud: &Cloud, action: &str, request: &Request) -> Vec<Removal> {
        let input = &request.input;
        let stack = match cloud.stack(&request.scope, text(&input["StackName"])) {
            Ok(stack) if request.cause.by_operator && !stack.status.is_deleting_or_deleted() => stack,
            _ => return Vec::new(),
        };
        let lifts_protection = stack.is_protected && input["EnableTerminationProtection"] == "false";
        let losses = match action {
            "UpdateTerminationProtection" if lifts_protection => vec![Loss::Protection],
            "DeleteStack" if !self.is_drovers(stack) => vec![Loss::Stack],
            "UpdateStack" if !self.is_drovers(stack) => {
                let template = serde_json::from_str(text(&input["TemplateBody"]));
                template.map(|template| dropped(&stack.template.json, &template)).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let owner = Owner::of(&stack.tags);
        let removal = |loss| Removal {
            loss,
            stack: stack.name.clone(),
            nodes: StackState::of(cloud, stack).nodes,
            owner: owner.clone(),
            is_cluster_gone: owner.as_ref().is_some_and(|it| cloud.clusters.iter().all(|c| c.name != it.cluster)),
            revision: request.cause.revision,
        };
        losses.into_iter().map(removal).collect()
    }

    /// An adopted stack gets Drover's tags too, but only those of an earlier release also have its kind of name.
    fn is_drovers(&self, stack: &Stack) -> bool {
        self.has_seen_created(&stack.id) || (stack.name.starts_with("drover-") && Owner::of(&stack.tags).is_some())
    }
}

fn dropped(before: &Value, after: &Value) -> Vec<Loss> {
    let loss = |(id, resource): (&String, &Value)| {
        let kind = text(&resource["Type"]);
        if after["Resources"][id]["Type"] == kind || resource["DeletionPolicy"] == "Retain" {
            None
        } else if NODE_TYPES.contains(&kind) {
            Some(Loss::Nodes)
        } else {
            SHARED_TYPES.contains(&kind).then(|| Loss::Resource(id.clone()))
        }
    };
    before["Resources"].as_object().into_iter().flatten().filter_map(loss).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_update_loses_the_roles_and_nodes_that_it_neither_keeps_nor_retains() {
        let before = json!({"Resources": {
            "Group": {"Type": "AWS::EKS::Nodegroup"},
            "Kept": {"Type": "AWS::IAM::Role"},
            "Retained": {"Type": "AWS::IAM::Role", "DeletionPolicy": "Retain"},
            "Role": {"Type": "AWS::IAM::Role"},
            "Template": {"Type": "AWS::EC2::LaunchTemplate"},
        }});
        let after = json!({"Resources": {"Kept": {"Type": "AWS::IAM::Role"}}});
        assert_eq!(dropped(&before, &after), [Loss::Nodes, Loss::Resource("Role".into())]);
        assert_eq!(dropped(&before, &before), []);
    }
}
