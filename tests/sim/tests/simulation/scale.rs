//! Small versions of the benchmark's work. They count calls and simulated time, which are the same in every run.

use std::time::Duration;

use drover_sim::scale;

#[test]
fn a_batch_of_a_roll_costs_few_calls_and_little_more_time_than_its_floor() {
    let roll = scale::roll(20);
    assert_eq!(roll.evictions, 20 * scale::PODS_ON_A_NODE as usize);
    assert!(roll.cost.time < roll.floor.mul_f64(1.2), "{roll:#?}");
    assert!(roll.cost.all_calls() < 2 * 20 + 10 * 70, "{roll:#?}");
}

#[test]
fn a_new_leader_reads_no_template_of_a_group_at_rest() {
    let fleet = scale::fleet(1, Duration::ZERO, || 0);
    assert_eq!(fleet.start.calls.get("cloudformation:GetTemplate"), None, "{fleet:#?}");
    assert!(fleet.start.calls.contains_key("cloudformation:DescribeStacks"));
}

#[test]
fn clusters_that_connect_together_share_the_first_resync() {
    let (fleet, resyncs_in_an_hour) = (scale::fleet(4, Duration::ZERO, || 0), 15);
    // Each cluster's groups fill one page.
    assert_eq!(fleet.start.calls["autoscaling:DescribeAutoScalingGroups"], 4 * resyncs_in_an_hour, "{fleet:#?}");
}
