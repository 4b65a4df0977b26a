//! `drover bootstrap`: an administrator admits the operator's role to a workload cluster.

mod entry;
mod mapping;
pub(super) mod rbac;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use drover_core::access::entries::EntryWrite;
use drover_core::access::{Arn, Data};
use drover_crds::{keys, manifest};
use serde_json::json;

pub(super) use self::mapping::{check_readable, identity};
use super::connect::{connect, explain_aws};
use super::output::print_json;
use super::output::{Format, print};
use drover_controller::aws::Target;
use drover_controller::connection::ClusterClient;
use drover_controller::kubernetes::status_code;
use drover_controller::lease_guard::LeaseGuard;
use drover_controller::workload::config_maps::{AWS_AUTH, Stored};

/// How often aws-auth is read again after someone else has written it first.
pub(super) const ATTEMPTS: u32 = 10;
const UNTIL_SHOWN: Duration = Duration::from_secs(2);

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
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// What admits the role. It is empty if nothing is left to do.
enum Admission {
    Edits(Data),
    /// Wherever the cluster takes one, since no mistake in aws-auth can then lock Drover out.
    Entry(Vec<EntryWrite>),
}

pub async fn run(Arguments { cluster, region, role_arn: role, dry_run, output }: Arguments) -> Result<()> {
    let guard = if dry_run { LeaseGuard::default() } else { LeaseGuard::open_for(Duration::from_hours(1)) };
    let api = connect(&cluster, &Target { region, assume_role: None }, guard).await?;
    ensure!(
        role.partition() == api.cluster.partition(),
        "{role} could never sign in to {}, which is in another partition; correct --role-arn",
        api.cluster.arn
    );
    // Whatever is refused is refused before anything is written.
    let admission = plan(&api, &role).await?;
    if dry_run {
        return admission.preview(output);
    }
    let mut steps = Vec::new();
    let mut note = |what: String, outcome: String| {
        let line = format!("{what}: {outcome}\n");
        steps.push(json!({"object": what, "outcome": outcome}));
        if output == Format::Text { print(&line) } else { Ok(()) }
    };
    for object in rbac::objects() {
        let outcome = rbac::apply(&api.client, &object).await.map_err(|error| api.error(&error))?;
        note(format!("{} {}", rbac::kind_of(&object), rbac::NAME), outcome.into())?;
    }
    let (has_written, backend) = match admission {
        Admission::Edits(_) => (map(&api, &role).await?, "in aws-auth"),
        Admission::Entry(writes) => (write_entry(&api, &role, &writes).await?, "by an access entry"),
    };
    let outcome = if has_written { "mapped" } else { "already mapped" };
    note(role.as_caller().to_string(), format!("{outcome} {backend}, in group {}", rbac::GROUP))?;
    if output == Format::Json { print_json(&json!({"steps": steps})) } else { Ok(()) }
}

async fn plan(api: &ClusterClient, role: &Arn) -> Result<Admission> {
    let entries = api.account.entries_of(&api.cluster, std::slice::from_ref(role)).await.map_err(explain_aws)?;
    let Some(entries) = entries else { return Ok(Admission::Edits(plan_mapping(api, role).await?.1)) };
    // It is read in any mode, which shows that the administrator can sign in.
    let mut aws_auth = api.config_map(AWS_AUTH).await?.data;
    if !api.cluster.reads_aws_auth() {
        aws_auth.clear();
    }
    let observation = entries.observations.get(&role.key()).cloned().unwrap_or_default();
    let administrator = Arn::of_caller(&api.account.caller().arn);
    Ok(Admission::Entry(entry::writes(&observation, &aws_auth, role, administrator.as_ref())?))
}

/// aws-auth as it is now, and the sections that must change.
async fn plan_mapping(api: &ClusterClient, role: &Arn) -> Result<(Stored, Data)> {
    let stored = api.config_map(AWS_AUTH).await?;
    let edits = mapping::edits(&stored.data, role, Arn::of_caller(&api.account.caller().arn).as_ref())?;
    check_not_paused(&stored, &edits)?;
    Ok((stored, edits))
}

pub(super) fn check_not_paused(aws_auth: &Stored, edits: &Data) -> Result<()> {
    ensure!(
        edits.is_empty() || !aws_auth.has_annotation(keys::PAUSED),
        "someone has paused writes to aws-auth; once they have finished, remove its annotation {}",
        keys::PAUSED
    );
    Ok(())
}

/// Returns whether it had to write. EKS can refuse to make an entry that it has and did not yet show.
async fn write_entry(api: &ClusterClient, role: &Arn, writes: &[EntryWrite]) -> Result<bool> {
    let Err(error) = api.account.write_entry(&api.cluster.name, writes).await else { return Ok(!writes.is_empty()) };
    tokio::time::sleep(UNTIL_SHOWN).await;
    match plan(api, role).await {
        Ok(Admission::Entry(left)) if left.is_empty() => Ok(false),
        _ => Err(explain_aws(error)),
    }
}

/// Returns whether it had to write.
async fn map(api: &ClusterClient, role: &Arn) -> Result<bool> {
    for _ in 0..ATTEMPTS {
        let (mut stored, edits) = plan_mapping(api, role).await?;
        if edits.is_empty() {
            return Ok(false);
        }
        match stored.apply(&edits).await {
            Ok(()) => return Ok(true),
            Err(error) if status_code(&error) == Some(409) => {}
            Err(error) => return Err(api.error(&error).into()),
        }
    }
    bail!("someone else changed aws-auth during each of {ATTEMPTS} attempts; run this again")
}

impl Admission {
    /// The change to aws-auth is in comments: applied later, without its precondition, it could undo someone else's.
    fn preview(&self, output: Format) -> Result<()> {
        let notes: Vec<String> = match self {
            Self::Edits(edits) if edits.is_empty() => vec!["aws-auth already maps the role.".into()],
            Self::Entry(writes) if writes.is_empty() => vec!["The role already has its access entry.".into()],
            Self::Entry(_) => vec![format!("The role would get an access entry, in group {}.", rbac::GROUP)],
            Self::Edits(edits) => edits.iter().flat_map(|(section, text)| describe_edit(section, text)).collect(),
        };
        if output == Format::Json {
            return print_json(&json!({"objects": rbac::objects(), "access": notes}));
        }
        let objects = rbac::objects().into_iter().map(|object| manifest::to_yaml(&object));
        print(&objects.chain(notes.iter().map(|note| format!("# {note}\n"))).collect::<String>())
    }
}

fn describe_edit(section: &str, text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| format!("  {line}"));
    [format!("{section} of aws-auth would become:")].into_iter().chain(lines).collect()
}

/// An operator outside EKS may run as a user.
pub(super) fn principal(text: &str) -> Result<Arn, &'static str> {
    let arn = text.parse::<Arn>().ok().filter(|arn| !arn.is_profile());
    arn.ok_or("give the ARN of a role or a user, not of a session, such as arn:aws:iam::111122223333:role/name")
}
