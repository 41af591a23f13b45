//! How far a takeover has come: of the host, and of each account.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, anyhow, bail};
use codec::Did;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    base::{
        audit::{self, Actor},
        db::{AccountId, Conn, Db, Tx, column, server, takeover},
        error,
    },
    store::{Stores, account, firehose, repo},
};

const LONG: Duration = Duration::from_secs(3600);

/// The installation that a run reads.
pub(super) struct Origin {
    pub installation: i64,
    /// It changes as the installation is used.
    pub fingerprint: Vec<u8>,
    pub last_seq: i64,
}

/// Starts a takeover, or goes on with one. Returns false if a node has served this very state of the source already.
pub(super) async fn begin(db: &Db, origin: &Origin) -> Result<bool> {
    let tx = db.begin().await?;
    let begun = takeover::claim(&tx).await?;
    let run = tx.query_opt("SELECT installation, source_seq, finished_seq FROM takeover_run", &[]).await?;
    let stored_seq = firehose::position(&tx).await?.stored;
    let is_untouched = |finished_seq: Option<i64>| finished_seq.is_none_or(|seq| seq == stored_seq);
    let copied_seq = match (begun, run) {
        (_, Some(run)) if run.get::<_, i64>("installation") != origin.installation => {
            bail!("this database has data from another PDS; start over with an empty database")
        }
        (_, Some(run)) if is_untouched(run.get("finished_seq")) => run.get("source_seq"),
        (Some(begun), _) if begun.source == origin.fingerprint && begun.finished => return Ok(false),
        (Some(begun), _) if begun.source == origin.fingerprint => origin.last_seq,
        (Some(_), _) => bail!(
            "this database has been used since a takeover, or has data from another PDS; \
             start over with an empty database"
        ),
        (None, _) if account::adopt::any_exists(&tx).await? || stored_seq > 0 => {
            bail!("this database already holds accounts or events; a takeover needs an empty one")
        }
        (None, _) => 0,
    };
    // A node that is running already would serve half a host.
    server::require_alone(&tx).await?;
    takeover::note_begun(&tx, &origin.fingerprint).await?;
    firehose::adopt::forget_after(&tx, origin.last_seq.min(copied_seq)).await?;
    let sql = "INSERT INTO takeover_run (installation, source_seq) VALUES ($1, $2)
               ON CONFLICT (only_row) DO UPDATE SET source_seq = $2, finished_seq = NULL";
    tx.execute(sql, &[&origin.installation, &origin.last_seq]).await?;
    Ok(tx.commit().await.map(|()| true)?)
}

/// The server's first plans would otherwise be made for empty tables. Those that a live run has analysed will do.
pub(super) async fn analyse(db: &Db, again: bool) -> Result<()> {
    let tx = db.begin_within(Duration::from_secs(60), LONG).await?;
    let sql = "SELECT FROM pg_class WHERE oid = 'takeover_accounts'::regclass
                   AND reltuples > (SELECT count(*) / 2 FROM takeover_accounts)
                   AND EXISTS (SELECT FROM pg_stat_user_tables WHERE relid = oid AND last_analyze IS NOT NULL)";
    if again || tx.query_opt(sql, &[]).await?.is_none() {
        tx.batch("ANALYZE").await?;
    }
    Ok(tx.commit().await?)
}

/// Announces the commits that were signed anew, after the reference's own events.
pub(super) async fn finish(stores: &Stores, origin: &Origin, details: Value) -> Result<()> {
    let sql = "SELECT did FROM takeover_accounts JOIN accounts ON id = account_id WHERE version IS NULL LIMIT 1";
    if let Some(row) = stores.db.query_opt(sql, &[]).await? {
        let did: &str = row.get("did");
        bail!("{did} shares its email address with another account, but for letter case; mend that or skip one");
    }
    let tx = stores.db.begin().await?;
    firehose::adopt::reserve(&tx, origin.last_seq).await?;
    tx.commit().await?;
    let sql = "SELECT account_id FROM takeover_accounts WHERE signed_anew ORDER BY account_id";
    for row in stores.db.query(sql, &[]).await? {
        let tx = stores.db.begin().await?;
        let (lock, account) = account::lock(&tx, row.get("account_id")).await?;
        let sync = [repo::sync_event(lock, &account.did).await?];
        firehose::commit(stores.firehose, tx, if account.status.is_active() { &sync } else { &[] }).await?;
    }
    let tx = stores.db.begin_within(Duration::from_secs(60), LONG).await?;
    takeover::note_finished(&tx).await?;
    tx.execute("UPDATE takeover_run SET finished_seq = $1", &[&firehose::position(&tx).await?.stored]).await?;
    audit::record(&tx, &Actor::Operator, "atoll.import.reference", None, details).await?;
    Ok(tx.commit().await?)
}

/// For a node that starts. Half a host must not be served: relays would pass events that are yet to come, and free
/// handles could be taken. Once a node `may_write`, no further run can overwrite what it stores.
pub async fn conclude(db: &Db, may_write: bool) -> Result<()> {
    let sql = "SELECT takeover_source IS NOT NULL AND NOT takeover_finished AS is_unfinished,
                      EXISTS (SELECT FROM takeover_run) AS is_open FROM host";
    let row = db.query_one(sql, &[]).await?;
    if row.get("is_unfinished") {
        return Err(anyhow!("a takeover has not finished; stop the reference, and run `atoll import reference` again"));
    }
    if may_write && row.get("is_open") {
        db.conn().await?.batch("TRUNCATE takeover_run, takeover_accounts").await?;
    }
    Ok(())
}

/// An account that an earlier run stored.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub id: AccountId,
    pub created_at: Timestamp,
    /// `None` if it must be read again.
    pub version: Option<i64>,
}

pub(super) async fn stored(conn: &Conn, dids: &[Did]) -> error::Result<HashMap<String, Stored>> {
    let sql = "SELECT did, id, created_at, version FROM accounts LEFT JOIN takeover_accounts ON account_id = id
               WHERE did = ANY ($1)";
    let rows = conn.query(sql, &[&column(dids, Did::as_str)]).await?;
    let stored = rows.iter().map(|row| {
        (row.get("did"), Stored { id: row.get("id"), created_at: row.get("created_at"), version: row.get("version") })
    });
    Ok(stored.collect())
}

/// The account is being stored. `signed_anew` is `None` if its commit stays.
pub(super) async fn note_changed(tx: &Tx, id: AccountId, signed_anew: Option<bool>) -> error::Result<()> {
    let sql = "INSERT INTO takeover_accounts AS old (account_id, signed_anew) VALUES ($1, coalesce($2, false))
               ON CONFLICT (account_id) DO UPDATE SET version = NULL, signed_anew = coalesce($2, old.signed_anew)";
    tx.execute(sql, &[&id, &signed_anew]).await.map(drop)
}

pub(super) async fn note_version(conn: &Conn, id: AccountId, version: i64) -> error::Result<()> {
    // An account that has lost its names to another must be stored again, whichever of the two came last.
    let sql = "UPDATE takeover_accounts SET version = $2 FROM accounts
               WHERE account_id = $1 AND id = $1 AND handle <> 'id' || id || '.invalid'";
    conn.execute(sql, &[&id, &version]).await.map(drop)
}

pub(super) async fn forget_versions(tx: &Tx, ids: &[AccountId]) -> error::Result<()> {
    tx.execute("UPDATE takeover_accounts SET version = NULL WHERE account_id = ANY ($1)", &[&ids]).await.map(drop)
}
