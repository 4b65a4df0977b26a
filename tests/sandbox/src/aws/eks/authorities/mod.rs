//! A cluster's certificate authorities, and the steps of their rotation.

pub mod api;

use std::fmt;

use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};

use crate::aws::new_uuid;

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

/// One step of the rotation of a cluster's certificate authority. They come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RotationStep {
    /// The cluster's bundle gains a successor, whose distribution is `IN_PROGRESS`.
    Append,
    /// Its distribution is `COMPLETE`, and its activation has a date.
    Distribute,
    /// It signs the API server's certificate. Whoever does not trust it is cut off.
    Activate,
    /// The old authority leaves the bundle.
    Retire,
}

impl fmt::Display for RotationStep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Append => "appended a new certificate authority",
            Self::Distribute => "distributed the new certificate authority, and scheduled its activation",
            Self::Activate => "activated the new certificate authority; nodes that do not trust it are cut off",
            Self::Retire => "retired the old certificate authority",
        })
    }
}

struct CertificateAuthority {
    id: String,
    pem: String,
    created: Timestamp,
    expires: Timestamp,
    is_distributed: bool,
    scheduled: Option<Timestamp>,
    activated: Option<Timestamp>,
}

impl CertificateAuthority {
    fn new(pem: String, years: i32) -> Self {
        let (id, created) = (new_uuid(), Timestamp::now());
        Self {
            id,
            pem,
            created,
            expires: created + YEAR * years,
            is_distributed: false,
            scheduled: None,
            activated: None,
        }
    }
}

pub struct Authorities {
    signer: CertificateAuthority,
    /// The successor, or after its activation the predecessor.
    other: Option<CertificateAuthority>,
}

impl Authorities {
    pub fn new(pem: String) -> Self {
        let first = CertificateAuthority::new(pem, 10);
        Self {
            signer: CertificateAuthority { is_distributed: true, activated: Some(first.created), ..first },
            other: None,
        }
    }

    pub fn signer_id(&self) -> &str {
        &self.signer.id
    }

    /// All certificates, in base64 and in no stable order.
    pub fn bundle(&self) -> String {
        let mut pems: Vec<_> = self.all().map(|authority| authority.pem.as_str()).collect();
        fastrand::shuffle(&mut pems);
        BASE64_STANDARD.encode(pems.concat())
    }

    /// The ids of those whose certificates are in a bundle.
    pub fn trusted_by(&self, bundle: &str) -> Vec<String> {
        let decoded = BASE64_STANDARD.decode(bundle).unwrap_or_default();
        let decoded = String::from_utf8_lossy(&decoded);
        let lines: Vec<_> = decoded.lines().collect();
        let is_there = |authority: &&CertificateAuthority| {
            let own: Vec<_> = authority.pem.lines().collect();
            lines.windows(own.len()).any(|window| window == own)
        };
        self.all().filter(is_there).map(|authority| authority.id.clone()).collect()
    }

    /// When it was made.
    pub fn newest_distributed(&self) -> Option<Timestamp> {
        self.all().filter(|authority| authority.is_distributed).map(|authority| authority.created).max()
    }

    pub fn next_step(&self) -> RotationStep {
        match &self.other {
            None => RotationStep::Append,
            Some(other) if !other.is_distributed => RotationStep::Distribute,
            Some(other) if other.activated.is_none() => RotationStep::Activate,
            Some(_) => RotationStep::Retire,
        }
    }

    pub fn append(&mut self, pem: String) {
        self.other = Some(CertificateAuthority::new(pem, 5));
    }

    /// EKS activates a successor half a year before the signer expires, so that date moves too.
    pub fn distribute(&mut self, activation: Timestamp) {
        if let Some(successor) = &mut self.other {
            (successor.is_distributed, successor.scheduled) = (true, Some(activation));
            self.signer.expires = activation + YEAR / 2;
        }
    }

    pub fn activate(&mut self) {
        if let Some(successor) = &mut self.other {
            successor.activated = Some(Timestamp::now());
            std::mem::swap(successor, &mut self.signer);
        }
    }

    pub fn retire(&mut self) {
        self.other = None;
    }

    fn all(&self) -> impl Iterator<Item = &CertificateAuthority> {
        std::iter::once(&self.signer).chain(&self.other)
    }
}
