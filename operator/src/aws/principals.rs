//! The roles and users that grants name.
