//! The releases that AWS recommends. Many groups share few images, so each is asked for once and kept up by the poller.

use drover_core::stack::Image;
use jiff::Timestamp;

use super::account::Account;
use super::error::Result;

impl Account {
    /// The recommended release of the same version and architecture.
    pub(crate) async fn recommended_release(&self, image: &Image, is_nudged: bool) -> Result<Option<String>> {
        let Some(flavour) = image.flavour() else { return Ok(None) };
        let parameter = flavour.parameters(&image.kubernetes_version, None).release;
        if !is_nudged && let Some(known) = self.releases.lock().get(&parameter) {
            return Ok(known.clone());
        }
        let release = self.parameter(&parameter).await?;
        // Only a refresh replaces a value, since it then tells every group.
        self.releases.lock().entry(parameter).or_insert_with(|| release.clone());
        Ok(release)
    }

    /// When AWS withdraws the image. One that it has withdrawn expired long ago.
    pub(crate) async fn image_expiry(&self, image: &Image) -> Result<Option<Timestamp>> {
        let Some(lifetime) = image.lifetime() else { return Ok(None) };
        if let Some(known) = self.expiries.lock().get(&image.id) {
            return Ok(*known);
        }
        let expiry = match self.describe_image(&image.id).await? {
            Some(found) => found.created.and_then(|created| created.checked_add(lifetime).ok()),
            None => Some(Timestamp::UNIX_EPOCH),
        };
        self.expiries.lock().insert(image.id.clone(), expiry);
        Ok(expiry)
    }

    /// Reads them all again, and says whether any has changed.
    pub(super) async fn refresh_releases(&self) -> Result<bool> {
        let known = self.releases.lock().clone();
        let mut changed = Vec::new();
        for (parameter, old) in known {
            let new = self.parameter(&parameter).await?;
            if new != old {
                changed.push((parameter, new));
            }
        }
        let has_changed = !changed.is_empty();
        self.releases.lock().extend(changed);
        // AWS withdraws old images as it publishes new ones.
        self.expiries.lock().retain(|_, _| !has_changed);
        Ok(has_changed)
    }
}
