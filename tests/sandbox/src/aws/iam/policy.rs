//! The policy language, as far as it is simulated. A policy with anything else in it is refused whole.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::aws::error::require;
use crate::aws::{AwsError, Fields, Result, Tags, wildcard_match};

const VIA_SERVICE: &str = "aws:viaawsservice";
const CONDITION_KEYS: [&str; 23] = [
    "autoscaling:loadbalancernames",
    "autoscaling:resourcetag/*",
    "autoscaling:targetgrouparns",
    "aws:requestedregion",
    "aws:requesttag/*",
    "aws:resourcetag/*",
    "aws:tagkeys",
    VIA_SERVICE,
    "ec2:createaction",
    "ec2:resourcetag/*",
    "eks:accessentrytype",
    "eks:accessscope",
    "eks:kubernetesgroups",
    "eks:namespaces",
    "eks:policyarn",
    "eks:principalarn",
    "eks:username",
    "elasticloadbalancing:createaction",
    "iam:awsservicename",
    "iam:passedtoservice",
    "iam:permissionsboundary",
    "iam:policyarn",
    "sts:externalid",
];

/// What a principal wants to do, with the facts that conditions can test.
#[derive(Clone, Debug)]
pub struct Access {
    pub action: String,
    pub resource: String,
    /// By lower-cased condition key.
    context: BTreeMap<String, Vec<String>>,
}

impl Access {
    pub fn new(action: &str, resource: &str) -> Self {
        let context = [(VIA_SERVICE.into(), vec!["false".into()])].into();
        Self { action: action.into(), resource: resource.into(), context }
    }

    /// The simulator knows only the keys that it is given.
    pub fn without_context(mut self) -> Self {
        self.context.clear();
        self
    }

    /// In a forward access session, as CloudFormation works when it has no service role.
    pub fn forwarded(mut self) -> Self {
        self.context.insert(VIA_SERVICE.into(), vec!["true".into()]);
        self
    }

    pub fn pass_role(role_arn: &str, service: &str) -> Self {
        Self::new("iam:PassRole", role_arn).with("iam:PassedToService", service)
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.context.entry(key.to_lowercase()).or_default().push(value.into());
        self
    }

    pub fn with_request_tags(self, tags: &Tags) -> Self {
        tags.iter().fold(self, |access, (key, value)| {
            access.with(&format!("aws:RequestTag/{key}"), value).with("aws:TagKeys", key)
        })
    }

    pub fn with_resource_tags(self, tags: &Tags) -> Self {
        let service = self.action.split(':').next().unwrap_or_default().to_owned();
        tags.iter().fold(self, |access, (key, value)| {
            access.with(&format!("aws:ResourceTag/{key}"), value).with(&format!("{service}:ResourceTag/{key}"), value)
        })
    }
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub document: Value,
    statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
struct Statement {
    allows: bool,
    actions: Vec<String>,
    resources: Vec<String>,
    principals: Vec<String>,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug)]
struct Condition {
    key: String,
    values: Vec<String>,
    test: Test,
    is_negated: bool,
    passes_if_absent: bool,
    for_all_values: bool,
}

#[derive(Clone, Copy, Debug)]
enum Test {
    Equals,
    Like,
    Null,
}

impl Policy {
    pub fn parse(document: &Value) -> Result<Self> {
        let statements = || -> Result<Vec<Statement>> {
            let fields = Fields::new(document).only(&["Version", "Id", "Statement"])?;
            fields.choice("Version", &["2012-10-17"])?;
            let statements = one_or_many(fields.raw("Statement"));
            require!(!statements.is_empty(), "the policy has no statement");
            statements.iter().map(Statement::parse).collect()
        };
        let statements = statements().map_err(|error| AwsError::new(400, "MalformedPolicyDocument", error.message))?;
        Ok(Self { document: document.clone(), statements })
    }

