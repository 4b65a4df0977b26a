//! `drover doctor`: whether Drover would work in a cluster.

mod observe;

use anyhow::Result;
use clap::Args;
use drover_controller::aws::Target;
use drover_controller::lease_guard::LeaseGuard;
use drover_core::access::Arn;
use drover_crds::CheckResult;
use drover_tools::doctor;
use serde_json::json;

use super::checklist::checklist;
use super::connect::connect;
use super::layout::Style;
use super::output::{Exit, Format, print, print_json};
use super::{bootstrap, iam_policy};

#[derive(Args)]
pub struct Arguments {
    /// The cluster's name in EKS.
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// The cluster's AWS region.
    #[arg(long)]
    region: String,
    /// The role that Drover is to reach the cluster as. [default: the one that `drover bootstrap` admitted]
    #[arg(long, value_name = "ARN", value_parser = bootstrap::principal)]
    role_arn: Option<Arn>,
    /// The cluster's spec.cloudFormationRoleARN, if it is to have one.
    #[arg(long, value_name = "ARN", value_parser = iam_policy::role)]
    cloudformation_role_arn: Option<Arn>,
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(arguments: Arguments) -> Result<Exit> {
    let target = Target { region: arguments.region, assume_role: None };
    let api = connect(&arguments.cluster, &target, LeaseGuard::default()).await?;
    let facts = observe::facts(&api, &target, arguments.role_arn, arguments.cloudformation_role_arn).await;
    let checks = doctor::checklist(&facts);
    match arguments.output {
        Format::Json => print_json(&json!({"cluster": api.cluster.arn, "checks": checks}))?,
        Format::Text => print(&checklist(&checks, Style::of_stdout()))?,
    }
    Ok(if checks.iter().any(|check| check.result == CheckResult::Failed) { Exit::Findings } else { Exit::Success })
}
