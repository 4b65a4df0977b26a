//! Reading users' files.

mod manifests;
mod reading;
pub mod saved;
mod secrets;

use drover_tools::document::Source;

pub fn source(text: &str) -> Source {
    Source::decode("file.yaml", text.as_bytes()).unwrap()
}
