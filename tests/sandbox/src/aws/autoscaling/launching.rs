//! How a group launches one instance, and what it notes of that.

use jiff::Timestamp;

use super::ScalingGroup;
use crate::aws::ec2::{Launch, Market};
use crate::aws::{AwsError, Cloud, Result, new_uuid};

#[derive(Clone)]
pub(super) struct Activity {
    pub id: String,
    pub description: String,
    pub status: &'static str,
    pub message: Option<String>,
    pub time: Timestamp,
}

impl ScalingGroup {
    pub(super) fn log(&mut self, description: String, failure: Option<(&'static str, String)>) -> Activity {
        let (status, message) = failure.unzip();
        let reason = message.as_ref().map(|message| format!(".  Status Reason: {message}")).unwrap_or_default();
        let (description, status) = (description + &reason, status.unwrap_or("Successful"));
        let activity = Activity { id: new_uuid(), description, status, message, time: Timestamp::now() };
        self.activities.push(activity.clone());
        activity
    }

    /// The error has the words of the scaling activity.
    pub(super) fn launch_one(&mut self, cloud: &mut Cloud) -> Result<()> {
        let id = self.launch_anywhere(cloud).map_err(|error| {
            let message = format!("{} Launching EC2 instance failed.", error.message);
            self.log("Launching a new EC2 instance".into(), Some(("Failed", message.clone())));
            AwsError { message, ..error }
        })?;
        let description = format!("Launching a new EC2 instance: {id}");
        if let Some(reason) = cloud.instances.get(&id).and_then(|instance| instance.state_reason.clone()) {
            let message = format!(
                "Instance became unhealthy while waiting for instance to be in InService state. \
                 Termination Reason: {reason}"
            );
            self.log(description, Some(("Cancelled", message.clone())));
            return Err(AwsError { message, ..reason });
        }
        self.log(description, None);
        self.instance_ids.push(id);
        Ok(())
    }

    /// Tries the emptiest zone first, and each type in it. If all fail, the first failure is the one that shows.
    fn launch_anywhere(&self, cloud: &mut Cloud) -> Result<String> {
        let mut subnets: Vec<_> = self.subnets.iter().collect();
        subnets.sort_by_key(|subnet| self.crowding(cloud, subnet));
        let markets: Vec<_> = self.instances(cloud).filter(|it| it.is_up()).map(|it| it.launch.market).collect();
        let spot = markets.iter().filter(|market| **market == Market::Spot).count();
        let market = self.mix.next_market(markets.len(), spot).unwrap_or(self.launch.market);
        let types = if self.mix.types.is_empty() { self.launch.instance_type.as_slice() } else { &self.mix.types };
        let mut tags = self.tags.clone();
        tags.retain(|key, _| !self.unpropagated.contains(key));
        tags.insert("aws:autoscaling:groupName".into(), self.name.clone());

        let mut failure = None;
        for (subnet, kind) in subnets.into_iter().flat_map(|subnet| types.iter().map(move |kind| (subnet, kind))) {
            let launch = Launch { instance_type: Some(kind.clone()), market, ..self.launch.clone() };
            match cloud.launch_instance(&self.scope, &launch, subnet, tags.clone(), Some(&self.name)) {
                Ok(id) => return Ok(id),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| AwsError::invalid("The group has no subnet or no instance type.")))
    }
}
