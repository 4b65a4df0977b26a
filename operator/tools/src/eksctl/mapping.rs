//! `iamIdentityMappings` and `accessConfig.accessEntries`.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::access::{Arn, Identity, Key};
use drover_crds::validation::Kind;
use drover_crds::{IdentityMapping, IdentityMappingSpec, NodeType};
use serde_json::json;

use super::Context;
use super::draft::Draft;
use super::field::Field;
use super::log::Log;
use super::section::Section;

const MAPPING: [&str; 7] = ["arn", "account", "username", "groups", "serviceName", "namespace", "noDuplicateARNs"];
const ENTRY: [&str; 5] = ["principalARN", "type", "kubernetesUsername", "kubernetesGroups", "accessPolicies"];

/// The one service that eksctl knows, which is also its username, and its service-linked role.
const EMR: (&str, &str) = ("emr-containers", "AWSServiceRoleForAmazonEMRContainers");

struct Grant<'a> {
    spec: IdentityMappingSpec,
    origin: Field<'a>,
    /// Gives way to an earlier grant to the same principal.
    yields: bool,
}

pub fn convert_all(context: &mut Context, log: &mut Log) -> Vec<IdentityMapping> {
    let mappings = context.config.root.items("iamIdentityMappings", log);
    let account = sole_account(&mappings);
    let mut grants = Vec::new();
    grants.extend(mappings.iter().filter_map(|field| mapping(field, account.as_deref(), context, log)));
    // Last, since an access entry overrides aws-auth.
    grants.extend(context.config.access_entries.iter().filter_map(|field| access_entry(field, context, log)));

    let named = effective(grants, log).into_iter().filter_map(|Grant { spec, origin, .. }| {
        let Some(name) = context.names.claim_mapping(&spec) else {
            log.lose(&origin, "left out, since an earlier ClusterConfig of this cluster maps the same principal");
            return None;
        };
        let mut mapping = IdentityMapping::new(&name, spec);
        mapping.metadata.namespace = Some(context.options.namespace.into());
        Some(mapping)
    });
    named.collect()
}

fn mapping<'a>(field: &Field<'a>, account: Option<&str>, context: &Context<'a>, log: &mut Log) -> Option<Grant<'a>> {
    let section = field.section(MAPPING, log);
    section.lose_unknown(log);
    let mut draft = context.draft(Kind::IdentityMapping, "unnamed", field);
    for (name, field) in section.known().filter(|(name, _)| MAPPING[..4].contains(name)) {
        draft.carry(name, field, log);
    }
    if section.get("serviceName").is_some() {
        service(&section, account, &mut draft, context, log)?;
    } else if let Some(namespace) = section.get("namespace") {
        log.warn(namespace, "not carried over, since it means something only with serviceName");
    }
    let mut grant = admit(&draft, field, log)?;
    grant.yields = section.get("noDuplicateARNs").is_some_and(|it| it.node.to_json() == true);
    if !context.config.reads_aws_auth {
        let message = "has no effect today, since authenticationMode API ignores aws-auth, so its IdentityMapping is \
                       suspended; remove that, or unset spec.suspend to grant it";
        log.warn(field, message);
        grant.spec.suspend = true;
    } else if grant.spec.node_type.is_none() && grant.spec.arn.as_deref().is_some_and(has_role_path) {
        let message = "matches no caller today, since aws-auth needs a role without its path, so its IdentityMapping \
                       is suspended; remove that, or unset spec.suspend to grant it";
        log.warn(field, message);
        (grant.spec.suspend, grant.yields) = (true, true);
    }
    Some(grant)
}

fn has_role_path(arn: &str) -> bool {
    Key::of_principal(arn) != Key::of(arn)
}

