//! A cluster's access entries.
