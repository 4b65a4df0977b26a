//! Pages of listings. A token names the next item, so that what comes or goes between pages hides nothing else.

use std::ops::RangeInclusive;

use base64::prelude::*;

use super::error::require;
use super::{AwsError, Cloud, Fields, Result};

/// How one API spells and limits its paging.
pub struct Paging {
    pub token: &'static str,
    pub limit: Option<(&'static str, RangeInclusive<u32>)>,
    pub bad_token: &'static str,
}

impl Cloud {
    /// One page of the items, in the order of their keys, and the token of the next.
    pub(super) fn page<T>(
        &self,
        paging: &Paging,
        input: Fields,
        items: impl IntoIterator<Item = (String, T)>,
    ) -> Result<(Vec<T>, Option<String>)> {
        let mut size = self.page_size;
        if let Some((name, range)) = &paging.limit
            && let Some(limit) = input.number(name)?
        {
            require!(range.contains(&limit), "{name} must be from {} to {}", range.start(), range.end());
            size = size.min(limit as usize);
        }
        let first = match input.text(paging.token)? {
            Some(token) => {
                decode(&token).ok_or_else(|| AwsError::new(400, paging.bad_token, "The token is invalid"))?
            }
            None => String::new(),
        };
        let mut items: Vec<_> = items.into_iter().filter(|(key, _)| *key >= first).collect();
        items.sort_by(|(left, _), (right, _)| left.cmp(right));
        let next = items.get(size).map(|(key, _)| BASE64_STANDARD.encode(format!("page:{key}")));
        Ok((items.into_iter().take(size).map(|(_, item)| item).collect(), next))
    }
}

/// Keys the items of a list that only grows, so that the last comes first.
pub fn newest_first<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (String, T)> {
    items.into_iter().enumerate().map(|(index, item)| ((usize::MAX - index).to_string(), item))
}

fn decode(token: &str) -> Option<String> {
    Some(String::from_utf8(BASE64_STANDARD.decode(token).ok()?).ok()?.strip_prefix("page:")?.to_owned())
}
