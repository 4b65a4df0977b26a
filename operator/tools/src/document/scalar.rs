//! A scalar, as it was spelled and as kubectl and eksctl read it.

use drover_core::yaml_scalar;
use serde_json::Value;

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
        self.typed() == Some(Value::Null)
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
        if !self.is_plain {
            return None;
        }
        let value = yaml_scalar::resolve(&self.text)?;
        // Go writes 2.0 as 2, so whoever reads its JSON finds an integer.
        match value.as_f64().and_then(|number| number.to_string().parse::<i64>().ok()) {
            Some(whole) if value.is_f64() => Some(whole.into()),
            _ => Some(value),
        }
    }
}
