//! The reads behind a diagnosis, but for those of the network.

use aws_sdk_autoscaling::types::{Activity, ScalingActivityStatusCode};
use aws_sdk_ec2::types::Instance;
use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::group::RoleRights;
use drover_core::group::diagnosis::{Endpoint, Launch, LaunchState, Machine, Policies, Unread};
use jiff::Timestamp;

use super::ec2::filter;
use super::error::OrAbsent;
use super::{Account, Error};

/// Only the latest matter, so one page is all that is read.
const ACTIVITIES: i32 = 20;

impl From<Error> for Unread {
    fn from(error: Error) -> Self {
        Self { why: error.report().message, is_passing: error.is_transient() }
    }
}

impl Account {
    /// Newest first.
    pub async fn launches(&self, scaling_group: &str) -> Result<Vec<Launch>, Error> {
        let request = self.autoscaling.describe_scaling_activities().auto_scaling_group_name(scaling_group);
        let request = request.max_records(ACTIVITIES);
        let page = self.caller.call("autoscaling:DescribeScalingActivities", || request.clone().send()).await?;
        Ok(page.activities.into_iter().flatten().filter_map(to_launch).collect())
    }

    /// `None` if there is no such role.
    pub async fn policies_of(&self, role: &str) -> Result<Option<Policies>, Error> {
        let inline = self.caller.pages(
            "iam:ListRolePolicies",
            |marker| self.iam.list_role_policies().role_name(role).set_marker(marker).send(),
            |page| (page.policy_names, page.marker),
        );
        let both = tokio::try_join!(self.role_policies(role), inline).absent_on("NoSuchEntity")?;
        Ok(both.map(|(managed, inline)| Policies { managed, inline }))
    }

    pub async fn rights_of(&self, role: &str) -> Result<RoleRights, Error> {
        let read = self.caller.call("iam:GetRole", || self.iam.get_role().role_name(role).send());
        let found = read.await.absent_on("NoSuchEntity")?.and_then(|found| found.role);
        let boundary = found.and_then(|role| role.permissions_boundary?.permissions_boundary_arn);
        Ok(RoleRights { boundary, policies: self.policies_of(role).await?.unwrap_or_default() })
    }

    /// Oldest first. Asked by a filter, since an id that EC2 does not know yet would fail the whole call.
    pub async fn machines(&self, ids: &[&str]) -> Result<Vec<Machine>, Error> {
        let request = self.ec2.describe_instances().filters(filter("instance-id", ids));
        let mut instances: Vec<Instance> = self
            .caller
            .pages(
                "ec2:DescribeInstances",
                |token| request.clone().set_next_token(token).send(),
                |page| {
                    let instances = page.reservations.into_iter().flatten().filter_map(|group| group.instances);
                    (instances.flatten().collect(), page.next_token)
                },
            )
            .await?;
        instances.sort_by_key(|instance| (instance.launch_time.map(|time| time.secs()), instance.instance_id.clone()));
        Ok(instances.into_iter().filter_map(to_machine).collect())
    }

    pub async fn endpoint(&self, cluster: &str) -> Result<Endpoint, Error> {
        const ACTION: &str = "eks:DescribeCluster";
        let described = self.caller.call(ACTION, || self.eks.describe_cluster().name(cluster).send()).await?;
        let vpc = described.cluster.and_then(|it| it.resources_vpc_config).ok_or_else(|| Error::incomplete(ACTION))?;
        Ok(Endpoint {
            is_private: vpc.endpoint_private_access,
            public_cidrs: vpc.public_access_cidrs.unwrap_or_default(),
            security_groups: vpc
                .cluster_security_group_id
                .into_iter()
                .chain(vpc.security_group_ids.unwrap_or_default())
                .collect(),
        })
    }

    /// It may hold secrets.
    pub async fn console_output(&self, instance_id: &str) -> Result<String, Error> {
        const ACTION: &str = "ec2:GetConsoleOutput";
        let request = self.ec2.get_console_output().instance_id(instance_id);
        let latest = self.caller.call(ACTION, || request.clone().latest(true).send()).await;
        // Only Nitro instances have the latest. Others have what EC2 saved some minutes after their start.
        let answer = match latest.absent_on("UnsupportedOperation")? {
            Some(answer) => answer,
            None => self.caller.call(ACTION, || request.clone().send()).await?,
        };
        let encoded: String = answer.output.unwrap_or_default().split_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| Error::incomplete(ACTION))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Activities have no type, only a description.
fn to_launch(activity: Activity) -> Option<Launch> {
    activity.description.filter(|description| description.starts_with("Launching"))?;
    let state = match activity.status_code? {
        ScalingActivityStatusCode::Successful => LaunchState::Done,
        ScalingActivityStatusCode::Failed | ScalingActivityStatusCode::Cancelled => {
            LaunchState::Failed(activity.status_message?)
        }
        _ => LaunchState::UnderWay,
    };
    Some(Launch { began: Timestamp::from_second(activity.start_time?.secs()).ok()?, state })
}

/// An instance that is ending has lost its place in the network, and is left out.
fn to_machine(instance: Instance) -> Option<Machine> {
    let groups = instance.security_groups.filter(|groups| !groups.is_empty())?;
    let mut security_groups: Vec<_> = groups.into_iter().filter_map(|group| group.group_id).collect();
    security_groups.sort();
    Some(Machine {
        id: instance.instance_id?,
        subnet_id: instance.subnet_id?,
        private_address: instance.private_ip_address.and_then(|address| address.parse().ok()),
        public_address: instance.public_ip_address.and_then(|address| address.parse().ok()),
        security_groups,
    })
}
