//! eksctl's stacks.
