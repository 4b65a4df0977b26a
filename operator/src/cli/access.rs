//! `drover access`: who can sign in to a cluster, and why. It only reads.

use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand};
use drover_controller::connection::ClusterClient;
use drover_core::access::entries::policy_names;
use drover_core::access::overview::Overview;
use drover_core::access::{Arn, Health, Key};
use drover_tools::access::{self, Access, Backend, Effect, Explanation, Loss, Row};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::connect::{Which, connect_to};
use super::layout::{Cell, Colour, Style, table};
use super::output::{Exit, Format, counted, print, print_json};
use super::overview::{self, Scope};

const CLUSTERS_AT_ONCE: usize = 4;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The output's format.
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    which: Which,
}

#[derive(Subcommand)]
enum Command {
    /// Show who has what, through which backend, claimed by whom, and shadowed by what.
    List {
        #[command(flatten)]
        reach: Reach,
    },
    /// Say what one caller gets, or why it is refused. A refusal exits with 3; with --all-clusters, one by them all.
    Explain {
        /// A role, a user, or a session as `aws sts get-caller-identity` prints it.
        #[arg(value_parser = caller)]
        arn: String,
        #[command(flatten)]
        reach: Reach,
    },
    /// List everyone who would lose or change access in API mode. If there is anyone, it exits with 3.
    Preflight,
}

#[derive(Args)]
struct Reach {
    /// Ask every WorkloadCluster. If one cannot be read, the others are shown and it exits with 1.
    #[arg(long)]
    all_clusters: bool,
}

/// What one cluster has to say.
struct Answer {
    document: Value,
    text: String,
    is_clean: bool,
}

pub async fn run(Arguments { command, output, which }: Arguments) -> Result<Exit> {
    if matches!(&command, Command::List { reach } | Command::Explain { reach, .. } if reach.all_clusters) {
        return ask_all(&command, output, &which).await;
    }
    let answer = ask(&command, &which.connect().await?).await?;
    answer.print(output)?;
    Ok(answer.exit())
}

async fn ask(command: &Command, api: &ClusterClient) -> Result<Answer> {
    let (mut document, text, is_clean) = match command {
        Command::List { .. } => {
            let rows = access::rows(&read_whole(api, Scope::Entries).await?);
            (json!({"grants": rows}), list(&rows, api), true)
        }
        Command::Explain { arn, .. } => {
            let key = Arn::of_caller(arn).map_or_else(|| Key::of(arn), |arn| arn.key());
            let explanation = access::explain(&read_whole(api, Scope::Only(&key)).await?, arn);
            (json!(explanation), explain(&explanation), !explanation.access.is_empty())
        }
        Command::Preflight => {
            let losses = access::preflight(&read_whole(api, Scope::Everyone).await?);
            (json!({"losses": losses}), preflight(&losses, api), losses.is_empty())
        }
    };
    document["cluster"] = json!(api.cluster.arn);
    document["authenticationMode"] = json!(api.cluster.authentication_mode);
    Ok(Answer { document, text, is_clean })
}

/// A cluster that cannot be read is a failure, so that it never passes for one in which a leaver has nothing.
async fn ask_all(command: &Command, output: Format, which: &Which) -> Result<Exit> {
    let clusters = which.all().await?;
    let asking = clusters.iter().map(async |cluster| ask(command, &connect_to(cluster).await?).await);
    let answers: Vec<_> = stream::iter(asking).buffered(CLUSTERS_AT_ONCE).collect().await;

    let (mut documents, mut texts, mut unread, mut clean) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (name, answer) in clusters.iter().map(ResourceExt::name_any).zip(answers) {
        let Answer { mut document, text, is_clean } = answer.unwrap_or_else(|error| {
            unread.push(name.clone());
            let cause = format!("{error:#}").replace(char::is_control, " ");
            Answer { document: json!({"error": cause}), text: format!("Cannot be read: {cause}\n"), is_clean: false }
        });
        document["workloadCluster"] = json!(name);
        documents.push(document);
        texts.push(format!("WorkloadCluster {name}\n{text}"));
        clean.extend(is_clean.then_some(name));
    }
    if matches!(command, Command::Explain { .. }) && unread.is_empty() {
        texts.push(match clean.as_slice() {
            [] => "It is refused by every cluster.\n".into(),
            names => format!("It can sign in to {}.\n", names.join(", ")),
        });
    }
    let answer =
        Answer { document: json!({"clusters": documents}), text: texts.join("\n"), is_clean: !clean.is_empty() };
    answer.print(output)?;
    ensure!(unread.is_empty(), "the answer is incomplete, since it lacks {}", unread.join(", "));
    Ok(answer.exit())
}

impl Answer {
    fn print(&self, output: Format) -> Result<()> {
        match output {
            Format::Json => print_json(&self.document),
            Format::Text => print(&self.text),
        }
    }

    fn exit(&self) -> Exit {
        if self.is_clean { Exit::Success } else { Exit::Findings }
    }
}

