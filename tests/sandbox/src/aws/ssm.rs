//! SSM's public parameters for EKS images.

use serde_json::{Value, json};

use super::{Action, AwsError, Cloud, Request, Result, Scope, action};

pub const ACTIONS: &[Action] = &[action("GetParameter", &["Name", "WithDecryption"], get_parameter)];

pub fn parameter_arn(scope: &Scope, name: &str) -> String {
    Scope::new("", &scope.region).arn("ssm", &format!("parameter{name}"))
}

fn get_parameter(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let name = request.fields().required("Name")?;
    let value = cloud.images.parameter(&request.scope, &name);
    let value = value.ok_or_else(|| AwsError::new(400, "ParameterNotFound", ""))?;
    let arn = parameter_arn(&request.scope, &name);
    Ok(json!({"Parameter": {"Name": name, "Type": "String", "Value": value, "Version": 1, "ARN": arn}}))
}
