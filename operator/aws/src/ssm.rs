use async_trait::async_trait;
use drover_controller::aws::{Result, Ssm};

use crate::action::Action;
use crate::error::OrAbsent;
use crate::sdk::Sdk;

#[async_trait]
impl Ssm for Sdk {
    async fn get_parameter(&self, name: &str) -> Result<Option<String>> {
        let found = self.caller.call(Action::GetParameter, || self.ssm.get_parameter().name(name).send()).await;
        Ok(found.absent_on("ParameterNotFound")?.and_then(|found| found.parameter?.value))
    }
}
