//! A cluster's certificate authorities. A node trusts those that the cluster had when its revision was made, and is cut
//! off when another begins to sign.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};

use crate::saturating::later;

const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----";
/// So long before an activation, nodes are replaced.
const ROLLS_WITHIN: SignedDuration = SignedDuration::from_hours(90 * 24);
/// So long before it, maintenance windows and turns are ignored.
const URGENT_WITHIN: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The newest authority of a cluster that has several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authority {
    pub id: String,
    pub created: Timestamp,
    /// The control plane trusts it, so new nodes may.
    pub is_distributed: bool,
    pub is_signing: bool,
    /// The earliest that EKS makes it sign, or since when it does.
    pub activates_at: Option<Timestamp>,
}

impl Authority {
    /// Whether nodes that do not trust it are to be replaced now.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.signs_within(ROLLS_WITHIN, now)
    }

    pub fn is_urgent(&self, now: Timestamp) -> bool {
        self.signs_within(URGENT_WITHIN, now)
    }

    fn signs_within(&self, notice: SignedDuration, now: Timestamp) -> bool {
        self.is_signing || (self.is_distributed && self.activates_at.is_some_and(|time| later(now, notice) >= time))
    }
}

/// The bundle in one order, since EKS's is not stable. `None` if it has only one certificate.
pub fn sorted_bundle(bundle: &str) -> Option<String> {
    let text = String::from_utf8(BASE64_STANDARD.decode(bundle).ok()?).ok()?;
    let certificates = text.split_inclusive(END_OF_CERTIFICATE).map(str::trim).filter(|part| !part.is_empty());
    let mut certificates: Vec<_> = certificates.collect();
    certificates.sort_unstable();
    (certificates.len() > 1).then(|| BASE64_STANDARD.encode(certificates.join("\n") + "\n"))
}