    /// A trust policy for an ARN or a service.
    pub fn trusting(principal: &str, external_id: Option<&str>) -> Result<Self> {
        let kind = if principal.starts_with("arn:") { "AWS" } else { "Service" };
        let mut statement = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {kind: principal}});
        if let Some(external_id) = external_id {
            statement["Condition"] = json!({"StringEquals": {"sts:ExternalId": external_id}});
        }
        Self::parse(&json!({"Version": "2012-10-17", "Statement": [statement]}))
    }

    /// For each statement that applies, whether it allows or denies.
    pub fn verdicts(&self, access: &Access) -> impl Iterator<Item = bool> {
        let names_resource = |statement: &&Statement| matches_any(&statement.resources, &access.resource);
        self.covering(access).filter(names_resource).map(|statement| statement.allows)
    }

    pub fn trusts(&self, principal: &str, access: &Access) -> bool {
        let names_principal = |statement: &&Statement| statement.principals.iter().any(|p| p == principal || p == "*");
        is_allowed(self.covering(access).filter(names_principal).map(|statement| statement.allows))
    }

    fn covering(&self, access: &Access) -> impl Iterator<Item = &Statement> {
        self.statements.iter().filter(|statement| {
            matches_any(&statement.actions, &access.action.to_lowercase())
                && statement.conditions.iter().all(|condition| condition.holds(access))
        })
    }
}

/// Something must allow, and nothing may deny.
pub fn is_allowed(verdicts: impl Iterator<Item = bool>) -> bool {
    verdicts.reduce(|left, right| left && right).unwrap_or_default()
}

impl Statement {
    fn parse(statement: &Value) -> Result<Self> {
        let fields = Fields::new(statement).only(&["Sid", "Effect", "Action", "Resource", "Principal", "Condition"])?;
        let effect = fields.choice("Effect", &["Allow", "Deny"])?;
        require!(effect.is_some() && fields.has("Action"), "a statement needs an Effect and an Action");
        require!(fields.has("Resource") != fields.has("Principal"), "a statement needs a Resource or a Principal");
        let principal = fields.object("Principal", &["AWS", "Service"])?;
        let mut conditions = Vec::new();
        require!(!fields.has("Condition") || fields.raw("Condition").is_object(), "Condition must be an object");
        for (operator, tests) in fields.raw("Condition").as_object().into_iter().flatten() {
            require!(tests.is_object(), "{operator} must be an object");
            for (key, values) in tests.as_object().into_iter().flatten() {
                conditions.push(Condition::parse(operator, key, strings(values)?)?);
            }
        }
        Ok(Self {
            allows: effect.as_deref() == Some("Allow"),
            actions: strings(fields.raw("Action"))?.iter().map(|action| action.to_lowercase()).collect(),
            resources: strings(fields.raw("Resource"))?,
            principals: [strings(principal.raw("AWS"))?, strings(principal.raw("Service"))?].concat(),
            conditions,
        })
    }
}

impl Condition {
    fn parse(operator: &str, key: &str, values: Vec<String>) -> Result<Self> {
        let key = key.to_lowercase();
        require!(CONDITION_KEYS.iter().any(|known| wildcard_match(known, &key)), "unknown condition key {key}");
        let (quantifier, name) = operator.split_once(':').unwrap_or(("", operator));
        require!(["", "ForAllValues", "ForAnyValue"].contains(&quantifier), "unknown condition operator {operator}");
        let (test, is_negated) = match name.trim_end_matches("IfExists") {
            "StringEquals" => (Test::Equals, false),
            "StringNotEquals" => (Test::Equals, true),
            "StringLike" | "ArnLike" | "ArnEquals" => (Test::Like, false),
            "StringNotLike" | "ArnNotLike" | "ArnNotEquals" => (Test::Like, true),
            "Bool" if key == VIA_SERVICE => (Test::Equals, false),
            "Null" => (Test::Null, false),
            _ => return Err(AwsError::invalid(format!("unknown condition operator {operator}"))),
        };
        let for_all_values = quantifier == "ForAllValues";
        let passes_if_absent = name.ends_with("IfExists") || for_all_values || (is_negated && quantifier.is_empty());
        Ok(Self { key, values, test, is_negated, passes_if_absent, for_all_values })
    }

