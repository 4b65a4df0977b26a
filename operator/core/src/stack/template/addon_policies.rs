//! The rights of the add-ons for which AWS has no managed policy.

use drover_crds::AddonPolicies;
use serde_json::{Value, json};

use crate::cluster::Cluster;

/// A service, and its actions between spaces.
type Actions<'a> = (&'a str, &'a str);

const AUTOSCALER: [Actions; 3] = [
    ("autoscaling", "Describe* SetDesiredCapacity TerminateInstanceInAutoScalingGroup"),
    (
        "ec2",
        "DescribeImages DescribeInstanceTypes DescribeLaunchTemplateVersions GetInstanceTypesFromInstanceRequirements",
    ),
    ("eks", "DescribeNodegroup"),
];
const MESH_DISCOVERY: [Actions; 2] = [
    ("route53", "ChangeResourceRecordSets CreateHealthCheck DeleteHealthCheck GetHealthCheck UpdateHealthCheck"),
    (
        "servicediscovery",
        "CreateService DeleteService DeregisterInstance Get* List* RegisterInstance UpdateInstanceCustomHealthStatus",
    ),
];
const EFS: [Actions; 2] = [
    ("elasticfilesystem", "*"),
    (
        "ec2",
        "CreateNetworkInterface DeleteNetworkInterface DescribeAvailabilityZones DescribeNetworkInterface* \
         DescribeSubnets ModifyNetworkInterfaceAttribute",
    ),
];
const WEB_ACLS: &str = "AssociateWebACL DisassociateWebACL GetWebACL GetWebACLForResource";
const LOAD_BALANCING: [Actions; 8] = [
    ("acm", "DescribeCertificate ListCertificates"),
    ("cognito-idp", "DescribeUserPoolClient"),
    (
        "ec2",
        "AuthorizeSecurityGroupIngress CreateSecurityGroup Describe* GetCoipPoolUsage GetSecurityGroupsForVpc \
         RevokeSecurityGroupIngress",
    ),
    (
        "elasticloadbalancing",
        "AddListenerCertificates CreateListener CreateRule DeleteListener DeleteRule DeregisterTargets Describe* \
         ModifyListener ModifyRule RegisterTargets RemoveListenerCertificates SetRulePriorities SetWebAcl",
    ),
    ("iam", "GetServerCertificate ListServerCertificates"),
    ("shield", "CreateProtection DeleteProtection DescribeProtection GetSubscriptionState"),
    ("waf-regional", WEB_ACLS),
    ("wafv2", WEB_ACLS),
];

pub(super) fn statements(addons: &AddonPolicies, cluster: &Cluster) -> Vec<Value> {
    let arn = |rest: &str| format!("arn:{}:{rest}", cluster.partition());
    let all = [
        (addons.auto_scaler, vec![allow(&AUTOSCALER, "*")]),
        (
            addons.external_dns || addons.cert_manager,
            vec![
                allow(&[("route53", "ChangeResourceRecordSets")], &arn("route53:::hostedzone/*")),
                allow(&[("route53", "ListHostedZones* ListResourceRecordSets ListTagsForResource*")], "*"),
            ],
        ),
        (addons.cert_manager, vec![allow(&[("route53", "GetChange")], &arn("route53:::change/*"))]),
        (addons.app_mesh || addons.app_mesh_preview, vec![allow(&MESH_DISCOVERY, "*")]),
        (addons.app_mesh, vec![allow(&[("appmesh", "*")], "*")]),
        (addons.app_mesh_preview, vec![allow(&[("appmesh-preview", "*")], "*")]),
        (addons.efs, vec![allow(&EFS, "*")]),
        (
            addons.fsx,
            vec![
                allow(&[("fsx", "*")], "*"),
                allow(
                    &[("iam", "AttachRolePolicy CreateServiceLinkedRole PutRolePolicy")],
                    &arn("iam::*:role/aws-service-role/*"),
                ),
            ],
        ),
        (addons.aws_load_balancer_controller || addons.alb_ingress, load_balancing(&arn)),
    ];
    all.into_iter().filter(|(is_wanted, _)| *is_wanted).flat_map(|(_, statements)| statements).collect()
}

/// The controller may change and delete only what carries its tag.
fn load_balancing(arn: &impl Fn(&str) -> String) -> Vec<Value> {
    let only_if = |condition: Value, mut statement: Value| {
        statement["Condition"] = condition;
        statement
    };
    let tagged = |whose: &str| json!({"Null": {format!("aws:{whose}Tag/elbv2.k8s.aws/cluster"): "false"}});
    let creating =
        |service: &str, actions: &[&str]| json!({"StringEquals": {format!("{service}:CreateAction"): actions}});
    let own = [
        ("ec2", "CreateTags DeleteSecurityGroup DeleteTags"),
        ("elasticloadbalancing", "AddTags DeleteLoadBalancer DeleteTargetGroup Modify* RemoveTags Set*"),
    ];
    let balancing = |actions| [("elasticloadbalancing", actions)];
    vec![
        allow(&LOAD_BALANCING, "*"),
        allow(&balancing("AddTags RemoveTags"), &arn("elasticloadbalancing:*:*:listener*")),
        only_if(tagged("Resource"), allow(&own, "*")),
        only_if(tagged("Request"), allow(&balancing("CreateLoadBalancer CreateTargetGroup"), "*")),
        only_if(
            creating("elasticloadbalancing", &["CreateLoadBalancer", "CreateTargetGroup"]),
            allow(&balancing("AddTags"), "*"),
        ),
        only_if(creating("ec2", &["CreateSecurityGroup"]), allow(&[("ec2", "CreateTags")], "*")),
        only_if(
            json!({"StringEquals": {"iam:AWSServiceName": "elasticloadbalancing.amazonaws.com"}}),
            allow(&[("iam", "CreateServiceLinkedRole")], "*"),
        ),
    ]
}

pub(super) fn allow(actions: &[Actions], resource: &str) -> Value {
    let actions =
        actions.iter().flat_map(|(service, names)| names.split(' ').map(move |name| format!("{service}:{name}")));
    json!({"Effect": "Allow", "Action": actions.collect::<Vec<_>>(), "Resource": resource})
}