/// The authenticator may read a section that Drover cannot, so any answer could leave people out.
async fn read_whole(api: &ClusterClient, scope: Scope<'_>) -> Result<Overview> {
    let overview = overview::read(api, scope).await?;
    for section in overview.aws_auth.sections().into_iter().filter(|_| overview.reads_aws_auth) {
        if let Health::PastLimit(why) = section.health() {
            bail!("cannot read {} in aws-auth, since {why}; write it more plainly", section.name());
        }
    }
    Ok(overview)
}

fn list(rows: &[Row], api: &ClusterClient) -> String {
    let describe = |row: &Row| {
        let shadow = row.shadowed_by.as_ref().map_or_else(|| "-".into(), |by| Cell::coloured(by, Colour::Yellow));
        let Access { backend, username, .. } = &row.access;
        let (rights, claimants) = (rights(&row.access), claim(&row.claimed_by, row.expires_at));
        let texts = [row.principal.as_str(), backend_name(*backend), username, &rights, &claimants];
        texts.into_iter().map(or_dash).chain([shadow]).collect()
    };
    let headings = ["PRINCIPAL", "BACKEND", "USERNAME", "GROUPS AND POLICIES", "CLAIMED BY", "SHADOWED BY"];
    let note = if api.cluster.has_access_entries() {
        ""
    } else {
        "\nWhoever created the cluster is an administrator too, which nothing shows.\n"
    };
    headed(&headings, rows.iter().map(describe)) + note
}

fn explain(Explanation { principal, access, claimed_by, expires_at, reasons }: &Explanation) -> String {
    let outcome = match access.len() {
        0 => Cell::coloured("is refused", Colour::Red),
        1 => Cell::coloured("can sign in", Colour::Green),
        _ => Cell::coloured("signs in as any of these, at random", Colour::Yellow),
    };
    let mut rows = vec![vec!["Caller".into(), principal.into()], vec!["Outcome".into(), outcome]];
    let mut add = |label: &str, text: &str| rows.push(vec![label.into(), or_dash(text)]);
    for access in access {
        add("Backend", backend_name(access.backend));
        add("Username", &access.username);
        add("Rights", &rights(access));
    }
    add("Claimed by", &claim(claimed_by, *expires_at));
    for (index, reason) in reasons.iter().enumerate() {
        add(if index == 0 { "Why" } else { "" }, reason);
    }
    table(&rows, Style::of_stdout())
}

fn preflight(losses: &[Loss], api: &ClusterClient) -> String {
    if !api.cluster.reads_aws_auth() {
        return "The cluster is in API mode already.\n".into();
    }
    if losses.is_empty() {
        return "Nobody would lose or change access in API mode.\n".into();
    }
    let describe = |loss: &Loss| {
        let effect = match loss.effect {
            Effect::LosesAccess => Cell::coloured("loses access", Colour::Red),
            Effect::ChangesAccess => Cell::coloured("changes", Colour::Yellow),
        };
        vec![(&loss.principal).into(), effect, or_dash(&loss.claimed_by.join(", ")), (&loss.message).into()]
    };
    let first_step = if api.cluster.has_access_entries() {
        ""
    } else {
        " First change the mode to API_AND_CONFIG_MAP, at which EKS makes entries for the creator, managed node groups \
         and Fargate profiles."
    };
    let all = headed(&["PRINCIPAL", "IN API MODE", "CLAIMED BY", "WHY"], losses.iter().map(describe));
    format!("{all}\n{} would lose or change access.{first_step}\n", counted(losses.len(), "principal"))
}

pub(super) fn headed(headings: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> String {
    let rows: Vec<Vec<Cell>> = [headings.iter().map(Cell::from).collect()].into_iter().chain(rows).collect();
    table(&rows, Style::of_stdout())
}

pub(super) fn or_dash(text: &str) -> Cell {
    if text.is_empty() { "-".into() } else { text.into() }
}

/// An expiry is the first claimant's. Another is the standing mapping that it lies over.
fn claim(claimants: &[String], expires_at: Option<Timestamp>) -> String {
    match (claimants, expires_at) {
        ([only], Some(time)) => format!("{only} until {time}"),
        ([first, standing], Some(time)) => format!("{first} until {time}, then {standing}"),
        _ => claimants.join(", "),
    }
}

fn rights(access: &Access) -> String {
    [access.groups.clone(), policy_names(&access.policies)].concat().join(", ")
}

fn backend_name(backend: Backend) -> &'static str {
    match backend {
        Backend::AwsAuth => "aws-auth",
        Backend::AccessEntry => "access entry",
    }
}

fn caller(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_special = text.starts_with("arn:aws") && (text.ends_with(":root") || text.contains(":federated-user/"));
    match Arn::of_caller(text) {
        Some(arn) if arn.is_profile() => Err("an instance profile never signs in; give the ARN of its role"),
        None if !is_special => {
            Err("give the ARN of a role, a user or a session, such as arn:aws:iam::111122223333:role/name")
        }
        _ => Ok(text.into()),
    }
}
