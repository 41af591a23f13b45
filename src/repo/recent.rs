//! An account's latest posts and profile, which the AppView may not have indexed yet.

use codec::{Cid, Tid};

use crate::{
    app::Core,
    db::{Lookup, Row},
    error::{Error, Result},
};

pub const PROFILE_PATH: &str = "app.bsky.actor.profile/self";

static RECENT: Lookup<(i64, i64)> = Lookup::new(include_str!("recent.sql"));

pub struct Record {
    pub path: String,
    pub cid: Cid,
    pub rev: Tid,
    pub block: Vec<u8>,
}

/// The newest ten that the last thirty commits after `since` wrote, in no order. If there are any, the profile comes
/// with them even if it is older. There are none if `since` is before every revision that is kept here.
pub async fn posts_and_profile(core: &'static Core, repo_id: i64, since: Tid) -> Result<Vec<Record>> {
    let record = |row: &Row| {
        let cid = Cid::from_bytes(row.get(2)).map_err(Error::internal)?;
        Ok(Record { path: row.get(1), cid, rev: Tid::from(row.get::<_, i64>(3) as u64), block: row.get(4) })
    };
    core.reads.lookup(&RECENT, (repo_id, u64::from(since) as i64)).await?.iter().map(record).collect()
}
