//! Generated specs are refused by name, or give templates that AWS takes.