fn service(section: &Section, guess: Option<&str>, draft: &mut Draft, context: &Context, log: &mut Log) -> Option<()> {
    let (field, (service, role)) = (section.get("serviceName")?, EMR);
    if field.text(log)? != service {
        log.lose(field, format!("left out, since {service} is the only service that is known; map its role by arn"));
        return None;
    }
    let stated = context.options.account.or_else(|| context.config.metadata.text("accountID", log));
    let Some(account) = stated.or(guess) else {
        log.lose(field, "left out, since the service's role is in the cluster's account; give that with --account");
        return None;
    };
    if stated.is_none() {
        log.warn(
            field,
            format!("the cluster is taken to be in {account}, like the other mappings; if not, use --account"),
        );
    }
    if let Some(namespace) = section.get("namespace") {
        log.note(namespace, "the Role and RoleBinding that eksctl made there stay; Drover does not manage RBAC");
    }
    let partition = match context.config.region {
        region if region.starts_with("cn-") => "aws-cn",
        region if region.starts_with("us-gov-") => "aws-us-gov",
        _ => "aws",
    };
    draft.set("arn", format!("arn:{partition}:iam::{account}:role/{role}"));
    draft.set("username", service);
    Some(())
}

fn sole_account(mappings: &[Field]) -> Option<String> {
    let arns = mappings.iter().filter_map(|it| it.node.get("arn")?.text()?.parse::<Arn>().ok());
    let mut accounts: BTreeSet<_> = arns.map(|arn| arn.account().to_owned()).collect();
    accounts.pop_first().filter(|_| accounts.is_empty())
}

fn access_entry<'a>(field: &Field<'a>, context: &Context<'a>, log: &mut Log) -> Option<Grant<'a>> {
    let section = field.section(ENTRY, log);
    section.lose_unknown(log);
    let mut draft = context.draft(Kind::IdentityMapping, "unnamed", field);
    for (name, field) in section.known() {
        match name {
            "principalARN" => draft.carry("arn", field, log),
            "kubernetesUsername" => draft.carry("username", field, log),
            "kubernetesGroups" => draft.carry("groups", field, log),
            "accessPolicies" => draft.carry(name, field, log),
            _ => match field.text(log)?.to_uppercase().as_str() {
                "STANDARD" => {}
                "EC2_LINUX" => draft.set("nodeType", json!(NodeType::Linux)),
                "EC2_WINDOWS" => draft.set("nodeType", json!(NodeType::Windows)),
                other => {
                    log.lose(field, format!("left out, since Drover makes no entry of type {other}; it stays in EKS"));
                    return None;
                }
            },
        }
    }
    admit(&draft, field, log)
}

fn admit<'a>(draft: &Draft<'a>, origin: &Field<'a>, log: &mut Log) -> Option<Grant<'a>> {
    let mut spec = draft.admit_or_lose::<IdentityMapping>(log)?.spec;
    // A role of nodes, such as Karpenter's, is shared with node groups only under `nodeType`.
    let identity = Identity { username: spec.username.clone().unwrap_or_default(), groups: spec.groups.clone() };
    let node_type = [NodeType::Linux, NodeType::Windows].into_iter().find(|it| Identity::node(*it).means(&identity));
    if node_type.is_some()
        && spec.access_policies.is_empty()
        && spec.arn.as_ref().is_some_and(|it| it.contains(":role/"))
    {
        spec = IdentityMappingSpec { node_type, username: None, groups: Vec::new(), ..spec };
    }
    Some(Grant { spec, origin: origin.clone(), yields: false })
}

/// One grant for each principal: the last, as in aws-auth.
fn effective<'a>(grants: Vec<Grant<'a>>, log: &mut Log) -> Vec<Grant<'a>> {
    let (mut kept, mut indices) = (Vec::<Grant>::new(), BTreeMap::new());
    for mut grant in grants {
        let index = *indices.entry(super::names::principal(&grant.spec)).or_insert(kept.len());
        let Some(winner) = kept.get_mut(index) else {
            kept.push(grant);
            continue;
        };
        if !grant.yields {
            std::mem::swap(winner, &mut grant);
        }
        let say = if grant.spec == winner.spec { Log::note } else { Log::warn };
        let line = winner.origin.label.line;
        say(
            log,
            &grant.origin,
            format!("left out, since line {line} maps the same principal and is the one in effect"),
        );
    }
    kept
}
