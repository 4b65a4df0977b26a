//! Reading eksctl's stacks.
