//! The counters and gauges of `/metrics`. Those that describe resources are in `server`.

#![expect(clippy::disallowed_types, reason = "prometheus's macros use a `HashMap`")]

use std::sync::LazyLock;

use prometheus::{
    HistogramVec, IntCounterVec, IntGaugeVec, register_histogram_vec, register_int_counter_vec, register_int_gauge_vec,
};

macro_rules! metrics {
    ($($name:ident: $type_:ty = $register:ident!$arguments:tt;)*) => {
        $(pub static $name: LazyLock<$type_> = LazyLock::new(|| $register!$arguments.expect("names are unique"));)*
    };
}

// The first five have controller-runtime's names, which existing dashboards query.
metrics! {
    RECONCILES: IntCounterVec =
        register_int_counter_vec!("controller_runtime_reconcile_total", "Reconciles.", &["controller", "result"]);
    RECONCILE_ERRORS: IntCounterVec =
        register_int_counter_vec!("controller_runtime_reconcile_errors_total", "Failed reconciles.", &["controller"]);
    RECONCILE_SECONDS: HistogramVec =
        register_histogram_vec!("controller_runtime_reconcile_time_seconds", "Time per reconcile.", &["controller"]);
    ACTIVE_WORKERS: IntGaugeVec =
        register_int_gauge_vec!("controller_runtime_active_workers", "Reconciles under way.", &["controller"]);
    IS_LEADER: IntGaugeVec =
        register_int_gauge_vec!("leader_election_master_status", "1 on the replica that leads.", &["name"]);
    BUILD_INFO: IntGaugeVec =
        register_int_gauge_vec!("drover_build_info", "1, for the build that runs.", &["version", "commit"]);
    AWS_REQUESTS: IntCounterVec =
        register_int_counter_vec!("drover_aws_requests_total", "Requests to AWS.", &["service", "operation", "result"]);
    AWS_AUTH_WRITES: IntCounterVec =
        register_int_counter_vec!("drover_aws_auth_writes_total", "Writes to aws-auth.", &["workload_cluster"]);
    AWS_AUTH_REPAIRS: IntCounterVec = register_int_counter_vec!(
        "drover_aws_auth_repairs_total",
        "Writes to aws-auth that put back what someone else had removed or overridden.",
        &["workload_cluster"]
    );
    REPLACEMENTS: IntCounterVec = register_int_counter_vec!(
        "drover_node_replacements_total",
        "Single nodes that Drover has replaced.",
        &["workload_cluster", "cause"]
    );
    ROLLBACKS: IntCounterVec =
        register_int_counter_vec!("drover_rollbacks_total", "Rolls that were rolled back or aborted.", &["workload_cluster"]);
    INTERRUPTIONS: IntCounterVec = register_int_counter_vec!(
        "drover_node_interruptions_total",
        "Nodes that Drover has begun to drain because AWS is terminating them.",
        &["workload_cluster", "cause"]
    );
    ACCESS_ENTRY_REPAIRS: IntCounterVec = register_int_counter_vec!(
        "drover_access_entry_repairs_total",
        "Access entries that were put back as their grants have them.",
        &["workload_cluster"]
    );
}
