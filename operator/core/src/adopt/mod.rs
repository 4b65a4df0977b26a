//! eksctl's stacks, described in Drover's terms.
