//! AWS alone: no processes, no threads, no network.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::*;
use parking_lot::Mutex;

use super::{Aws, Eks};
use crate::aws::Cloud;
use crate::{Options, Timings};

/// The sandbox's AWS with the cluster `dev` and nothing else, in which nothing takes time. It has all methods of
/// [`Aws`].
pub struct Model {
    dev: Eks,
}

impl Model {
    /// Of the options, those of `dev` and the page size count.
    pub fn new(options: &Options) -> Result<Self> {
        let mut cloud = Cloud::new(options);
        cloud.timings = Timings { stack_step: Duration::ZERO, access_entry: Duration::ZERO, ..options.timings };
        let endpoint = "https://0123456789ABCDEF0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com".into();
        // As long as a real one, since user data has a limit.
        let authority = BASE64_STANDARD.encode("certificate ".repeat(92));
        let cluster = cloud.create_cluster(&options.dev(), endpoint, authority)?;
        cloud.seed_roles()?;
        Ok(Self { dev: Eks { aws: Aws { cloud: Arc::new(Mutex::new(cloud)) }, cluster } })
    }

    /// The EKS cluster `dev`.
    pub fn dev(&self) -> &Eks {
        &self.dev
    }

    /// Lets AWS finish whatever it can.
    pub fn settle(&self) {
        for _ in 0..50 {
            self.cloud().advance();
        }
    }
}

impl Deref for Model {
    type Target = Aws;

    fn deref(&self) -> &Aws {
        &self.dev.aws
    }
}
