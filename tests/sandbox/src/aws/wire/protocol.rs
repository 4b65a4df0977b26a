//! How each service writes its requests, replies and errors.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};

use super::query;
use crate::aws::error::require;
use crate::aws::sigv4::Message;
use crate::aws::{Action, AwsError, Result, autoscaling, cloudformation, ec2, eks, iam, new_uuid, quotas, ssm, sts};

pub struct Service {
    pub name: &'static str,
    pub actions: &'static [Action],
    protocol: Protocol,
}

#[derive(Clone, Copy)]
enum Protocol {
    Query { version: &'static str },
    Ec2 { version: &'static str },
    Json { target: &'static str },
    RestJson,
}

pub const STS: Service =
    Service { name: "sts", actions: sts::ACTIONS, protocol: Protocol::Query { version: "2011-06-15" } };

const SERVICES: &[Service] = &[
    Service { name: "autoscaling", actions: autoscaling::ACTIONS, protocol: Protocol::Query { version: "2011-01-01" } },
    Service {
        name: "cloudformation",
        actions: cloudformation::ACTIONS,
        protocol: Protocol::Query { version: "2010-05-15" },
    },
    Service { name: "ec2", actions: ec2::ACTIONS, protocol: Protocol::Ec2 { version: "2016-11-15" } },
    Service { name: "eks", actions: eks::ACTIONS, protocol: Protocol::RestJson },
    Service { name: "iam", actions: iam::ACTIONS, protocol: Protocol::Query { version: "2010-05-08" } },
    Service {
        name: "servicequotas",
        actions: quotas::ACTIONS,
        protocol: Protocol::Json { target: "ServiceQuotasV20190624." },
    },
    Service { name: "ssm", actions: ssm::ACTIONS, protocol: Protocol::Json { target: "AmazonSSM." } },
    STS,
];

impl Service {
    pub fn named(name: &str) -> Result<&'static Self> {
        let service = SERVICES.iter().find(|service| service.name == name);
        service.ok_or_else(|| AwsError::new(400, "InvalidAction", format!("the service {name} is not simulated")))
    }

    /// The action's name and its input.
    pub fn decode(&self, message: &Message) -> Result<(String, Value)> {
        match self.protocol {
            Protocol::Query { version } | Protocol::Ec2 { version } => {
                let mut input = query::decode(message.body)?;
                let mut take = |name| input.as_object_mut().and_then(|input| input.remove(name)).unwrap_or_default();
                require!(take("Version") == version, "the version of {} is {version}", self.name);
                Ok((take("Action").as_str().unwrap_or_default().to_owned(), input))
            }
            Protocol::Json { target } => {
                let action = message.header("x-amz-target").strip_prefix(target).unwrap_or_default();
                Ok((action.to_owned(), json_body(message)?.into()))
            }
            Protocol::RestJson => {
                let mut input = json_body(message)?;
                let (action, labels) = eks::route(message.method, message.path);
                let (keys, query): (Vec<_>, _) = message.query.iter().cloned().partition(|(name, _)| name == "tagKeys");
                input.extend(labels.into_iter().chain(query).map(|(name, value)| (name, value.into())));
                if !keys.is_empty() {
                    input.insert("tagKeys".into(), keys.into_iter().map(|(_, key)| key).collect());
                }
                Ok((action, input.into()))
            }
        }
    }

    pub fn reply(&self, action: &str, output: &Value) -> Response {
        let id = new_uuid();
        let body = match self.protocol {
            Protocol::Query { version } => {
                let content = json!({format!("{action}Result"): output, "ResponseMetadata": {"RequestId": id}});
                query::document(&format!("{action}Response"), &self.namespace(version), &content, "member")
            }
            Protocol::Ec2 { version } => {
                let mut content = output.clone();
                content["requestId"] = id.as_str().into();
                query::document(&format!("{action}Response"), &self.namespace(version), &content, "item")
            }
            Protocol::Json { .. } | Protocol::RestJson => without_nulls(output).to_string(),
        };
        ([("content-type", self.content_type()), ("x-amzn-requestid", &id)], body).into_response()
    }

    pub fn refuse(&self, error: &AwsError) -> Response {
        let ((status, code), id, message) = (self.spell(error), new_uuid(), &error.message);
        let body = match self.protocol {
            Protocol::Query { version } => {
                let fault = if status < 500 { "Sender" } else { "Receiver" };
                let content = json!({"Error": {"Type": fault, "Code": code, "Message": message}, "RequestId": id});
                query::document("ErrorResponse", &self.namespace(version), &content, "member")
            }
            Protocol::Ec2 { .. } => {
                let content = json!({"Errors": {"Error": {"Code": code, "Message": message}}, "RequestID": id});
                query::document("Response", "", &content, "item")
            }
            Protocol::Json { .. } => json!({"__type": code, "message": message}).to_string(),
            Protocol::RestJson => json!({"message": message}).to_string(),
        };
        let headers = [("content-type", self.content_type()), ("x-amzn-requestid", &id), ("x-amzn-errortype", code)];
        (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), headers, body).into_response()
    }

    /// This service's status and code for an error that all services have.
    pub fn spell(&self, error: &AwsError) -> (u16, &'static str) {
        match (self.name, error.code) {
            ("ec2", AwsError::INVALID) => (400, "InvalidParameterValue"),
            ("ec2", AwsError::DENIED) => (403, "UnauthorizedOperation"),
            ("ec2", AwsError::THROTTLED) => (503, "RequestLimitExceeded"),
            ("ec2", AwsError::INTERNAL) => (500, "InternalError"),
            ("ec2", "InvalidClientTokenId" | "SignatureDoesNotMatch") => (401, "AuthFailure"),
            ("ec2", "ExpiredToken") => (400, "RequestExpired"),
            ("eks", AwsError::INVALID) => (400, "InvalidParameterException"),
            ("eks", AwsError::DENIED) => (403, "AccessDeniedException"),
            ("eks", AwsError::THROTTLED) => (429, "TooManyRequestsException"),
            ("eks", AwsError::INTERNAL) => (500, "ServerException"),
            ("ssm", AwsError::INVALID) => (400, "ValidationException"),
            ("servicequotas" | "ssm", AwsError::DENIED) => (400, "AccessDeniedException"),
            ("ssm", AwsError::THROTTLED) => (400, "ThrottlingException"),
            ("ssm", AwsError::INTERNAL) => (500, "InternalServerError"),
            ("eks" | "servicequotas" | "ssm", "InvalidClientTokenId") => (403, "UnrecognizedClientException"),
            ("eks" | "servicequotas" | "ssm", "SignatureDoesNotMatch") => (403, "InvalidSignatureException"),
            ("eks" | "servicequotas" | "ssm", "ExpiredToken") => (403, "ExpiredTokenException"),
            _ => (error.status, error.code),
        }
    }

    fn namespace(&self, version: &str) -> String {
        let scheme = if matches!(self.name, "iam" | "sts") { "https" } else { "http" };
        format!("{scheme}://{}.amazonaws.com/doc/{version}/", self.name)
    }

    fn content_type(&self) -> &'static str {
        match self.protocol {
            Protocol::Query { .. } | Protocol::Ec2 { .. } => "text/xml",
            Protocol::Json { .. } => "application/x-amz-json-1.1",
            Protocol::RestJson => "application/json",
        }
    }
}

fn json_body(message: &Message) -> Result<serde_json::Map<String, Value>> {
    if message.body.is_empty() {
        return Ok(serde_json::Map::new());
    }
    serde_json::from_slice(message.body)
        .map_err(|error| AwsError::new(400, "SerializationException", error.to_string()))
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(elements) => elements.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}
