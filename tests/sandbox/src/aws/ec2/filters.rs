//! The filters of EC2's and Auto Scaling's listings.

use crate::aws::error::require;
use crate::aws::{Fields, Result, Tags, wildcard_match};

/// An item passes if, for every filter, one of its values matches one of the filter's.
pub struct Filters(Vec<(String, Vec<String>)>);

impl Filters {
    /// Reads the list `list`, whose values are under `values`. Tag filters are always known.
    pub fn parse(input: Fields, (list, values): (&str, &str), known: &[&str]) -> Result<Self> {
        let filter = |filter: Fields| {
            let name = filter.required("Name")?;
            let is_tag = name.starts_with("tag:") || name == "tag-key";
            require!(is_tag || known.contains(&name.as_str()), "The filter '{name}' is invalid, or not simulated");
            Ok((name, filter.texts(values)?))
        };
        input.objects(list, &["Name", values])?.into_iter().map(filter).collect::<Result<_>>().map(Self)
    }

    pub fn pass(&self, values_of: impl Fn(&str) -> Vec<String>) -> bool {
        self.may_pass(|name| Some(values_of(name)))
    }

    /// Whether it passes those of the filters for which its values are known.
    pub fn may_pass(&self, values_of: impl Fn(&str) -> Option<Vec<String>>) -> bool {
        self.0.iter().all(|(name, patterns)| {
            let matches = |value: &String| patterns.iter().any(|pattern| wildcard_match(pattern, value));
            values_of(name).is_none_or(|values| values.iter().any(matches))
        })
    }
}

/// What a tag filter looks at.
pub fn tag_values(tags: &Tags, filter: &str) -> Vec<String> {
    match filter {
        "tag-key" => tags.keys().cloned().collect(),
        "tag-value" => tags.values().cloned().collect(),
        _ => filter.strip_prefix("tag:").and_then(|key| tags.get(key)).cloned().into_iter().collect(),
    }
}
