//! Decoding one object, whatever someone has put in it.
//!
//! An API server stores much that serde refuses or that would fill the memory. Such an object is never dropped, since
//! unknown is not absent. It first loses the fields that Drover has no use for. If that is not enough it loses those at
//! fault too, and is marked with the first of them, which `drover_core::unreadable` reads.

mod kinds;
#[cfg(test)]
mod tests;
mod tree;

use drover_crds::keys;
use drover_crds::limits::{Extent, Limit};
use jiff::Timestamp;
use serde_json::value::to_raw_value;

pub use self::kinds::{Decode, Head, Rules};
use self::tree::Tree;

const PARTS: [&str; 3] = ["metadata", "spec", "status"];
/// The annotations of others that Drover obeys are all shorter.
const LONG_ANNOTATION: usize = 1024;

/// Fails only on what is no Kubernetes object at all.
pub fn decode<K: Decode>(json: &str) -> serde_json::Result<K> {
    if is_within(K::RULES.limits, json)
        && let Ok(object) = serde_json::from_str(json).or_else(|_| serde_json::from_str(&clamp_times(json)))
    {
        return Ok(object);
    }
    let error_of = |json: &str| serde_json::from_str::<K>(json).err().map(|error| without_position(&error));
    serde_json::from_str(&salvage(json, &K::RULES, &error_of)?)
}

/// Says why some JSON does not decode as the kind in question.
type ErrorOf<'a> = &'a dyn Fn(&str) -> Option<String>;

fn is_within(limits: &[Limit], json: &str) -> bool {
    let whole = Extent::of(json);
    limits.iter().all(|limit| whole.excess(limit.most).is_none())
        || Tree::parse(json).is_ok_and(|mut object| limits.iter().all(|limit| excess(&mut object, limit).is_none()))
}

fn excess(object: &mut Tree, limit: &Limit) -> Option<String> {
    Extent::of(&object.get(limit.field)?.to_json()).excess(limit.most)
}

/// As much of the object as can be decoded.
fn salvage(json: &str, rules: &Rules, error_of: ErrorOf) -> serde_json::Result<String> {
    let mut object = Tree::parse(json)?;
    remove_unused(&mut object, rules);
    let mut causes: Vec<_> = rules.limits.iter().filter_map(|limit| shrink(&mut object, limit)).collect();

    let json = clamp_times(&object.to_json());
    let mut object = Tree::parse(&json)?;
    if error_of(&json).is_some() {
        causes.extend(remove_undecodable(&mut object, &Tree::parse(rules.blank)?, error_of));
    }
    let Some(cause) = causes.first().map(to_raw_value).transpose()? else { return Ok(object.to_json()) };
    object.insert(&["metadata", "annotations", keys::UNREADABLE], Tree::Text(&cause));
    Ok(object.to_json())
}

fn remove_unused(object: &mut Tree, rules: &Rules) {
    object.remove("metadata.managedFields");
    if let Some(annotations) = object.get("metadata.annotations").and_then(Tree::fields) {
        annotations.retain(|key, value| key.starts_with(keys::PREFIX) || value.to_json().len() < LONG_ANNOTATION);
    }
    let by_deletion = if object.get("metadata.deletionTimestamp").is_some() { rules.unused_by_deletion } else { &[] };
    rules.unused.iter().chain(by_deletion).for_each(|path| object.remove(path));
}

/// Brings a field within its limit, and says how it was past it. One of the [`PARTS`] loses its largest fields only.
fn shrink(object: &mut Tree, limit: &Limit) -> Option<String> {
    let (field, how) = (limit.field, excess(object, limit)?);
    if !PARTS.contains(&field) {
        object.remove(field);
        return Some(format!("{field} {how}"));
    }
    let fields = object.get(field)?.fields()?;
    let largest = fields.iter().max_by_key(|(_, value)| Extent::of(&value.to_json()).share_of(limit.most))?.0.clone();
    fields.remove(&largest);
    shrink(object, limit);
    Some(format!("{field} {how}, mostly for {field}.{largest}"))
}

/// Go writes times in years that jiff does not have. Each is as good as the nearest that it does.
fn clamp_times(json: &str) -> String {
    let clamp = |text| {
        let is_time = |rest: &str| format!("2000-{rest}").parse::<Timestamp>().is_ok();
        let is_year = |year: &str| year.len() >= 4 && year.parse::<i64>().is_ok();
        match str::split_at_checked(text, str::len(text).saturating_sub("-12-31T23:59:59Z".len())) {
            Some((year, rest)) if is_year(year) && rest.strip_prefix('-').is_some_and(is_time) => match year {
                _ if text.parse::<Timestamp>().is_ok() => text,
                _ if year.starts_with('-') => "0001-01-01T00:00:00Z",
                _ => "9999-12-30T00:00:00Z",
            },
            _ => text,
        }
    };
    json.split('"').map(clamp).collect::<Vec<_>>().join("\"")
}

/// Tries each field on its own, since serde cannot tell where in a flattened struct it failed.
fn remove_undecodable<'a>(object: &mut Tree<'a>, blank: &Tree<'a>, error_of: ErrorOf) -> Vec<String> {
    let error_alone = |keys: &[&str], value: &Tree<'a>| {
        let mut probe = blank.clone();
        probe.insert(keys, value.clone());
        error_of(&probe.to_json())
    };
    let mut causes = Vec::new();
    for part in PARTS {
        let Some(fields) = object.get(part).and_then(Tree::fields) else { continue };
        for (key, mut value) in std::mem::take(fields) {
            let Some(error) = error_alone(&[part, &key], &value) else {
                fields.insert(key, value);
                continue;
            };
            let mut inner = value.fields().into_iter().flatten();
            let inner = inner.find(|(inner, value)| error_alone(&[part, &key, inner], value).as_ref() == Some(&error));
            let inner = inner.map(|(inner, _)| format!(".{}", inner.escape_debug())).unwrap_or_default();
            causes.push(format!("{part}.{key}{inner} does not decode ({})", error.escape_debug()));
        }
    }
    // A required field may be what was removed, or was missing all along.
    if let Some(error) = error_of(&object.to_json()) {
        causes.push(format!("spec does not decode ({})", error.escape_debug()));
        let mut blank = blank.clone();
        for (key, value) in blank.get("spec").and_then(Tree::fields).into_iter().flatten() {
            if object.get(&format!("spec.{key}")).is_none() {
                object.insert(&["spec", key], value.clone());
            }
        }
    }
    causes
}

/// The position is in text that nobody will see.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message).into()
}