    fn holds(&self, access: &Access) -> bool {
        let passes = |actual: &String| match self.test {
            Test::Like => matches_any(&self.values, actual) != self.is_negated,
            Test::Equals | Test::Null => self.values.contains(actual) != self.is_negated,
        };
        match (self.test, access.context.get(&self.key)) {
            (Test::Null, actual) => passes(&actual.is_none().to_string()),
            (_, None) => self.passes_if_absent,
            (_, Some(actual)) if self.for_all_values => actual.iter().all(passes),
            (_, Some(actual)) => actual.iter().any(passes),
        }
    }
}

fn matches_any(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| wildcard_match(pattern, text))
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        value => std::slice::from_ref(value),
    }
}

fn strings(value: &Value) -> Result<Vec<String>> {
    let string = |value: &Value| match value {
        Value::String(text) if !text.contains("${") => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        _ => Err(AwsError::invalid(format!("{value} is not a string without policy variables"))),
    };
    one_or_many(value).iter().map(string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(statements: &Value, access: &Access) -> bool {
        is_allowed(Policy::parse(&json!({"Statement": statements})).unwrap().verdicts(access))
    }

    fn allows_when(condition: &Value, access: &Access) -> bool {
        allows(&json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": condition}), access)
    }

    #[test]
    fn a_denial_beats_an_allowance_and_silence_denies() {
        let statements = json!([
            {"Effect": "Allow", "Action": "cloudformation:*stack", "Resource": "*:stack/drover-*/*"},
            {"Effect": "Deny", "Action": "cloudformation:Delete*", "Resource": "*"},
        ]);
        assert!(allows(&statements, &Access::new("cloudformation:CreateStack", "arn:stack/drover-a/1")));
        assert!(!allows(&statements, &Access::new("cloudformation:DeleteStack", "arn:stack/drover-a/1")));
        assert!(!allows(&statements, &Access::new("cloudformation:CreateStack", "arn:stack/eksctl-a/1")));
    }

    #[test]
    fn conditions_test_the_context_and_mind_absent_keys() {
        let (to_ec2, bare) = (Access::pass_role("role", "ec2.amazonaws.com"), Access::new("iam:PassRole", "role"));
        let to = |operator: &str, service: &str| json!({operator: {"iam:PassedToService": service}});
        assert!(allows_when(&to("StringLike", "ec2.*"), &to_ec2));
        assert!(!allows_when(&to("StringEquals", "eks.amazonaws.com"), &to_ec2));
        assert!(!allows_when(&to("StringLike", "ec2.*"), &bare));
        assert!(allows_when(&to("StringLikeIfExists", "ec2.*"), &bare));
        assert!(allows_when(&to("Null", "false"), &to_ec2));
        assert!(!allows_when(&to("Null", "false"), &bare));
    }

    #[test]
    fn only_a_forwarded_request_is_via_a_service() {
        let (via, direct) = (json!({"Bool": {"aws:ViaAWSService": "true"}}), Access::new("ec2:DeleteTags", "*"));
        assert!(!allows_when(&via, &direct) && allows_when(&via, &direct.forwarded()));
    }

    #[test]
    fn a_policy_with_anything_unknown_is_refused() {
        for statement in [
            json!({"Effect": "Allow", "NotAction": "iam:*", "Resource": "*"}),
            json!({"Effect": "Allow", "Action": "*", "Resource": "${aws:username}"}),
            json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"Bool": {"aws:TagKeys": "a"}}}),
            json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"StringLike": {"aws:Foo": "a"}}}),
        ] {
            assert_eq!(Policy::parse(&json!({"Statement": statement})).unwrap_err().code, "MalformedPolicyDocument");
        }
    }
}
