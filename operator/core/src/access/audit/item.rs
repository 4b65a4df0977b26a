//! What is wrong with one item of a section, taken alone.

use drover_crds::Severity::{self, Error, Info, Warning};
use serde_json::Value;

use super::{Code, Finding, Place, could_be_a_caller};
use crate::access::section::Item;
use crate::access::{Arn, AwsAuth, Entry, Identity, Key, SectionName};
use crate::iam::arn::{PARTITIONS, is_account_id};

const TEMPLATES: [&str; 5] =
    ["{{AccountID}}", "{{SessionName}}", "{{SessionNameRaw}}", "{{AccessKeyID}}", "{{EC2PrivateDNSName}}"];

type Fault = (Severity, Code, String);

pub fn findings(aws_auth: &AwsAuth, section: SectionName, item: &Item, place: &Place) -> Vec<Finding> {
    let faults = match (&item.entry, section.arn_field()) {
        (None, _) => vec![of_dropped(section, &item.value)],
        (Some(entry), None) => Vec::from_iter(of_account(&entry.principal)),
        (Some(entry), Some(arn_field)) => {
            let mut faults = of_fields(entry, arn_field, &item.value);
            faults.extend(of_arn(aws_auth, section, &entry.principal));
            faults.extend(of_username(entry));
            faults.extend(of_templates(entry));
            faults.extend(entry.identity.groups.iter().filter_map(|group| of_group(&entry.principal, group)));
            faults
        }
    };
    let principal = item.entry.as_ref().map(|entry| entry.principal.clone());
    let finding = |(severity, code, message)| Finding {
        code,
        severity,
        message,
        place: place.clone(),
        principal: principal.clone(),
    };
    faults.into_iter().map(finding).collect()
}

fn of_dropped(section: SectionName, value: &Value) -> Fault {
    let dropped = |why: String| (Error, Code::EntryDropped, format!("an entry of {section} is dropped: {why}"));
    let (Some(arn_field), Some(fields)) = (section.arn_field(), value.as_object()) else {
        let wanted =
            section.arn_field().map_or("an account's 12 digits".into(), |it| format!("{it}, username and groups"));
        return dropped(format!("it is {value}; write {wanted}"));
    };
    let field =
        |wanted: &str| fields.iter().find(|(name, value)| name.eq_ignore_ascii_case(wanted) && !value.is_null());
    let misnamed = fields.iter().find(|(name, value)| {
        !name.eq_ignore_ascii_case(arn_field) && name.to_lowercase().contains("arn") && value.is_string()
    });
    match (field(arn_field), field("sso").filter(|_| section == SectionName::Roles), misnamed) {
        (Some((_, arn)), Some(_), _) => dropped(format!("{arn} has both rolearn and sso; remove sso")),
        (None, Some((_, sso)), _) => {
            let message = format!(
                "the sso matcher {sso} needs a feature gate that is off by default; map the AWSReservedSSO_ role by \
                 its ARN, without the path"
            );
            (Warning, Code::SsoMatcher, message)
        }
        (_, None, Some((name, arn))) => dropped(format!(
            "{arn} is under {name}, and only {arn_field} is read there; correcting that grants access that nobody has now"
        )),
        (_, None, None) => dropped(format!("it has no ARN; give it a {arn_field}, or remove it")),
    }
}

fn of_account(id: &str) -> Option<Fault> {
    let code = if is_placeholder(id) { Code::Placeholder } else { Code::ArnNeverMatches };
    (!is_account_id(id))
        .then(|| (Error, code, format!("{id:?} is no account, so it admits nobody; write the 12 digits")))
}

fn of_fields(entry: &Entry, arn_field: &str, value: &Value) -> Vec<Fault> {
    let (arn, mut faults, mut recased) = (&entry.principal, Vec::new(), Vec::new());
    for (name, value) in value.as_object().into_iter().flatten() {
        let lower = name.to_lowercase();
        let wanted = match lower.as_str() {
            "username" if !value.is_string() && !value.is_null() => Some("text, in quotes"),
            "groups" if !value.is_array() && !value.is_null() => Some("a list, with a dash before each"),
            _ => None,
        };
        if let Some(wanted) = wanted {
            let message = format!("{name} of {arn} is ignored, because {value} has the wrong type; write {wanted}");
            faults.push((Error, Code::WrongType, message));
        }
        if [arn_field, "username", "groups"].contains(&lower.as_str()) {
            recased.extend((lower != *name).then_some(name.as_str()));
        } else if let Some(meant) = drover_crds::validation::closest(&lower, ["username", "groups"]) {
            faults.push((Warning, Code::UnknownField, format!("{name} of {arn} is ignored; write {meant}")));
        }
    }
    if !recased.is_empty() {
        let message =
            format!("the entry of {arn} spells {}, which works; older readers need lower case", recased.join(", "));
        faults.push((Info, Code::KeyCase, message));
    }
    faults
}

