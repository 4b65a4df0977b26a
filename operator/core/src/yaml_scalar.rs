//! What an unquoted scalar means to Go's YAML 1.1 reader, which kubectl, eksctl and the authenticator share.

use serde_json::{Number, Value};

/// Its value, unless it is a string.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => number(text),
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let text = text.replace('_', "");
    let (sign, digits) = text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(&text)), |rest| (-1, rest));
    let (radix, digits) = [("0x", 16), ("0X", 16), ("0o", 8), ("0O", 8), ("0b", 2), ("0B", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?)))
        .unwrap_or((10, digits));
    match i64::from_str_radix(digits, radix) {
        Ok(integer) if !digits.starts_with(['+', '-']) => Some((sign * integer).into()),
        _ => text.parse().ok().and_then(Number::from_f64).map(Value::Number),
    }
}
