//! Why nodes are missing.