fn of_arn(aws_auth: &AwsAuth, section: SectionName, text: &str) -> Option<Fault> {
    let key = Key::of(text);
    let arn = key.as_str().parse::<Arn>().ok();
    if could_be_a_caller(&key) {
        let home = if arn?.is_role() { SectionName::Roles } else { SectionName::Users };
        let message = format!("{text} works in {section}, but other tools look for it in {home}; move it there");
        return (section != home).then_some((Warning, Code::WrongSection, message));
    }
    if is_placeholder(text) {
        return Some((
            Error,
            Code::Placeholder,
            format!("{text} was never filled in, and matches nobody; write the real ARN"),
        ));
    }
    if let Some(partition) = arn.as_ref().map(Arn::partition).filter(|partition| !PARTITIONS.contains(partition)) {
        let message =
            format!("{text} never matches: {partition} is no partition; write one of {}", PARTITIONS.join(", "));
        return Some((Error, Code::ArnNeverMatches, message));
    }
    if let Some(role) = arn.as_ref().filter(|arn| arn.is_role()) {
        let plain = text.parse::<Arn>().map_or_else(|_| role.as_caller(), |role| role.as_caller());
        return Some(if aws_auth.answers(&role.key()).is_empty() {
            (Error, Code::RolePath, format!("{text} never matches, because callers have no path; write {plain}"))
        } else {
            let message = format!("{text} never matches, but {plain} does; keep both if a managed node group uses it");
            (Info, Code::RolePath, message)
        });
    }
    let remedy = if arn.is_some() {
        "an instance profile never signs in; write the ARN of its role".into()
    } else if let Some(role) = Arn::of_caller(text) {
        format!("a session is compared as its role; write {role}")
    } else if text.contains('*') {
        "there are no wildcards; map each role or user".into()
    } else {
        "no caller has such an ARN; write arn:aws:iam::111122223333:role/NAME or ...:user/NAME".to_owned()
    };
    Some((Error, Code::ArnNeverMatches, format!("{text:?} never matches: {remedy}")))
}

fn of_username(Entry { principal, identity, .. }: &Entry) -> Option<Fault> {
    let Identity { username, groups } = identity;
    let is_for_kubelets = groups.iter().any(|group| group == "system:nodes");
    let is_node_name =
        ["system:node:{{EC2PrivateDNSName}}", "system:node:{{SessionName}}"].contains(&username.as_str());
    if is_for_kubelets && !is_node_name {
        let message = format!(
            "{principal} is for nodes, but as {username:?} no kubelet gets its own name; write \
             system:node:{{{{EC2PrivateDNSName}}}}"
        );
        Some((Error, Code::NodeUsername, message))
    } else if is_node_name && !is_for_kubelets {
        let message =
            format!("{principal} has a node's username but is not in system:nodes, so its kubelets are denied; add it");
        Some((Error, Code::SuspectGroup, message))
    } else {
        let message =
            format!("{principal} signs in with an empty username, which the audit log cannot tell apart; give it one");
        username.is_empty().then_some((Warning, Code::EmptyUsername, message))
    }
}

fn of_templates(Entry { principal, identity, .. }: &Entry) -> Option<Fault> {
    let has_unknown =
        |text: &&String| TEMPLATES.iter().fold((*text).clone(), |rest, it| rest.replace(it, "")).contains("{{");
    let text = [&identity.username].into_iter().chain(&identity.groups).find(has_unknown)?;
    let message =
        format!("{text:?} of {principal} has a template that stays as it is written; use {}", TEMPLATES.join(", "));
    Some((Warning, Code::UnknownTemplate, message))
}

fn of_group(principal: &str, group: &str) -> Option<Fault> {
    let suspect =
        |severity, why: &str| Some((severity, Code::SuspectGroup, format!("the group {group:?} of {principal} {why}")));
    let well_known = ["system:masters", "system:nodes", "system:bootstrappers"];
    let is_near = |known: &&str| {
        *known != group && known.trim_end_matches('s').eq_ignore_ascii_case(group.trim().trim_end_matches('s'))
    };
    if group.is_empty() {
        suspect(Warning, "is empty, or is not text; remove it, or put it in quotes")
    } else if group.contains('#') {
        suspect(Error, "has a comment in its name, so nothing is bound to it; put a space before the #")
    } else if let Some(meant) = well_known.into_iter().find(is_near) {
        suspect(Error, &format!("has none of the rights of {meant}; write that"))
    } else if group.contains(" - ") || (group.contains(',') && !group.contains('=')) {
        suspect(Error, "is several names read as one; put each on its own line, after a dash at the same depth")
    } else if is_placeholder(&group.replace("{{", "").replace("}}", "")) {
        suspect(Error, "was never filled in; write the real name")
    } else {
        None
    }
}

fn is_placeholder(text: &str) -> bool {
    text.contains(['<', '>', '$', '{', '}'])
}
