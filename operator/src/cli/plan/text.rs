//! A plan for people.

use drover_core::access::usage::name_in;
use drover_core::text::some_of;
use drover_tools::access::{Access, Backend};
use drover_tools::preview::{AccessChange, AccessVerb, Change, FieldChange, NodeChanges, Preview, Remark, Verb};
use serde_json::Value;

use crate::cli::layout::{Cell, Colour, Style, table};
use crate::cli::output::counted;

pub fn render(preview: &Preview, style: Style) -> String {
    changes(preview, style) + &summary(preview) + "\n"
}

/// In a code block, where users' text stays text: each line begins with words of Drover's, so none can close it.
pub fn markdown(preview: &Preview) -> String {
    let changes = changes(preview, Style::Plain);
    let block = if changes.is_empty() { String::new() } else { format!("\n```diff\n{}\n```\n", changes.trim_end()) };
    format!("### Drover plan\n\n{}\n{block}", summary(preview))
}

fn changes(preview: &Preview, style: Style) -> String {
    let resources = preview.resources.iter().filter(|change| change.has_news()).map(resource);
    let blocks = resources.chain(preview.access.iter().map(access));
    let lines = blocks.flat_map(|block| block.into_iter().chain([Cell::from("")]));
    lines.map(|line| table(&[vec![line]], style)).collect()
}

fn resource(change: &Change) -> Vec<Cell> {
    let (verb, colour) = match change.action {
        Verb::Create => ("+ create", Colour::Green),
        Verb::Adopt => ("+ adopt", Colour::Green),
        Verb::Update => ("~ update in place", Colour::Yellow),
        Verb::Replace => ("! replace the nodes of", Colour::Red),
        Verb::Delete => ("- delete", Colour::Red),
        Verb::Refuse => ("! cannot apply", Colour::Red),
        Verb::None => ("= no change to", Colour::Yellow),
    };
    let namespace = change.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let mut lines = vec![Cell::coloured(format!("{verb} {} {namespace}{}", change.kind, change.name), colour)];
    let effects = change.fields.iter().map(field).chain(change.nodes.iter().flat_map(effects));
    lines.extend(effects.map(|text| Cell::from(format!("    {text}"))));

    let remark = |verb: &str, Remark { reason, message }: &Remark| format!("{verb} ({reason}): {message}");
    let findings = change.findings.iter().map(|it| format!("finds {}: {}", it.code, it.message));
    let waits = change.waits.iter().map(|it| remark("waits", it));
    let warnings = change.nodes.iter().flat_map(disruptions).chain(waits).chain(findings);
    lines.extend(warnings.map(|text| Cell::coloured(format!("    {text}"), Colour::Yellow)));
    lines.extend(change.blocked_by.iter().map(|blocked_by| {
        let text =
            if change.action == Verb::Refuse { blocked_by.message.clone() } else { remark("stalls", blocked_by) };
        Cell::coloured(format!("    {text}"), Colour::Red)
    }));
    lines
}

fn field(FieldChange { field, before, after }: &FieldChange) -> String {
    let shown = |value: &Value| if value.is_null() { "(unset)".into() } else { value.to_string() };
    format!("{field}: {} -> {}", shown(before), shown(after))
}

fn effects(nodes: &NodeChanges) -> Vec<String> {
    let NodeChanges { before, after, replaced, replaced_for, drained, relabelled, .. } = nodes;
    let count = |count: u32| counted(count as usize, "node");
    let causes = replaced_for.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let mut lines = Vec::new();
    lines.extend(nodes.adopted_stack.iter().map(|stack| format!("takes over stack {stack} with {}", count(*before))));
    lines.extend(nodes.created_stacks.iter().map(|stack| format!("creates stack {stack}")));
    lines.extend(nodes.updated_stacks.iter().map(|stack| format!("updates stack {stack}")));
    lines.extend(nodes.deleted_stacks.iter().map(|stack| format!("deletes stack {stack}")));
    lines.extend((!causes.is_empty()).then(|| format!("replaces {} because of {causes}", count(*replaced))));
    lines.extend((before != after).then(|| format!("goes from {before} to {}", count(*after))));
    lines.extend(
        (!relabelled.is_empty()).then(|| format!("changes labels or taints on {}", counted(relabelled.len(), "node"))),
    );
    lines.extend((!drained.is_empty()).then(|| format!("drains and terminates {}", some_of(drained))));
    lines
}

