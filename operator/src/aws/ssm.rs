use super::error::OrAbsent;
use super::{Account, Error};

impl Account {
    pub(super) async fn parameter(&self, name: &str) -> Result<Option<String>, Error> {
        let read = async || {
            let found = self.caller.call("ssm:GetParameter", || self.ssm.get_parameter().name(name).send()).await;
            Ok(found.absent_on("ParameterNotFound")?.and_then(|found| found.parameter?.value))
        };
        self.shared.parameters.ask(name, read).await
    }
}
