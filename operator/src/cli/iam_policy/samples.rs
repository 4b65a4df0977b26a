//! Requests that a policy is meant to allow, for IAM's simulator to try on a role.

use drover_core::cluster::Cluster;
use drover_core::iam::Request;
use drover_tools::doctor::Holder;

use super::document::{Policy, Statement};
use super::reach::Reach;
use super::{delegating_policy, main_policy, stack_contents};

/// For each action of each statement, a request on each resource of its service. One of them must be allowed.
pub fn sample_requests(cluster: &Cluster, holder: &Holder) -> Vec<Vec<Request>> {
    let reach = &Reach {
        partition: cluster.partition().into(),
        clusters: std::slice::from_ref(&cluster.name),
        node_roles: &[],
        node_policies: &[],
        node_boundaries: &[],
        has_custom_roles: false,
        load_balancers: &[],
        is_service_role: matches!(holder, Holder::CloudFormation),
    };
    let policy = match holder {
        Holder::Drover(None) => main_policy(reach),
        Holder::Drover(Some(service_role)) => delegating_policy(reach, std::slice::from_ref(service_role)),
        Holder::CloudFormation => Policy::new(stack_contents::statements(reach)),
    };
    policy.statement.iter().flat_map(|statement| requests(statement, cluster)).collect()
}

fn requests(statement: &Statement, cluster: &Cluster) -> Vec<Vec<Request>> {
    // A request without such a key passes.
    let conditions = statement.conditions.iter().filter(|it| !it.operator.starts_with("ForAllValues"));
    let context = conditions.map(|it| (it.key.clone(), it.values[0].replace('*', &cluster.name)));
    let context: Vec<_> = context.chain([("aws:RequestedRegion".into(), cluster.region().into())]).collect();
    // The simulator takes no pattern for an action. The others that have one are of optional features.
    let actions = statement.actions.iter().map(|action| action.replace("SecurityGroup*", "SecurityGroupIngress"));
    let on_each_resource = |action: String| {
        let resources =
            statement.resources.iter().filter(|it| *it == "*" || it.split(':').nth(2) == action.split(':').next());
        let request = |it: &String| Request {
            action: action.clone(),
            resource: instance_of(it, cluster),
            context: context.clone(),
        };
        resources.map(request).collect()
    };
    actions.filter(|action| !action.contains('*')).map(on_each_resource).collect()
}

/// An ARN in the cluster's region and account that the pattern matches.
fn instance_of(pattern: &str, cluster: &Cluster) -> String {
    let fields = pattern.splitn(6, ':').enumerate().map(|(index, field)| match index {
        3 => field.replace('*', cluster.region()),
        4 => field.replace('*', cluster.account()),
        5 => field.replace('*', &cluster.name),
        _ => field.into(),
    });
    fields.collect::<Vec<_>>().join(":")
}
