//! Scenarios: the real binary against the sandbox, which checks the promises throughout each.
//!
//! "Field report" names a fault that users of other tools have met; docs/testing.md lists them.

#![expect(clippy::too_many_lines, reason = "a scenario is one story, and each pays for a sandbox of its own")]

mod access;
mod access_entries;
mod adoption;
mod applications;
mod availability;
mod bad_input;
mod clusters;
mod conformance;
mod crash_sweep;
mod deletion;
mod diagnosis;
mod doctor;
mod families;
mod files;
mod first_day;
mod five_failures;
mod generated_specs;
mod gitops_health;
mod groups;
mod install;
mod interruptions;
mod leaving;
mod lockouts;
mod manual;
mod outside_tools;
mod patching;
mod plan;
mod real_account;
mod repair;
mod rollout;
mod rollout_control;
mod single_nodes;
mod stacks;
mod teams;
mod unreadable;
mod upgrade;
