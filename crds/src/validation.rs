//! The API server's rules, applied offline.
