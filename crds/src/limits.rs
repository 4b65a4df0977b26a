//! How large a part of an object may be. Decoded JSON takes up to a hundred times the memory of its text, so it is
//! measured first. A schema can bound neither the size nor the depth of a free-form field.

/// The size of a JSON value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Of its text, with an escape counted as one.
    pub bytes: usize,
    /// Scalars, lists and maps, at any depth.
    pub values: usize,
    /// Those values that are maps, each of which takes over 600 bytes if it is free-form.
    pub maps: usize,
    pub depth: usize,
}

/// The most that a field may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// Its path, with dots.
    pub field: &'static str,
    pub most: Extent,
}

/// EC2 takes 16 KiB of user data, and IAM 10 KiB of inline policies.
const FREE_FORM: Extent = Extent { bytes: 32 << 10, values: 2_000, maps: 256, depth: 20 };
const METADATA: Limit =
    Limit { field: "metadata", most: Extent { bytes: 256 << 10, values: 10_000, maps: 10_000, depth: 64 } };
const SPEC: Limit = Limit { field: "spec", ..METADATA };
const STATUS: Limit =
    Limit { field: "status", most: Extent { bytes: 1 << 20, values: 50_000, maps: 50_000, depth: 64 } };

/// For WorkloadClusters and IdentityMappings.
pub const RESOURCE: &[Limit] = &[METADATA, SPEC, STATUS];

/// Inner fields come first, so that the narrowest one is named.
pub const NODE_GROUP: &[Limit] = &[
    Limit { field: "spec.kubeletExtraConfig", most: FREE_FORM },
    Limit { field: "spec.bottlerocket.settings", most: FREE_FORM },
    Limit { field: "spec.iam.attachPolicy", most: FREE_FORM },
    METADATA,
    SPEC,
    STATUS,
];

/// For Nodes, pods and the other objects that Drover reads but does not define.
pub const FOREIGN: &[Limit] = {
    let most = Extent { bytes: 128 << 10, values: 4_000, maps: 4_000, depth: 64 };
    &[Limit { field: "metadata", most }, Limit { field: "spec", most }, Limit { field: "status", most }]
};

impl Extent {
    /// Measures compact JSON without decoding it.
    pub fn of(json: &str) -> Self {
        let mut extent = Self { bytes: json.len(), values: 1, maps: 0, depth: 0 };
        let (mut depth, mut is_quoted, mut previous) = (0_usize, false, b' ');
        let mut bytes = json.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'\\' => extent.bytes = extent.bytes.saturating_sub(if bytes.next() == Some(b'u') { 5 } else { 1 }),
                _ if is_quoted => {}
                b',' => extent.values += 1,
                b'{' | b'[' => {
                    depth += 1;
                    extent.maps += usize::from(byte == b'{');
                    extent.depth = extent.depth.max(depth);
                }
                b'}' | b']' => {
                    depth = depth.saturating_sub(1);
                    // Commas count every item but the first.
                    extent.values += usize::from(!matches!(previous, b'{' | b'['));
                }
                _ => {}
            }
            previous = byte;
        }
        extent
    }

    /// How it exceeds the limit, in words that go on from a field's name.
    pub fn excess(self, most: Self) -> Option<String> {
        if self.depth > most.depth {
            Some(format!("is nested {} deep, and the limit is {}", self.depth, most.depth))
        } else if self.bytes > most.bytes {
            Some(format!("takes {} KiB, and the limit is {} KiB", self.bytes.div_ceil(1024), most.bytes >> 10))
        } else if self.values > most.values {
            Some(format!("holds {} values, and the limit is {}", self.values, most.values))
        } else if self.maps > most.maps {
            Some(format!("holds {} maps, and the limit is {}", self.maps, most.maps))
        } else {
            None
        }
    }

    /// The largest share of the limit that its bytes, values or depth take, in hundredths.
    pub fn share_of(self, most: Self) -> usize {
        (100 * self.bytes / most.bytes).max(100 * self.values / most.values).max(100 * self.depth / most.depth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_measured_without_being_decoded() {
        for (json, bytes, values, maps, depth) in [
            ("1", 1, 1, 0, 0),
            ("{}", 2, 1, 1, 1),
            (r#"{"a":[1,[],{"b":"["}]}"#, 22, 6, 2, 3),
            (r#"["a,\"{","\\","\u003c"]"#, 16, 4, 0, 1),
        ] {
            assert_eq!(Extent::of(json), Extent { bytes, values, maps, depth }, "{json}");
        }
    }
}
