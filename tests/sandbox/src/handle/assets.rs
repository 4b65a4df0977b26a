//! Making the things that templates name, where the cluster `dev` is.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Aws;
use super::aws::home;
use crate::aws::ec2::{Asset, Launch};
use crate::aws::iam::{Policy, Role, aws_policy};
use crate::aws::{arn, new_id, new_uuid};

impl Aws {
    pub fn create_key_pair(&self, name: &str) -> Result<()> {
        Ok(self.cloud().assets.add(&home(), name, Asset::KeyPair)?)
    }

    /// Makes a partition placement group, which takes any instance type and zone.
    pub fn create_placement_group(&self, name: &str) -> Result<()> {
        Ok(self.cloud().assets.add(&home(), name, Asset::PlacementGroup { is_cluster: false })?)
    }

    /// Makes a key that admits Auto Scaling, and returns its ARN.
    pub fn create_kms_key(&self) -> String {
        self.put(home().arn("kms", &format!("key/{}", new_uuid())), Asset::KmsKey)
    }

    /// Returns its id.
    pub fn create_snapshot(&self, gib: u32) -> String {
        self.put(new_id("snap"), Asset::Snapshot { gib })
    }

    /// Returns its ARN.
    pub fn create_target_group(&self, name: &str) -> String {
        let resource = format!("targetgroup/{name}/{:016x}", fastrand::u64(..));
        self.put(home().arn("elasticloadbalancing", &resource), Asset::TargetGroup)
    }

    /// Makes a Classic Load Balancer.
    pub fn create_load_balancer(&self, name: &str) {
        self.put(name.into(), Asset::LoadBalancer);
    }

    /// Returns its id. It never runs out.
    pub fn create_capacity_reservation(&self, instance_type: &str, zone: &str) -> String {
        self.reserve(instance_type, zone, false)
    }

    /// Returns its id. It never runs out.
    pub fn create_capacity_block(&self, instance_type: &str, zone: &str) -> String {
        self.reserve(instance_type, zone, true)
    }

    /// Makes a launch template from `LaunchTemplateData`, or adds a version to the one of this name. Returns its id.
    pub fn create_launch_template(&self, name: &str, data: &Value) -> Result<String> {
        let (mut cloud, launch, id) = (self.cloud(), Launch::parse(data)?, new_id("lt"));
        if let Some(template) = cloud.launch_template_mut(&home(), name) {
            template.versions.push(launch);
            return Ok(template.id.clone());
        }
        cloud.add_launch_template(&home(), &id, name, launch)?;
        Ok(id)
    }

    /// Makes a managed policy, which can also be a permissions boundary, and returns its ARN.
    pub fn create_policy(&self, name_with_path: &str, document: &Value) -> Result<String> {
        Ok(self.cloud().iam.create_policy(&home(), name_with_path, Policy::parse(document)?)?)
    }

    /// Attaches a policy to a role of any account. One of AWS's own can be given by its name.
    pub fn attach_policy(&self, role_arn: &str, policy: &str) -> Result<()> {
        let (mut role, policy) = self.role_and_policy(role_arn, policy)?;
        role.managed.insert(policy);
        Ok(self.cloud().iam.update_role(role)?)
    }

    /// The reverse of [`attach_policy`](Self::attach_policy).
    pub fn detach_policy(&self, role_arn: &str, policy: &str) -> Result<()> {
        let (mut role, policy) = self.role_and_policy(role_arn, policy)?;
        ensure!(role.managed.remove(&policy), "{role_arn} does not have {policy}");
        Ok(self.cloud().iam.update_role(role)?)
    }

    /// The ARNs of the roles that have one of AWS's own policies.
    pub fn roles_with_policy(&self, name: &str) -> Vec<String> {
        let has_it = |role: &&Role| role.managed.contains(&aws_policy(arn::partition(&role.arn), name));
        self.cloud().iam.roles.values().filter(has_it).map(|role| role.arn.clone()).collect()
    }

    fn role_and_policy(&self, role_arn: &str, policy: &str) -> Result<(Role, String)> {
        let role =
            self.cloud().iam.roles.get(role_arn).cloned().with_context(|| format!("{role_arn} does not exist"))?;
        Ok((
            role,
            if policy.starts_with("arn:") { policy.into() } else { aws_policy(arn::partition(role_arn), policy) },
        ))
    }

    fn reserve(&self, instance_type: &str, zone: &str, is_block: bool) -> String {
        self.put(new_id("cr"), Asset::Reservation { instance_type: instance_type.into(), zone: zone.into(), is_block })
    }

    fn put(&self, id: String, asset: Asset) -> String {
        self.cloud().assets.put(&home(), id, asset)
    }
}
