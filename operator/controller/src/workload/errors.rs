use drover_core::cluster::Cluster;
use drover_core::report::Report;
use drover_crds::Reason;

use crate::aws;
use crate::kubernetes::{causes, describe, status_code};

/// An admission policy can answer 403 too, and `drover bootstrap` is no remedy for that.
pub fn is_rbac_denial(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403 && status.message.contains("\" cannot "))
}

/// Tells credentials, network, 401 and 403 apart, each with its remedy.
pub fn diagnose(error: &kube::Error, cluster: &Cluster, caller_arn: &str) -> Report {
    if let Some(error) = causes(error).find_map(|cause| cause.downcast_ref::<aws::Error>()) {
        return error.report();
    }
    let (name, cause) = (&cluster.name, describe(error));
    let role = drover_core::access::Arn::of_caller(caller_arn).map_or_else(|| caller_arn.into(), |arn| arn.to_string());
    let remedy = format!(
        "as its administrator, run `drover bootstrap --cluster {name} --region {} --role-arn {role}`",
        cluster.region()
    );
    match status_code(error) {
        Some(401) => {
            Report::stalled(Reason::ClusterUnauthorized, format!("cluster {name} does not know {role} (401); {remedy}"))
        }
        Some(403) if !is_rbac_denial(error) => Report::stalled(
            Reason::ClusterForbidden,
            format!("cluster {name} refuses a request of Drover's (403: {cause}); exempt Drover from that policy"),
        ),
        Some(403) => {
            Report::stalled(Reason::ClusterForbidden, format!("cluster {name} denies Drover (403: {cause}); {remedy}"))
        }
        Some(_) => {
            Report::waiting(Reason::KubernetesError, format!("cluster {name} failed a request: {cause}; trying again"))
        }
        None => Report::waiting(
            Reason::ClusterUnreachable,
            format!(
                "cluster {name} does not answer at {} ({cause}); check Drover's route to it, its security groups and \
                 its endpoint access",
                cluster.endpoint
            ),
        ),
    }
}
