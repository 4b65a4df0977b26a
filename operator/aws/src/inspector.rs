//! The reads that only `drover doctor` makes. They are no part of the controllers' port.

use aws_config::SdkConfig;
use aws_sdk_iam::types::{ContextEntry, ContextKeyTypeEnum, EvaluationResult, PolicyEvaluationDecisionType};
use drover_controller::aws::Result;
use drover_core::access::Arn;
use drover_core::iam::{Request, Verdict};

use crate::action::Action;
use crate::call::Caller;
use crate::error::{OrAbsent, incomplete};

const MANAGED_GROUPS_PER_CLUSTER: &str = "L-6D54EA21";

pub struct Inspector {
    caller: Caller,
    cloudformation: aws_sdk_cloudformation::Client,
    iam: aws_sdk_iam::Client,
    quotas: aws_sdk_servicequotas::Client,
}

impl Inspector {
    pub(crate) fn new(config: &SdkConfig, caller: Caller) -> Self {
        Self {
            caller,
            cloudformation: aws_sdk_cloudformation::Client::new(config),
            iam: aws_sdk_iam::Client::new(config),
            quotas: aws_sdk_servicequotas::Client::new(config),
        }
    }

    pub async fn simulate(&self, principal: &Arn, request: &Request) -> Result<Verdict> {
        const ACTION: Action = Action::SimulatePrincipalPolicy;
        let entry = |(key, value): &(String, String)| {
            let type_ = if value == "true" { ContextKeyTypeEnum::Boolean } else { ContextKeyTypeEnum::String };
            ContextEntry::builder().context_key_name(key).context_key_values(value).context_key_type(type_).build()
        };
        let send = || {
            (self.iam.simulate_principal_policy().policy_source_arn(principal.to_string()))
                .action_names(&request.action)
                .resource_arns(&request.resource)
                .set_context_entries(Some(request.context.iter().map(entry).collect()))
                .send()
        };
        let answer = self.caller.call(ACTION, send).await?;
        answer.evaluation_results().first().map(to_verdict).ok_or_else(|| incomplete(ACTION))
    }

    pub async fn stack_limit(&self) -> Result<usize> {
        const ACTION: Action = Action::DescribeAccountLimits;
        let limits = self.caller.pages(
            ACTION,
            |token| self.cloudformation.describe_account_limits().set_next_token(token).send(),
            |page| (page.account_limits.unwrap_or_default(), page.next_token),
        );
        let limit = limits.await?.into_iter().find(|limit| limit.name() == Some("StackLimit"));
        limit.and_then(|limit| limit.value?.try_into().ok()).ok_or_else(|| incomplete(ACTION))
    }

    /// Service Quotas may have no value of the account's own until it has been raised.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is a small count")]
    pub async fn managed_group_limit(&self) -> Result<usize> {
        let (quotas, code) = (&self.quotas, MANAGED_GROUPS_PER_CLUSTER);
        let applied = || quotas.get_service_quota().service_code("eks").quota_code(code).send();
        let default = || quotas.get_aws_default_service_quota().service_code("eks").quota_code(code).send();
        let quota =
            match self.caller.call(Action::GetServiceQuota, applied).await.absent_on("NoSuchResourceException")? {
                Some(found) => found.quota,
                None => self.caller.call(Action::GetAWSDefaultServiceQuota, default).await?.quota,
            };
        quota.and_then(|quota| Some(quota.value? as usize)).ok_or_else(|| incomplete(Action::GetServiceQuota))
    }
}

fn to_verdict(result: &EvaluationResult) -> Verdict {
    let is_out_of_bounds =
        result.permissions_boundary_decision_detail().is_some_and(|it| !it.allowed_by_permissions_boundary);
    let is_vetoed = result.organizations_decision_detail().is_some_and(|it| !it.allowed_by_organizations);
    match result.eval_decision {
        PolicyEvaluationDecisionType::Allowed => Verdict::Allowed,
        _ if is_vetoed => Verdict::ForbiddenByOrganization,
        PolicyEvaluationDecisionType::ImplicitDeny if !is_out_of_bounds => Verdict::NotGranted,
        _ => Verdict::Forbidden,
    }
}
