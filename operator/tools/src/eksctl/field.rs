//! A place in a ClusterConfig.

use drover_crds::validation::Path;

use crate::document::{Content, Node, Span};

/// A value in the file, and how to name it and point at it.
#[derive(Clone)]
pub struct Field<'a> {
    pub node: &'a Node,
    pub label: Span,
    pub path: Path,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { node, label: node.heading(), path: Path::default() }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.content, Content::Map(_))
    }

    pub fn is_true(&self) -> bool {
        self.node.to_json() == true || self.node.text() == Some("true")
    }

    /// To Go these are as good as absent, and `eksctl --dry-run` writes many.
    pub fn is_blank(&self) -> bool {
        match &self.node.content {
            Content::Scalar(scalar) => scalar.is_null() || scalar.text.is_empty(),
            Content::List(items) => items.is_empty(),
            Content::Map(entries) => entries.is_empty(),
        }
    }
}
