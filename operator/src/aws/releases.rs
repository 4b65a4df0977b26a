//! The releases that AWS recommends. Many groups share few images, so each is asked for once and kept up by the poller.

use std::collections::HashMap;

use drover_core::stack::Image;
use parking_lot::Mutex;

use super::{Account, Error};

/// By SSM parameter.
#[derive(Default)]
pub struct Releases(Mutex<HashMap<String, Option<String>>>);

impl Account {
    /// The recommended release of the same version and architecture.
    pub async fn recommended_release(&self, image: &Image, is_nudged: bool) -> Result<Option<String>, Error> {
        let Some(flavour) = image.flavour() else { return Ok(None) };
        let parameter = flavour.parameters(&image.kubernetes_version, None).release;
        if let Some(known) = self.releases.0.lock().get(&parameter).filter(|_| !is_nudged) {
            return Ok(known.clone());
        }
        let release = self.parameter(&parameter).await?;
        // Only a refresh replaces a value, since it then tells every group.
        self.releases.0.lock().entry(parameter).or_insert_with(|| release.clone());
        Ok(release)
    }

    /// Reads them all again, and says whether any has changed.
    pub(super) async fn refresh_releases(&self) -> Result<bool, Error> {
        let known = self.releases.0.lock().clone();
        let mut changed = Vec::new();
        for (parameter, old) in known {
            let new = self.parameter(&parameter).await?;
            changed.extend((new != old).then_some((parameter, new)));
        }
        let has_changed = !changed.is_empty();
        self.releases.0.lock().extend(changed);
        Ok(has_changed)
    }
}
