//! The operator is killed around every write, and must end where an undisturbed run does.
