//! What each caller gets.

use std::collections::BTreeMap;

use drover_core::access::audit::{callers, distinct_answers};
use drover_core::access::entries::Policies;
use drover_core::access::overview::Overview;
use drover_core::access::{AwsAuth, Identity, Key};
use serde::Serialize;

/// What a caller that can exist gets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mapping {
    /// In lower case, as it is compared.
    pub arn: String,
    /// `None`, like the groups, if the answer varies.
    pub username: Option<String>,
    pub groups: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub one_of: Vec<Identity>,
    /// Only an access entry has any.
    #[serde(skip_serializing_if = "Policies::is_empty")]
    pub policies: Policies,
}

/// The mappings in effect, by ARN.
pub fn mappings(aws_auth: &AwsAuth) -> Vec<Mapping> {
    let describe = |key: Key| {
        let (only, one_of) = match <[Identity; 1]>::try_from(distinct_answers(aws_auth, &key)) {
            Ok([only]) => (Some(only), Vec::new()),
            Err(several) => (None, several),
        };
        let (username, groups) = only.map(|identity| (identity.username, identity.groups)).unzip();
        Mapping { arn: key.to_string(), username, groups, one_of, policies: Policies::new() }
    };
    callers(aws_auth).into_iter().map(describe).collect()
}

/// What each role and user that can sign in gets, by whichever backend.
pub fn live_mappings(overview: &Overview) -> Vec<Mapping> {
    let mapped = mappings(&overview.aws_auth).into_iter().filter(|_| overview.reads_aws_auth);
    let mut all: BTreeMap<_, _> = mapped.map(|mapping| (mapping.arn.clone(), mapping)).collect();
    for (key, entry) in overview.observations.keys().filter_map(|key| Some((key, overview.live_entry(key)?))) {
        let Identity { username, groups } = entry.spec.identity.clone();
        let (username, groups, policies) = (Some(username), Some(groups), entry.spec.policies.clone());
        let mapping = Mapping { arn: key.to_string(), username, groups, one_of: Vec::new(), policies };
        all.insert(key.to_string(), mapping);
    }
    all.into_values().collect()
}
