mod deletion;
mod draining;
mod failures;
mod launch;
mod nodes;
mod readiness;
mod sizing;
mod world;
