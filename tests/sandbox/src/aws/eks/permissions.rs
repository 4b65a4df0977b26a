//! Which permissions a call to EKS needs.

use super::access::{self, api::PRINCIPAL};
use crate::aws::iam::Access;
use crate::aws::{Cloud, Request, Tags};
use crate::kubernetes::{items, string_map, text};

/// Each condition key, and the parameter that it tests.
const CONDITIONS: [(&str, &str); 8] = [
    ("eks:principalArn", "/principalArn"),
    ("eks:accessEntryType", "/type"),
    ("eks:username", "/username"),
    ("eks:kubernetesGroups", "/kubernetesGroups"),
    ("eks:policyArn", "/policyArn"),
    ("eks:accessScope", "/accessScope/type"),
    ("eks:namespaces", "/accessScope/namespaces"),
    ("aws:TagKeys", "/tagKeys"),
];

impl Cloud {
    pub(in crate::aws) fn eks_access(&self, action: &str, request: &Request) -> Vec<Access> {
        let (input, (resource, resource_tags)) = (&request.input, self.eks_resource(action, request));
        let tags = string_map(&input["tags"]);
        let access = |action| {
            let mut access = Access::new(action, &resource).with_resource_tags(&resource_tags).with_request_tags(&tags);
            for (key, value) in CONDITIONS.iter().filter_map(|(key, path)| Some((key, input.pointer(path)?))) {
                let values = value.as_str().into_iter().chain(items(value).iter().map(text));
                access = values.fold(access, |access, value| access.with(key, value));
            }
            access
        };
        let mut needed = vec![access(action)];
        if action == "eks:CreateAccessEntry" {
            needed.extend((!tags.is_empty()).then(|| access("eks:TagResource")));
            needed.extend(Access::pass_to_entry(text(&input[PRINCIPAL]), text(&input["type"])));
        }
        needed
    }

    fn eks_resource(&self, action: &str, request: &Request) -> (String, Tags) {
        let (scope, input) = (&request.scope, &request.input);
        let cluster = input["clusterName"].as_str().unwrap_or("*");
        let untagged = |resource: String| (scope.arn("eks", &resource), Tags::new());
        if action == "eks:ListAccessPolicies" {
            ("*".into(), Tags::new())
        } else if let Some(arn) = input["resourceArn"].as_str() {
            (arn.into(), access::api::tagged(self, request).map(|(_, stored)| stored.entry.tags).unwrap_or_default())
        } else if let Some(principal) = input[PRINCIPAL].as_str().filter(|_| action != "eks:CreateAccessEntry")
            && let Ok(cluster) = self.cluster(scope, cluster)
        {
            let absent = |_| (cluster.entry_arn(principal, "*"), Tags::new());
            cluster.entry(principal).map_or_else(absent, |stored| (stored.arn, stored.entry.tags))
        } else if let Some(name) = input["nodegroupName"].as_str() {
            let absent = |_| untagged(format!("nodegroup/{cluster}/{name}/*"));
            self.node_group(scope, cluster, name).map_or_else(absent, |group| (group.arn.clone(), group.tags.clone()))
        } else if let Some(name) = input["fargateProfileName"].as_str() {
            untagged(format!("fargateprofile/{cluster}/{name}/*"))
        } else {
            untagged(format!("cluster/{cluster}"))
        }
    }
}

impl Access {
    /// What an access entry of this type needs besides its own action.
    pub fn pass_to_entry(role_arn: &str, kind: &str) -> Option<Self> {
        ["EC2_LINUX", "EC2_WINDOWS"].contains(&kind).then(|| Self::pass_role(role_arn, "eks.amazonaws.com"))
    }
}
