//! The reads behind a diagnosis.
