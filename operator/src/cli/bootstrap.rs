//! `drover bootstrap`: an administrator admits the operator's role to a workload cluster.

mod mapping;
mod rbac;

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, bail, ensure};
use clap::Args;
use drover_core::access::{Arn, Data, entries_required};
use drover_core::cluster::Cluster;
use drover_crds::{keys, manifest};
use kube::Client;

use super::{partition_of, print};
use crate::aws::{self, Account, Described, ErrorKind, Limiters, Target};
use crate::fence::Fence;
use crate::kubernetes::{describe, status_code};
use crate::workload;
use crate::workload::config_maps::{AWS_AUTH, Stored};

/// How often aws-auth is read again after someone else has written it first.
const ATTEMPTS: u32 = 10;

#[derive(Args)]
pub struct Arguments {
    /// The cluster's name in EKS.
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// The cluster's AWS region.
    #[arg(long)]
    region: String,
    /// The role that Drover reaches the cluster as: the cluster's spec.assumeRole.arn, or else Drover's own.
    #[arg(long, value_name = "ARN", value_parser = principal)]
    role_arn: Arn,
    /// Change nothing, and print what would be applied.
    #[arg(long)]
    dry_run: bool,
}

/// The cluster, as whoever runs the command reaches it.
struct Administrator {
    caller_arn: String,
    cluster: Cluster,
    client: Client,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let role = &arguments.role_arn;
    let administrator = Administrator::connect(&arguments).await?;
    // Whatever is refused is refused before anything is written.
    let (_, edits) = administrator.plan_mapping(role).await?;
    if arguments.dry_run {
        return print(&preview(&edits));
    }
    for object in rbac::objects() {
        let outcome =
            rbac::apply(&administrator.client, &object).await.map_err(|error| administrator.explain(&error))?;
        print(&format!("{} {}: {outcome}\n", object["kind"].as_str().unwrap_or_default(), rbac::NAME))?;
    }
    let outcome = if administrator.map(role).await? { "mapped" } else { "already mapped" };
    print(&format!("{}: {outcome} in aws-auth, in group {}\n", role.as_caller(), rbac::GROUP))?;
    if administrator.cluster.authentication_mode == "API_AND_CONFIG_MAP" {
        eprintln!("note: an access entry for this role would override aws-auth, and must then have that group too");
    }
    Ok(())
}

impl Administrator {
    async fn connect(Arguments { cluster: name, region, role_arn, .. }: &Arguments) -> Result<Self> {
        let target = Target { region: region.clone(), assume_role: None };
        let limiters = Limiters::new(NonZeroU32::MAX);
        // The fence stays closed: nothing in AWS is written.
        let account = Arc::new(Account::connect(&target, &limiters, Fence::default()).await.map_err(explain_aws)?);
        let cluster = match account.cluster(name).await.map_err(explain_aws)? {
            Described::Active(cluster) => *cluster,
            Described::Inactive { status } => bail!("cluster {name} is {status}; run this once it is ACTIVE"),
            Described::NotFound => bail!(
                "EKS has no cluster {name} in {region} of account {}; correct --cluster or --region, or use \
                 credentials of the cluster's account",
                account.id
            ),
        };
        ensure!(cluster.reads_aws_auth(), entries_required().message);
        ensure!(
            partition_of(role_arn) == cluster.partition(),
            "{role_arn} could never sign in to {}, which is in another partition; correct --role-arn",
            cluster.arn
        );
        let client = workload::connect(&cluster, account.clone())
            .map_err(|error| anyhow!("EKS gives an unusable endpoint or certificate: {error}"))?;
        Ok(Self { caller_arn: account.caller_arn.clone(), cluster, client })
    }

    /// aws-auth as it is now, and the sections that must change.
    async fn plan_mapping(&self, role: &Arn) -> Result<(Stored, Data)> {
        let stored = Stored::read(&self.client, AWS_AUTH).await.map_err(|error| self.explain(&error))?;
        let edits = mapping::edits(&stored.data, role, Arn::of_caller(&self.caller_arn).as_ref())?;
        ensure!(
            edits.is_empty() || !stored.has_annotation(keys::PAUSED),
            "someone has paused writes to aws-auth; once they have finished, remove its annotation {}",
            keys::PAUSED
        );
        Ok((stored, edits))
    }

    /// Returns whether it had to write.
    async fn map(&self, role: &Arn) -> Result<bool> {
        for _ in 0..ATTEMPTS {
            let (mut stored, edits) = self.plan_mapping(role).await?;
            if edits.is_empty() {
                return Ok(false);
            }
            match stored.apply(&edits).await {
                Ok(()) => return Ok(true),
                Err(error) if status_code(&error) == Some(409) => {}
                Err(error) => return Err(self.explain(&error)),
            }
        }
        bail!("someone else changed aws-auth during each of {ATTEMPTS} attempts; run this again")
    }

    /// The operator's own remedy for a 401 or a 403 is this very command.
    fn explain(&self, error: &kube::Error) -> Error {
        let (name, caller, cause) = (&self.cluster.name, &self.caller_arn, describe(error));
        let remedy = "use the AWS credentials of the cluster's creator or of another administrator";
        match status_code(error) {
            Some(401) => anyhow!("cluster {name} does not know {caller} (401); {remedy}"),
            Some(403) => anyhow!("cluster {name} denies {caller} (403: {cause}); {remedy}"),
            Some(_) => anyhow!("cluster {name} failed a request: {cause}; it is safe to run this again"),
            None => anyhow!(
                "cluster {name} does not answer at {} ({cause}); run this where there is a route to it",
                self.cluster.endpoint
            ),
        }
    }
}

fn explain_aws(error: aws::Error) -> Error {
    match error.kind {
        ErrorKind::Credentials | ErrorKind::Denied => {
            anyhow!("{error}; use the AWS credentials of the cluster's administrator, for example with AWS_PROFILE")
        }
        _ => error.into(),
    }
}

/// The change to aws-auth is in comments: applied later, without its precondition, it could undo someone else's.
fn preview(edits: &Data) -> String {
    let mut parts: Vec<_> = rbac::objects().iter().map(manifest::to_yaml).collect();
    for (section, text) in edits {
        parts.push(format!("# {section} of aws-auth would become:\n"));
        parts.extend(text.lines().map(|line| format!("#   {line}\n")));
    }
    parts.extend(edits.is_empty().then(|| "# aws-auth already maps the role.\n".into()));
    parts.concat()
}

/// An operator outside EKS may run as a user.
fn principal(text: &str) -> Result<Arn, &'static str> {
    let arn = text.parse::<Arn>().ok().filter(|arn| !arn.is_profile());
    arn.ok_or("give the ARN of a role or a user, not of a session, such as arn:aws:iam::111122223333:role/name")
}
