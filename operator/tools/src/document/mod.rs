//! Users' files: YAML or JSON, however it was saved.
//!
//! A [`Source`] is a file's text. Its documents are trees of [`Node`]s, which know where they were written and how
//! they were spelled, so that a [`Diagnostic`] can point at them.

mod admission;
mod diagnostic;
mod documents;
mod manifests;
mod map;
mod misreading;
mod node;
mod parser;
mod pasted;
mod scalar;
mod secrets;
mod source;
mod template;

pub(crate) use self::admission::{admit, boot_refusal};
pub use self::diagnostic::{Diagnostic, Excerpt, Severity};
pub use self::manifests::{Located, Manifests};
pub use self::node::{Content, Entry, Node, Span};
pub use self::scalar::Scalar;
pub use self::secrets::names_secret_field;
pub use self::source::Source;
pub use self::template::placeholder;

/// The largest file, as saved.
pub const MAX_BYTES: usize = 16 << 20;
/// How deep lists and maps may nest.
pub const MAX_DEPTH: usize = 64;
/// The most keys and values in a file.
pub const MAX_VALUES: usize = 500_000;
