//! Identity Center's roles in one account. All of that account's clusters share each listing.

use drover_core::iam::permission_set::{PATH, PermissionSets};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::account::Account;
use crate::settings::Settings;

#[derive(Default)]
pub struct RoleListings(Mutex<Listing>);

#[derive(Clone, Default)]
pub struct Listing {
    pub permission_sets: PermissionSets,
    /// When the last was asked for, whether or not it came.
    pub began: Option<Instant>,
}

impl RoleListings {
    /// What is known once there has been a listing since that time. One that followed another at once would tell no more.
    pub async fn since(&self, time: Instant, account: &Account, settings: &Settings) -> Listing {
        let mut last = self.0.lock().await;
        if last.began.is_none_or(|began| began < time) {
            sleep_until(last.began.map_or(time, |began| began + settings.read_lag)).await;
            let (began, now) = (Instant::now(), settings.clock.now());
            match account.list_roles(PATH).await {
                Ok(roles) => last.permission_sets.absorb(&roles, now, settings.read_lag.try_into().unwrap_or_default()),
                Err(error) => {
                    tracing::warn!(%error, "cannot list Identity Center's roles");
                    last.permission_sets.failure = Some(error.report());
                }
            }
            last.began = Some(began);
        }
        last.clone()
    }
}
