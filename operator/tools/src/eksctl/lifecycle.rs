//! The label by which eksctl's Amazon Linux 2 and Ubuntu nodes say how they are paid for.

use drover_core::stack::passes_on_eksctls_labels;
use drover_crds::GroupType;

use super::draft::Draft;
use super::log::Log;

const LABEL: &str = "labels.node-lifecycle";

pub fn write_out(draft: &mut Draft, type_: GroupType, log: &mut Log) {
    let family = draft.get("amiFamily").as_str().unwrap_or_default();
    let boots_by_script = family.starts_with("Ubuntu") || family == "AmazonLinux2" && type_ == GroupType::SelfManaged;
    let is_passed_on = draft.get("overrideBootstrapCommand").as_str().is_none_or(passes_on_eksctls_labels);
    if !boots_by_script || !is_passed_on || draft.has(LABEL) {
        return;
    }
    let base = draft.get("instancesDistribution.onDemandBaseCapacity").as_u64().unwrap_or(0);
    let share = draft.get("instancesDistribution.onDemandPercentageAboveBaseCapacity").as_u64().unwrap_or(100);
    if *draft.get("spot") == true || (base, share) == (0, 0) {
        draft.set(LABEL, "spot");
    } else if share == 100 {
        draft.set(LABEL, "on-demand");
    } else {
        let message = "mixes Spot and On-Demand nodes, which will lack eksctl's label node-lifecycle; if workloads \
                       select on that, make a group of each kind";
        log.lose(&draft.origin_of("instancesDistribution"), message);
    }
}
