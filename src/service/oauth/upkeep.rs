//! Bounded batches of background work: dropping what has expired, and checking that clients' keys still stand.

use std::time::Duration;

use futures_util::future::join_all;

use super::{Oauth, client::Client, dpop::replay, form_result, grant, request};
use crate::{
    base::{db::Db, error::Result},
    store::account::{once, session},
};

const ROWS_MAX: i64 = 1000;
const KEYS_MAX: usize = 32;
const SESSIONS_MAX: i64 = 200;

#[derive(Default)]
pub struct Progress {
    /// Rows deleted, or sessions ended.
    pub removed: u64,
    /// Clients whose metadata could not be read. Their sessions stay, as an outage withdraws no key.
    pub unreadable: u64,
    pub more: bool,
}

pub async fn expire(db: &Db) -> Result<Progress> {
    let mut progress = Progress::default();
    for sql in [request::PRUNE, once::PRUNE, form_result::PRUNE, session::PRUNE_OAUTH] {
        let removed = db.execute(sql, &[&ROWS_MAX]).await?;
        progress.removed += removed;
        progress.more |= removed == ROWS_MAX as u64;
    }
    replay::rotate(db).await?;
    Ok(progress)
}

/// Checks the keys after `cursor`, and moves it on. At the end of a round it is back at the start.
pub async fn check_keys(oauth: &Oauth, cursor: &mut (String, String)) -> Result<Progress> {
    let mut pinned: Vec<(String, String)> = Vec::new();
    while pinned.len() < KEYS_MAX
        && let Some(next) = grant::next_pinned(oauth.db, pinned.last().unwrap_or(&*cursor)).await?
    {
        pinned.push(next);
    }
    let mut progress = Progress { more: pinned.len() == KEYS_MAX, ..Progress::default() };
    let clients = join_all(pinned.iter().map(|(id, _)| Client::no_older_than(oauth, id, Duration::from_secs(1)))).await;
    for ((id, key), client) in pinned.into_iter().zip(clients) {
        progress.unreadable += u64::from(client.is_err());
        if client.is_ok_and(|client| !client.publishes(&key)) {
            for grant in grant::signed_with(oauth.db, &id, &key, SESSIONS_MAX).await? {
                grant.end(oauth.accounts.db).await?;
                progress.removed += 1;
            }
            if progress.removed >= SESSIONS_MAX as u64 {
                return Ok(Progress { more: true, ..progress });
            }
        }
        *cursor = (id, key);
    }
    if !progress.more {
        *cursor = Default::default();
    }
    Ok(progress)
}
