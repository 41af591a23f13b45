use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::{Batch, Outcome, Worker};
use crate::{
    app::App,
    base::{config::upkeep::Switch, error::Result},
    service::identity::{
        journal::{self, Backlog},
        refresh::{self, Refreshed},
    },
    store::account,
};

/// Operations that are with the directory at once. A batch of this size takes no longer than its slowest.
const AT_ONCE: u32 = 16;
/// Enough for a submission and a look at the log that both time out.
const DIRECTORY_DEADLINE: Duration = Duration::from_secs(45);

const REFRESH_DEADLINE: Duration = Duration::from_secs(20);
const REFRESH_SPACING: Duration = Duration::from_secs(1);
const SWEEP_PAUSE: Duration = Duration::from_mins(5);
const _: () = assert!(REFRESH_DEADLINE.as_secs() < refresh::LEASE_SECONDS);

pub fn workers(app: &'static App) -> Vec<Worker> {
    let settings = &app.config.identity;
    let settler = |name, switch: Switch, backlog, limit| {
        Worker::new(name, switch, move || settle(app, backlog, limit)).deadline(DIRECTORY_DEADLINE)
    };
    let idle = Backlog::SignUpsIdle(settings.signup_retry_delay);
    let old = Backlog::SignUpsOlder(Duration::from_hours(24) * settings.signup_cleanup_age_days);
    let cursor: &Mutex<String> = Box::leak(Box::default());
    vec![
        settler("plc_settlement", Switch::On, Backlog::Due, AT_ONCE).every(Duration::from_secs(2)).eager(),
        settler("signup_retry", settings.signup_retry_enabled.into(), idle, AT_ONCE)
            .every(settings.signup_retry_interval),
        settler("signup_cleanup", settings.signup_cleanup_enabled, old, settings.signup_cleanup_batch_size)
            .every(settings.signup_cleanup_interval)
            .audited_as("atoll.accounts.cleanup_signups"),
        Worker::new("identity_refresh", settings.refresh_enabled, move || refresh_next(app, cursor))
            .every(REFRESH_SPACING)
            .deadline(REFRESH_DEADLINE),
    ]
}

async fn settle(app: &'static App, backlog: Backlog, limit: u32) -> Result<Batch> {
    let signup_age_max = if let Backlog::SignUpsOlder(age) = backlog { Some(age) } else { None };
    let accounts = stream::iter(backlog.accounts(app.identities.db, limit.into()).await?);
    let mut attempts =
        accounts.map(|id| journal::attempt(app.identities, id, signup_age_max)).buffer_unordered(AT_ONCE as usize);
    let mut published = 0;
    let mut dropped = 0;
    let mut failed_items = 0;
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(journal::Publication::Published) => published += 1,
            Ok(journal::Publication::Dropped(_)) => dropped += 1,
            Ok(journal::Publication::Unknown(error)) => {
                tracing::warn!(%error, "the PLC directory has not confirmed an operation");
                failed_items += 1;
            }
            Err(error) => {
                tracing::warn!(%error, "a PLC operation is still unsettled");
                failed_items += 1;
            }
        }
    }
    // A batch with failures does not count as full, so a directory that is down is not hammered.
    let full = published + dropped == u64::from(limit);
    let items = vec![("published", published), ("dropped", dropped)];
    Ok(Batch { outcome: Outcome::Completed, full, items, failed_items, next_in: None })
}

/// One account of this node's sweep. The cursor moves first, so that an account that always fails stops nothing.
async fn refresh_next(app: &'static App, cursor: &Mutex<String>) -> Result<Batch> {
    let after = cursor.lock().clone();
    let next = account::next_after(app.accounts.db, &after).await?;
    *cursor.lock() = next.as_ref().map(|account| account.did.to_string()).unwrap_or_default();
    let outcome = match next {
        None => {
            return Ok(Batch { outcome: Outcome::Complete, next_in: Some(SWEEP_PAUSE), ..Batch::default() });
        }
        Some(account) if !account.status.is_active() => Outcome::Skipped,
        Some(account) => match refresh::refresh_leased(app.identities, &account).await? {
            Refreshed::Published => Outcome::Published,
            Refreshed::Unchanged => Outcome::Unchanged,
            Refreshed::Skipped => Outcome::Skipped,
        },
    };
    Ok(Batch { outcome, ..Batch::default() })
}
