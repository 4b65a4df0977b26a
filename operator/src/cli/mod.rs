//! The command line: one file for each subcommand.

mod access;
mod audit;
mod bootstrap;
mod checklist;
mod completions;
mod connect;
mod convert;
mod crds;
mod diagnose;
mod doctor;
mod iam_policy;
mod import;
mod input;
mod layout;
mod leave;
mod management;
mod node;
mod output;
mod overview;
mod plan;
mod render;
mod rollout;
mod run;
mod status;
mod validate;

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

pub use self::output::report_failure;
use self::output::{Exit, print};

/// A Kubernetes operator for EKS node groups and cluster access.
#[derive(Parser)]
#[command(name = "drover", version = concat!(env!("CARGO_PKG_VERSION"), " (", env!("DROVER_COMMIT"), ")"))]
pub enum Command {
    /// Run the operator.
    Run(run::Arguments),
    /// Print the CustomResourceDefinitions, for `kubectl apply --server-side -f -`.
    Crds(crds::Arguments),
    /// Print the IAM policy that the operator needs.
    IamPolicy(iam_policy::Arguments),
    /// Check whether Drover would work in a cluster. It only reads, and needs no operator.
    Doctor(doctor::Arguments),
    /// Admit the operator's role to a workload cluster. Run it with the AWS credentials of the cluster's administrator.
    Bootstrap(bootstrap::Arguments),
    /// Stop managing a cluster, and keep its nodes and access. Run it with the AWS credentials of its administrator.
    Leave(leave::Arguments),
    /// Show node groups, or one group's revisions and nodes.
    Status(status::Arguments),
    /// Pause, resume or restart the replacing of a group's nodes.
    Rollout(rollout::Arguments),
    /// Replace a single node.
    Node(node::Arguments),
    /// Check, cause by cause, why a group's nodes are missing.
    Diagnose(diagnose::Arguments),
    /// Check manifests by the API server's rules, without a cluster.
    Validate(validate::Arguments),
    /// Say what applying manifests would do. It only reads.
    Plan(plan::Arguments),
    /// Print the CloudFormation templates of manifests.
    Render(render::Arguments),
    /// Print manifests for an eksctl ClusterConfig's node groups and mappings.
    Convert(convert::Arguments),
    /// Print manifests that adopt a cluster's eksctl stacks and aws-auth entries. It only reads.
    Import(import::Arguments),
    /// Show who can sign in to a cluster, and why.
    Access(access::Arguments),
    /// Find what is wrong with an aws-auth, live or in a file.
    Audit(audit::Arguments),
    /// Print a shell's completion script.
    Completions(completions::Arguments),
    /// What kubectl asks of `kubectl_complete-drover`, which is a link to this program.
    #[command(skip)]
    CompleteForKubectl(Vec<String>),
}

impl Command {
    /// Reads the command line, or exits. The program's name tells whether kubectl is calling.
    pub fn of_process() -> Self {
        let program = PathBuf::from(env::args_os().next().unwrap_or_default());
        let name = match program.file_stem().and_then(|name| name.to_str()) {
            Some("kubectl_complete-drover") => {
                return Self::CompleteForKubectl(
                    env::args_os().skip(1).map(|it| it.to_string_lossy().into()).collect(),
                );
            }
            Some("kubectl-drover") => "kubectl drover",
            _ => "drover",
        };
        Self::from_arg_matches(&Self::command().bin_name(name).get_matches()).unwrap_or_else(|error| error.exit())
    }

    pub async fn run(self) -> Result<Exit> {
        match self {
            Self::Diagnose(arguments) => return diagnose::run(arguments).await,
            Self::Doctor(arguments) => return doctor::run(arguments).await,
            Self::Validate(arguments) => return validate::run(&arguments),
            Self::Plan(arguments) => return plan::run(arguments).await,
            Self::Render(arguments) => return render::run(arguments).await,
            Self::Convert(arguments) => return convert::run(&arguments),
            Self::Import(arguments) => return import::run(arguments).await,
            Self::Access(arguments) => return access::run(arguments).await,
            Self::Audit(arguments) => return audit::run(arguments).await,
            Self::Leave(arguments) => return leave::run(arguments).await,
            Self::Run(arguments) => run::run(arguments).await,
            Self::Crds(arguments) => crds::run(&arguments),
            Self::Completions(arguments) => completions::run(&arguments),
            Self::CompleteForKubectl(words) => print(&completions::for_kubectl(&words)),
            Self::IamPolicy(arguments) => iam_policy::run(&arguments),
            Self::Bootstrap(arguments) => bootstrap::run(arguments).await,
            Self::Status(arguments) => status::run(arguments).await,
            Self::Rollout(arguments) => rollout::run(arguments).await,
            Self::Node(arguments) => node::run(arguments).await,
        }
        .map(|()| Exit::Success)
    }
}
