//! What one caller gets, found as the authenticator finds it.

use drover_core::access::overview::Overview;
use drover_core::access::usage::name_in;
use drover_core::access::{Arn, Identity, Key, Principal, audit};
use jiff::Timestamp;
use serde::Serialize;

use super::rows::{Access, claimants_of, expiry_of};

const EC2_NAME: &str = "{{EC2PrivateDNSName}}";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// What the caller is compared as.
    pub principal: String,
    /// Nothing if it is refused. Of several, the authenticator picks one at random for each request.
    pub access: Vec<Access>,
    pub claimed_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Each step of the search, and each entry that looks as if it should count.
    pub reasons: Vec<String>,
}

/// `caller` is the ARN of a role, a user or a session. A session's name is filled into the templates.
pub fn explain(overview: &Overview, caller: &str) -> Explanation {
    let principal = Arn::of_caller(caller).map_or_else(|| caller.into(), |arn| arn.as_caller().to_string());
    let (key, account) = (Key::of(&principal), principal.split(':').nth(4).unwrap_or_default());
    let mut reasons = Vec::new();
    let mut access = search(overview, &principal, account, &mut reasons);
    let session = caller.split_once(":assumed-role/").and_then(|(_, rest)| Some(rest.rsplit_once('/')?.1));
    // A user signs in with no session's name. A bare role stands for any of its sessions.
    if let Some(session) = session.or((!caller.contains(":role/")).then_some("")) {
        let needs_instance = |it: &Access| it.groups.iter().chain([&it.username]).any(|text| text.contains(EC2_NAME));
        if !session.starts_with("i-") && access.iter().any(needs_instance) {
            reasons.push(format!("but {EC2_NAME} admits only EC2 instances, and this caller is not one"));
            access.retain(|it| !needs_instance(it));
        }
        for text in access.iter_mut().flat_map(|it| it.groups.iter_mut().chain([&mut it.username])) {
            *text = (text.replace("{{AccountID}}", account).replace("{{SessionNameRaw}}", session))
                .replace("{{SessionName}}", &session.replace('@', "-"));
        }
    }
    Explanation {
        claimed_by: claimants_of(overview, &key),
        expires_at: expiry_of(overview, &key),
        principal,
        access,
        reasons,
    }
}

fn search(overview: &Overview, principal: &str, account: &str, reasons: &mut Vec<String>) -> Vec<Access> {
    let key = Key::of(principal);
    let answers = audit::distinct_answers(&overview.aws_auth, &key);
    if let Some(entry) = overview.live_entry(&key) {
        reasons.push(format!("it has an access entry of type {}", entry.spec.type_.as_str()));
        let overridden = answers.first().filter(|_| overview.reads_aws_auth);
        reasons.extend(overridden.map(|mapped| format!("that overrides aws-auth, which has it as {mapped}")));
        return vec![Access::by_entry(entry.spec.clone())];
    }
    if overview.observations.get(&key).is_some_and(|observation| observation.entry.is_some()) {
        reasons.push("its access entry was made for a role or user that has since been deleted; make it again".into());
    } else if overview.has_entries {
        reasons.push("it has no access entry".into());
    }
    if !overview.reads_aws_auth {
        let ignored = if answers.is_empty() { "aws-auth" } else { "its entry in aws-auth" };
        reasons.push(format!("the cluster is in API mode, and ignores {ignored}"));
        return Vec::new();
    }
    let is_in_account = overview.aws_auth.mentions(&Principal::Account(account.into()));
    reasons.push(match (answers.len(), is_in_account) {
        (0, false) => "aws-auth maps neither it nor its account".into(),
        (0, true) => format!("aws-auth does not map it, but has account {account} in mapAccounts"),
        (1, _) => "aws-auth maps it".into(),
        _ => "aws-auth maps it in several ways, and any of them may answer a request".into(),
    });
    reasons.extend(near_misses(overview, &key, answers.is_empty()));
    if !answers.is_empty() {
        return answers.into_iter().map(Access::by_aws_auth).collect();
    }
    if !overview.has_entries {
        reasons.push("if it created the cluster, it is an administrator all the same, which nothing shows".into());
    }
    let by_account = Identity { username: principal.into(), groups: Vec::new() };
    Vec::from_iter(is_in_account.then(|| Access::by_aws_auth(by_account)))
}

/// The audit's findings that may be about this principal.
fn near_misses(overview: &Overview, key: &Key, is_unmapped: bool) -> Vec<String> {
    let name = format!("/{}", name_in(key.as_str()));
    let is_about_it = |found: &audit::Finding| match &found.principal {
        Some(text) => Key::of_principal(text) == *key || (is_unmapped && mentions(text, &name)),
        None => is_unmapped && mentions(&found.message, &name),
    };
    let is_lost = |found: &audit::Finding| is_unmapped && found.code == audit::Code::SectionUnparsable;
    let found = audit::findings(&overview.aws_auth).into_iter().filter(|found| is_about_it(found) || is_lost(found));
    found.map(|found| format!("{}: {}", found.place, found.message)).collect()
}

/// Whether the text has this last part of an ARN, and not merely a longer name that begins with it.
fn mentions(text: &str, name: &str) -> bool {
    let text = text.to_lowercase();
    let is_whole =
        |rest: &str| !rest.starts_with(|next: char| next.is_ascii_alphanumeric() || "_+=,.@-".contains(next));
    text.match_indices(name).any(|(at, _)| is_whole(&text[at + name.len()..]))
}
