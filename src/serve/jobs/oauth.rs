use std::{sync::Arc, time::Duration};

use tokio::sync::Mutex;

use super::{Batch, Worker};
use crate::{app::App, service::oauth::upkeep};

pub fn workers(app: &'static App) -> Vec<Worker> {
    let settings = &app.config.oauth;
    // It has no switch, and runs at least twice in each window of replay markers.
    let expiry = Worker::new("oauth_expiry", true, move || async move {
        let progress = upkeep::expire(app.oauth.db).await?;
        Ok(Batch { full: progress.more, items: vec![("deleted", progress.removed)], ..Batch::default() })
    });
    let cursor = Arc::new(Mutex::default());
    let key_checks = Worker::new("oauth_key_checks", settings.key_checks_enabled, move || {
        let cursor = cursor.clone();
        async move {
            let progress = upkeep::check_keys(app.oauth, &mut *cursor.lock().await).await?;
            Ok(Batch {
                items: vec![("revoked", progress.removed)],
                failed_items: progress.unreadable,
                next_in: progress.more.then_some(Duration::from_secs(1)),
                ..Batch::default()
            })
        }
    });
    vec![
        expiry.every(Duration::from_secs(30)).eager(),
        key_checks.every(settings.key_checks_interval).deadline(Duration::from_secs(30)),
    ]
}
