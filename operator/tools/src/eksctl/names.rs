//! Names for resources: valid in Kubernetes, close to what they stand for, and each used once.

use std::collections::BTreeSet;

use drover_core::access::Arn;
use drover_core::text::short_hash;
use drover_crds::IdentityMappingSpec;
use drover_crds::validation::Kind;

/// A NodeGroup's name becomes a label's value.
const MAX_LENGTH: usize = 63;

#[derive(Debug, Default)]
pub struct Names {
    taken: BTreeSet<(Kind, String)>,
    /// What they stand for.
    named: BTreeSet<(Kind, String)>,
}

impl Names {
    /// `scope` tells namesakes apart: a group's cluster, or a cluster's region. None if this one has a name already.
    pub fn claim(&mut self, kind: Kind, wanted: &str, scope: &str) -> Option<String> {
        self.choose(kind, wanted, scope, &format!("{scope}/{wanted}"))
    }

    /// After the role, user or account. None if the cluster already has a mapping of that principal.
    pub fn claim_mapping(&mut self, spec: &IdentityMappingSpec) -> Option<String> {
        let arn = spec.arn.as_deref().map(|arn| arn.rsplit('/').next().unwrap_or(arn).to_owned());
        let wanted = arn.unwrap_or_else(|| format!("account-{}", principal(spec)));
        self.choose(Kind::IdentityMapping, &wanted, &spec.cluster, &format!("{}/{}", spec.cluster, principal(spec)))
    }

    /// For a resource that exists, which applying a namesake would overwrite.
    pub fn reserve(&mut self, kind: Kind, name: &str) {
        self.taken.insert((kind, name.into()));
    }

    fn choose(&mut self, kind: Kind, wanted: &str, scope: &str, identity: &str) -> Option<String> {
        if !self.named.insert((kind, identity.into())) {
            return None;
        }
        let (plain, hash) = (slug(wanted), short_hash(identity));
        let hashed = slug(&format!("{}-{hash}", &plain[..plain.len().min(MAX_LENGTH - hash.len() - 1)]));
        let scoped = Some(slug(&format!("{scope}-{plain}"))).filter(|_| !plain.is_empty());
        let fitting = [plain].into_iter().chain(scoped).filter(|name| (1..=MAX_LENGTH).contains(&name.len()));
        fitting.chain([hashed]).find(|name| self.taken.insert((kind, name.clone())))
    }
}

/// The same text for every spelling of one role, user or account.
pub fn principal(spec: &IdentityMappingSpec) -> String {
    let text = spec.arn.as_ref().or(spec.account.as_ref()).map_or("", String::as_str);
    text.parse::<Arn>().map_or_else(|_| text.into(), |arn| arn.as_caller().to_string().to_lowercase())
}

fn slug(text: &str) -> String {
    if drover_crds::validation::is_name(text) {
        return text.into();
    }
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}
