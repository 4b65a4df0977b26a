use std::borrow::Cow;

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

/// A length of time as Kubernetes writes it, such as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Duration(pub SignedDuration);

impl Duration {
    /// CEL for whether a text is one. A rule that compares it asks first, or the API server adds a conversion error.
    pub(crate) fn is_valid(text: &str) -> String {
        format!("{text} != '' && {text}.matches('^([0-9]{{1,4}}h)?([0-9]{{1,5}}m)?([0-9]{{1,6}}s)?$')")
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format!("{:#}", self.0).replace(' ', ""))
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 20,
            "x-kubernetes-validations": [{
                "rule": Self::is_valid("self"),
                "message": "must be hours, minutes and seconds, such as 90s, 15m or 1h30m",
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_the_kubernetes_form() {
        for (text, seconds, written) in [("0s", 0, "0s"), ("90s", 90, "1m30s"), ("1h30m", 5400, "1h30m")] {
            let duration: Duration = serde_json::from_value(text.into()).unwrap();
            assert_eq!(duration.0.as_secs(), seconds);
            assert_eq!(serde_json::to_value(duration).unwrap(), written);
        }
    }
}
