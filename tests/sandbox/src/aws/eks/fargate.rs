//! Fargate profiles.

use jiff::Timestamp;

use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Result, Scope, new_uuid};

pub struct FargateProfile {
    pub cluster: String,
    pub name: String,
    pub arn: String,
    pub role_arn: String,
    pub created: Timestamp,
    /// It is active once EKS has put its role in aws-auth.
    pub is_mapped: bool,
}

impl Cloud {
    pub fn add_fargate_profile(&mut self, scope: &Scope, cluster: &str, name: &str, role_arn: &str) -> Result<()> {
        self.cluster(scope, cluster)?;
        require!(self.iam.roles.contains_key(role_arn), "the role {role_arn} does not exist");
        if self.fargate_profiles.iter().any(|it| it.cluster == cluster && it.name == name) {
            return Err(AwsError::new(
                409,
                "ResourceInUseException",
                format!("the Fargate profile {name} exists already"),
            ));
        }
        self.fargate_profiles.push(FargateProfile {
            cluster: cluster.into(),
            name: name.into(),
            arn: scope.arn("eks", &format!("fargateprofile/{cluster}/{name}/{}", new_uuid())),
            role_arn: role_arn.into(),
            created: Timestamp::now(),
            is_mapped: false,
        });
        Ok(())
    }
}
