//! `AWS::EC2::SecurityGroup`, and the rules that are resources of their own.

use serde_json::Value;

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::ec2::{self, Direction, Rule};
use crate::aws::{Fields, Result, Tags, new_id};

const PROPERTIES: &[&str] =
    &["GroupDescription", "GroupName", "SecurityGroupEgress", "SecurityGroupIngress", "Tags", "VpcId"];

fn need_on_group(work: &Work, action: &str, id: &str, tags: &Tags) -> Result<()> {
    work.need(&[action], &work.scope.arn("ec2", &format!("security-group/{id}")), tags)
}

/// CloudFormation takes the default egress rule away when a template gives any other.
fn authorize(work: &mut Work, id: &str, rules: Vec<Rule>) -> Result<()> {
    let tags = work.cloud.security_group(work.scope, id)?.tags.clone();
    if rules.iter().any(|rule| rule.direction == Direction::Egress) {
        need_on_group(work, "ec2:RevokeSecurityGroupEgress", id, &tags)?;
    }
    for rule in rules {
        let action = format!("ec2:AuthorizeSecurityGroup{:?}", rule.direction);
        need_on_group(work, &action, id, &tags)?;
        work.need(&[&action], &work.scope.arn("ec2", "security-group-rule/*"), &Tags::new())?;
        work.cloud.authorize_rule(work.scope, id, rule.clone())?;
        work.cloud.authorized_rules.entry(work.stack.id.into()).or_default().push((rule, work.stack.order.cause));
    }
    Ok(())
}

fn revoke(work: &mut Work, id: &str, rule: &Rule) -> Result<()> {
    let Ok(group) = work.cloud.security_group(work.scope, id) else { return Ok(()) };
    need_on_group(work, &format!("ec2:RevokeSecurityGroup{:?}", rule.direction), id, &group.tags)?;
    work.cloud.revoke_rule(id, rule);
    Ok(())
}

pub struct SecurityGroup;

impl SecurityGroup {
    fn rules(properties: &Value) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for direction in [Direction::Ingress, Direction::Egress] {
            let known = [&Rule::PROPERTIES[..], &[direction.peer_property()]].concat();
            for rule in Fields::new(properties).objects(&format!("SecurityGroup{direction:?}"), &known)? {
                rules.push(Rule::parse(direction, rule)?);
            }
        }
        Ok(rules)
    }

    /// Whether the stack made this group with egress rules, so that none of those that it has is the default.
    fn has_inline_egress(work: &Work, id: &str) -> bool {
        let group = work.stack.resources.iter().find(|it| it.physical.as_ref().is_some_and(|it| it.id == id));
        group.is_some_and(|group| !group.definition.properties["SecurityGroupEgress"].is_null())
    }

    fn tags(work: &Work) -> Result<Tags> {
        let tags = work.tags(work.properties(PROPERTIES)?.tags("Tags")?);
        Ok(tags.into_iter().chain(work.system_tags()).collect())
    }
}

impl ResourceType for SecurityGroup {
    fn name(&self) -> &'static str {
        "AWS::EC2::SecurityGroup"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["GroupId", "VpcId"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["GroupDescription", "GroupName", "VpcId"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let (properties, rules) = (work.properties(PROPERTIES)?, Self::rules(&work.definition.properties)?);
        let (vpc_id, description) = (properties.required("VpcId")?, properties.required("GroupDescription")?);
        let mut group = ec2::SecurityGroup::new(work.scope, &vpc_id, &work.name("GroupName", 255)?, &description);
        group.id = work.take_reserved_id().unwrap_or(group.id);
        group.tags = Self::tags(work)?;
        work.need_to_create("CreateSecurityGroup", &work.scope.arn("ec2", "security-group/*"), &group.tags)?;
        work.need(&["ec2:CreateSecurityGroup"], &work.scope.arn("ec2", &format!("vpc/{vpc_id}")), &Tags::new())?;
        if rules.iter().any(|rule| rule.direction == Direction::Egress) {
            group.rules.clear();
        }
        let id = work.cloud.add_security_group(group)?;
        if let Err(error) = authorize(work, &id, rules) {
            work.cloud.security_groups.remove(&id);
            return Err(error);
        }
        Ok(Physical::new(&id, [("GroupId", &id), ("VpcId", &vpc_id)]))
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, before: &Definition) -> Result<()> {
        let (old, new) = (Self::rules(&before.properties)?, Self::rules(&work.definition.properties)?);
        let (tags, live) = (Self::tags(work)?, &work.cloud.security_group(work.scope, &physical.id)?.tags);
        need_on_group(work, "ec2:CreateTags", &physical.id, live)?;
        if live.keys().any(|key| !tags.contains_key(key)) {
            need_on_group(work, "ec2:DeleteTags", &physical.id, live)?;
        }
        work.cloud.security_groups.entry(physical.id.clone()).and_modify(|group| group.tags = tags);
        old.iter().filter(|rule| !new.contains(rule)).try_for_each(|rule| revoke(work, &physical.id, rule))?;
        authorize(work, &physical.id, new.into_iter().filter(|rule| !old.contains(rule)).collect())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let Some(group) = work.cloud.security_groups.get(&physical.id) else { return Ok(()) };
        need_on_group(work, "ec2:DeleteSecurityGroup", &group.id, &group.tags)?;
        work.cloud.delete_security_group(&physical.id)
    }
}

/// `AWS::EC2::SecurityGroupIngress` or `AWS::EC2::SecurityGroupEgress`.
pub struct LoneRule(pub Direction);

impl LoneRule {
    fn read(&self, work: &Work) -> Result<(String, Rule)> {
        let properties = work.properties(&[&Rule::PROPERTIES[..], &["GroupId", self.0.peer_property()]].concat())?;
        Ok((properties.required("GroupId")?, Rule::parse(self.0, properties)?))
    }
}

impl ResourceType for LoneRule {
    fn name(&self) -> &'static str {
        if self.0 == Direction::Ingress { "AWS::EC2::SecurityGroupIngress" } else { "AWS::EC2::SecurityGroupEgress" }
    }

    fn attributes(&self) -> &'static [&'static str] {
        &[]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &[
            "CidrIp",
            "CidrIpv6",
            "DestinationSecurityGroupId",
            "FromPort",
            "GroupId",
            "IpProtocol",
            "SourceSecurityGroupId",
            "ToPort",
        ]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let (group, rule) = self.read(work)?;
        if self.0 == Direction::Egress && !SecurityGroup::has_inline_egress(work, &group) {
            work.cloud.revoke_rule(&group, &Rule::default_egress());
        }
        authorize(work, &group, vec![rule])?;
        Ok(Physical::new(&new_id("sgr"), []))
    }

    fn update(&self, work: &mut Work, _: &mut Physical, _: &Definition) -> Result<()> {
        self.read(work).map(drop)
    }

    fn delete(&self, work: &mut Work, _: &Physical) -> Result<()> {
        let (group, rule) = self.read(work)?;
        revoke(work, &group, &rule)
    }
}