fn disruptions(nodes: &NodeChanges) -> impl Iterator<Item = String> {
    let budgets = nodes.blocking_budgets.iter();
    let budgets = budgets
        .map(|it| format!("PodDisruptionBudget {} blocks the drain of {}: {}", it.budget, some_of(&it.pods), it.cause));
    let evictions = nodes.evictions.iter();
    let evictions = evictions
        .map(|it| format!("taint {} evicts {}: {}", it.taint, counted(it.pods.len(), "pod"), some_of(&it.pods)));
    let holding = nodes.holding_pods.iter().map(|it| format!("pod {} holds the drain: {}", it.pod, it.cause));
    let stranded = nodes.stranded_pods.iter().map(|it| format!("pod {} has nowhere to go: {}", it.pod, it.cause));
    let policies = nodes.lost_policies.iter().map(|policy| format!("the nodes' new role lacks policy {policy}"));
    policies.chain(budgets).chain(holding).chain(evictions).chain(stranded)
}

fn access(AccessChange { cluster, principal, action, before, after }: &AccessChange) -> Vec<Cell> {
    let heading = match action {
        AccessVerb::Grant => Cell::coloured(format!("+ grant access to {cluster} for {principal}"), Colour::Green),
        AccessVerb::Change => Cell::coloured(format!("~ change access to {cluster} for {principal}"), Colour::Yellow),
        AccessVerb::Revoke => Cell::coloured(format!("- revoke access to {cluster} for {principal}"), Colour::Red),
    };
    let spec = [("now:", before), ("then:", after)].into_iter();
    let spec =
        spec.filter_map(|(when, access)| Some(Cell::from(format!("    {when:5} {}", spec_of(access.as_ref()?)))));
    [heading].into_iter().chain(spec).collect()
}

fn spec_of(Access { backend, username, groups, policies }: &Access) -> String {
    let mut parts = vec![if username.is_empty() { "each caller's own ARN".into() } else { username.clone() }];
    parts.extend((!groups.is_empty()).then(|| format!("in {}", groups.join(", "))));
    for (policy, namespaces) in policies {
        let namespaces = namespaces.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let scope = if namespaces.is_empty() { "the cluster" } else { &namespaces };
        parts.push(format!("with {} on {scope}", name_in(policy)));
    }
    parts.push(if *backend == Backend::AwsAuth { "(aws-auth)" } else { "(access entry)" }.into());
    parts.join(" ")
}

fn summary(preview: &Preview) -> String {
    if !preview.has_changes() {
        return format!("No changes to {}.", counted(preview.resources.len(), "resource"));
    }
    let resources = |verb| preview.resources.iter().filter(|it| it.action == verb).count();
    let principals = |verb| preview.access.iter().filter(|it| it.action == verb).count();
    let stalled = preview.resources.iter().filter(|it| it.blocked_by.is_some() && it.action != Verb::Refuse).count();
    let counts = [
        (resources(Verb::Create), "to create"),
        (resources(Verb::Adopt), "to adopt"),
        (resources(Verb::Update), "to update in place"),
        (resources(Verb::Replace), "to get new nodes"),
        (resources(Verb::Delete), "to delete"),
        (resources(Verb::Refuse), "refused"),
        (stalled, "to stall"),
        (resources(Verb::None), "unchanged"),
    ];
    let access = [
        (principals(AccessVerb::Grant), "to grant"),
        (principals(AccessVerb::Change), "to change"),
        (principals(AccessVerb::Revoke), "to revoke"),
    ];
    let listed = |counts: &[(usize, &str)]| {
        let parts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        if parts.is_empty() { "unchanged".into() } else { parts.join(", ") }
    };
    format!("Resources: {}. Access: {}.", listed(&counts), listed(&access))
}
