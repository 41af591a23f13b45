//! An account's latest posts and profile, which the AppView may not have indexed yet.

use codec::{Cid, Tid};

use crate::base::{
    db::{
        AccountId, Lookup, Reads, Row,
        columns::{cid_at, rev_at, stored},
    },
    error::Result,
};

pub const PROFILE_PATH: &str = "app.bsky.actor.profile/self";

static RECENT: Lookup<(AccountId, i64)> = Lookup::of_up_to(11 * 64 * 1024, include_str!("recent.sql"));

pub struct Record {
    pub path: String,
    pub cid: Cid,
    pub rev: Tid,
    pub block: Vec<u8>,
}

/// The newest ten that the last thirty commits after `since` wrote, in no order. If there are any, the profile comes
/// with them even if it is older. There are none if `since` is before every revision that is kept here.
pub async fn posts_and_profile(reads: &'static Reads, repo_id: AccountId, since: Tid) -> Result<Vec<Record>> {
    let record =
        |row: &Row| Ok(Record { path: row.get(1), cid: cid_at(row, 2)?, rev: rev_at(row, 3)?, block: row.get(4) });
    reads.lookup(&RECENT, (repo_id, stored(since))).await?.iter().map(record).collect()
}
