//! What an unquoted scalar means to Go's YAML 1.1 reader, which kubectl, eksctl and the authenticator share.

use serde_json::{Number, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// As it was spelled, without its quotes and escapes.
    pub text: String,
    /// Written without quotes, so that its spelling decides its type.
    pub is_plain: bool,
}

impl Scalar {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_plain: true }
    }

    pub fn is_null(&self) -> bool {
        self.is_plain && matches!(self.text.as_str(), "" | "~" | "null" | "Null" | "NULL")
    }

    pub fn to_json(&self) -> Value {
        self.typed().unwrap_or_else(|| self.text.as_str().into())
    }

    /// What was probably meant by a number such as `0100`, which is 64.
    pub fn misleading_octal(&self) -> Option<i64> {
        let decimal: i64 = self.text.parse().ok()?;
        (self.typed()? != decimal).then_some(decimal)
    }

    /// What it means, unless it is a string.
    pub fn typed(&self) -> Option<Value> {
        match self.text.as_str() {
            _ if !self.is_plain => None,
            _ if self.is_null() => Some(Value::Null),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
            text if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
                let text = text.replace('_', "");
                integer(&text).map(Value::from).or_else(|| float(&text))
            }
            _ => None,
        }
    }
}

fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    let (radix, digits) = [("0x", 16), ("0X", 16), ("0o", 8), ("0O", 8), ("0b", 2), ("0B", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?)))
        .unwrap_or((10, digits));
    i64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-'])).map(|it| sign * it)
}

/// Go writes 2.0 as 2, so whoever reads its JSON finds an integer.
fn float(text: &str) -> Option<Value> {
    let number: f64 = text.parse().ok()?;
    number.to_string().parse::<i64>().map(Number::from).ok().or_else(|| Number::from_f64(number)).map(Value::Number)
}
