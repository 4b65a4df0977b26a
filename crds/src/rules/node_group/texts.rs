//! The forms of the names and ids that a NodeGroup holds.

use std::borrow::Cow;

use kube::core::Rule;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::rules::{matching, rule, string_schemas};

const INSTANCE_TYPE: &str = "[a-z][a-z0-9-]*[.][a-z0-9-]+";
const ONE_INSTANCE_TYPE: &str = "must be one EC2 instance type, such as m6i.large";
const POLICY_ARN: &str = "arn:aws[a-z-]*:iam::(aws|[0-9]+):policy(/[A-Za-z0-9_+=,.@-]+)+";
const TAG_TEXT: &str = "must be ASCII letters, digits, spaces and _.:/=+-@, which every AWS service takes in a tag";

string_schemas! {
    InstanceType: 64, [matching(INSTANCE_TYPE, ONE_INSTANCE_TYPE)];
    InstanceTypeOrMixed: 64, [matching(&format!("(mixed|{INSTANCE_TYPE})"), ONE_INSTANCE_TYPE)];
    Ami: 64, [matching("(auto|auto-ssm|ami-[0-9a-z]+)", "must be an image id, such as ami-0123456789abcdef0")];
    Subnet: 255, [matching(
        "[A-Za-z0-9][A-Za-z0-9 _.:/=+@-]*",
        "must be a subnet id such as subnet-0123456789abcdef0, a CIDR block or a Name tag",
    )];
    Zone: 64, [matching("[a-z]{2,4}(-[a-z0-9]+)+", "must be an availability zone, such as eu-west-1a")];
    SecurityGroupId: 64, [id("sg", "security group")];
    SnapshotId: 64, [id("snap", "snapshot")];
    ReservationId: 64, [id("cr", "capacity reservation")];
    LaunchTemplateId: 64, [id("lt", "launch template")];
    LaunchTemplateVersion: 16, [matching("[1-9][0-9]{0,8}", "must be a version number in quotes, such as \"2\"")];
    StackName: 128, [matching("[A-Za-z][A-Za-z0-9-]*", "must be a stack's name, not its ARN")];
    DeviceName: 32, [matching("(/dev/sd|/dev/xvd|xvd)[a-z][a-z0-9]{0,2}", "must be a device, such as /dev/sdf")];
    KmsKey: 2048, [matching("[A-Za-z0-9][A-Za-z0-9:/_-]*", "must be a KMS key's id, alias or ARN")];
    ResourceGroupArn: 1600, [matching("arn:aws[a-z-]*:resource-groups:[A-Za-z0-9:/_.-]+", "must be a resource group's ARN")];
    TargetGroupArn: 511, [matching(
        "arn:aws[a-z-]*:elasticloadbalancing:[a-z0-9-]+:[0-9]+:targetgroup/[A-Za-z0-9-]+/[A-Za-z0-9]+",
        "must be a target group's ARN",
    )];
    PolicyArn: 700, [matching(POLICY_ARN, "must look like arn:aws:iam::111122223333:policy/NAME")];
    Boundary: 700, [matching(
        &format!("(None|{POLICY_ARN})"),
        "must look like arn:aws:iam::111122223333:policy/NAME, or be None",
    )];
    RoleName: 64, [matching("[A-Za-z0-9_+=,.@-]+", "must be letters, digits and _+=,.@-, without a path")];
    AwsName: 255, [matching("[A-Za-z0-9][A-Za-z0-9 _.:/=+@-]*", "must be a name in AWS, in ASCII")];
    KeyName: 255, [matching("[ -z|~]+", "must be an EC2 key pair's name, in ASCII and without braces")];
    PublicKey: 4096, [matching(
        r"(ssh-rsa|ssh-ed25519) [A-Za-z0-9+/=]+( [^\\n]*)?\\s*",
        "must be one RSA or Ed25519 public key, as in a .pub file",
    )];
    TagValue: 256, [matching("[A-Za-z0-9 _.:/=+@-]*", TAG_TEXT)];
    InstanceName: 120, [matching("[A-Za-z0-9 _.:/=+@-]+", TAG_TEXT)];
    IpAddress: 45, [matching("([0-9]{1,3}([.][0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F:]+)", "must be one IP address")];
    Cidr: 49, [matching(
        "([0-9]{1,3}([.][0-9]{1,3}){3}/([12]?[0-9]|3[0-2])|[0-9a-f]*:[0-9a-f:]+/[0-9]{1,3})",
        "must be a CIDR block in lower case, such as 10.0.0.0/16, or 203.0.113.7/32 for one address",
    )];
    Command: 16_384, [rule(r"!self.matches('\\x00')", "holds a NUL, which no script can; remove it")];
    Granularity: 16, [rule("self == '1Minute'", "must be 1Minute, the only one that Auto Scaling has")];
    ScalingMetric: 64, [matching("(Group|WarmPool)[A-Za-z]+", "must be a metric such as GroupDesiredCapacity")];
    ScalingProcess: 32, [
        rule("!(self in ['Launch', 'Terminate'])", "is needed to replace nodes; set spec.suspend to freeze the group"),
        matching(
            "(Launch|Terminate|AddToLoadBalancer|AlarmNotification|AZRebalance|HealthCheck|InstanceRefresh|\
             ReplaceUnhealthy|ScheduledActions)",
            "must be AddToLoadBalancer, AlarmNotification, AZRebalance, HealthCheck, InstanceRefresh, \
             ReplaceUnhealthy or ScheduledActions",
        ),
    ];
    KeyPath: 4096, [rule("self == ''", "names a file, which the operator cannot read; put its text in publicKey")];
    Outpost: 2048, [rule("false", "Drover does not make nodes on Outposts; leave this group to eksctl")];
}

fn id(prefix: &str, what: &str) -> Rule {
    matching(&format!("{prefix}-[0-9a-z]+"), &format!("must be a {what}'s id, such as {prefix}-0123456789abcdef0"))
}

pub struct LocalZones;

impl JsonSchema for LocalZones {
    fn schema_name() -> Cow<'static, str> {
        "LocalZones".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let rules = [rule("false", "is not supported; name the Local Zone's subnets in spec.subnets")];
        json_schema!({"type": "array", "items": {"type": "string"}, "x-kubernetes-validations": rules})
    }
}

pub struct Memory;

impl JsonSchema for Memory {
    fn schema_name() -> Cow<'static, str> {
        "Memory".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let rules = [rule(
            "type(self) == int ? self > 0 && self <= 999999 : self.matches('^(?i)[0-9]{1,6}([.][0-9]{1,3})? ?([mgt]i?b?)?$')",
            "must be an amount of memory, such as 16GiB or 512MiB; a bare number is GiB",
        )];
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 16, "x-kubernetes-validations": rules})
    }
}
