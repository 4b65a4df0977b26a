//! The names by which Drover's IAM policy tells what is Drover's own.

/// How its stacks' names begin, and so those of the roles and groups in them.
pub const NAME_PREFIX: &str = "drover-";
