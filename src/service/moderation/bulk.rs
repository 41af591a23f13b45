//! Taking down, restoring or deleting many accounts. A [`Plan`] says what would change, and then makes the change.
//!
//! Only accounts that need the change are in a plan, so the same request goes on where an interrupted one stopped.

use std::collections::HashSet;

use jiff::Timestamp;
use protocol::crypto::sha256;
use serde::Serialize;

use super::{
    search::{self, Filter, matching},
    subject::reference_or_time,
};
use crate::{
    base::{
        audit::Actor,
        db::{AccountId, Conn, Db, Row, Tx, column},
        error::{Error, Kind, Result},
    },
    service::status,
    store::{
        Stores,
        account::{
            self, Locks, Status,
            staff::{self, Power},
            status::Takedown,
        },
        firehose,
    },
};

/// Accounts in one transaction. Their own writes wait for it, and nobody else's do.
const BATCH: usize = 200;

#[derive(Debug)]
pub enum Action {
    Takedown { reference: Option<String> },
    Restore,
    Delete,
}

impl Action {
    pub fn power(&self) -> Power {
        match self {
            Self::Takedown { .. } | Self::Restore => Power::TakeDown,
            Self::Delete => Power::Manage,
        }
    }

    /// An earlier takedown keeps its reference, and is not undone with this one.
    fn changes(&self, status: Status) -> bool {
        match self {
            Self::Takedown { .. } => status != Status::Takendown,
            Self::Restore => status == Status::Takendown,
            Self::Delete => true,
        }
    }
}

#[derive(Debug)]
pub enum Selection {
    Matching(Filter),
    /// By DID, handle or email address.
    Named(Vec<String>),
}

#[derive(Serialize)]
pub struct Target {
    #[serde(skip)]
    id: AccountId,
    pub did: String,
    pub handle: String,
}

/// What a selection has that is left alone.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Skipped {
    /// How many have the status already.
    pub unchanged: usize,
    /// By handle.
    pub staff: Vec<String>,
    /// Names that no account has.
    pub unknown: Vec<String>,
}

#[derive(Serialize)]
pub struct Plan {
    #[serde(skip)]
    pub action: Action,
    /// Those that would change.
    pub accounts: Vec<Target>,
    pub skipped: Skipped,
    /// Staff aside, it matches every account, or every active one.
    pub everyone: bool,
    #[serde(skip)]
    request: [u8; 32],
}

#[derive(Serialize)]
pub struct Done {
    pub changed: usize,
    pub skipped: Skipped,
    /// Of a takedown: the number by which a [`Filter`] finds its accounts, to restore or delete them as one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk: Option<i64>,
}

/// Changes nothing. A selection that matches no account is refused with `NotFound`.
pub async fn plan(db: &Db, action: Action, selection: &Selection, actor: &Actor) -> Result<Plan> {
    let tx = search::begin(db, actor, action.power()).await?;
    let mut skipped = Skipped::default();
    let rows = select(&tx, selection, &mut skipped.unknown).await?;
    if rows.is_empty() {
        return Err(Kind::NotFound.because("No account matches"));
    }
    let staff: HashSet<_> = staff::ids(&tx).await?.into_iter().collect();
    let (mut accounts, mut matched, mut active) = (Vec::new(), 0, 0);
    for row in &rows {
        let (id, status): (_, Status) = (row.get("id"), row.get("status"));
        if staff.contains(&id) {
            skipped.staff.push(row.get("handle"));
            continue;
        }
        matched += 1;
        active += i64::from(status.is_active());
        if action.changes(status) {
            accounts.push(Target { id, did: row.get("did"), handle: row.get("handle") });
        } else {
            skipped.unchanged += 1;
        }
    }
    let sql = "SELECT count(*) AS total, count(*) FILTER (WHERE status = 'active') AS active
        FROM accounts WHERE NOT pending AND id NOT IN (SELECT account_id FROM staff)";
    let host = tx.query_one(sql, &[]).await?;
    let everyone = matched == host.get::<_, i64>("total") || (active > 0 && active == host.get::<_, i64>("active"));
    // The console ends each attempt at the time of its question, and a repeated one is still the same takedown.
    let request = match selection {
        Selection::Matching(filter) => format!("{:?}", Filter { created_before: None, ..filter.clone() }),
        Selection::Named(names) => format!("{names:?}"),
    };
    let request = sha256(format!("{actor} {action:?} {request}").as_bytes());
    tx.commit().await.map(|()| Plan { everyone: everyone && !accounts.is_empty(), action, accounts, skipped, request })
}

/// Each account once, in order of id.
async fn select(tx: &Tx, selection: &Selection, unknown: &mut Vec<String>) -> Result<Vec<Row>> {
    let names = match selection {
        Selection::Named(names) => names,
        Selection::Matching(filter) => {
            let sql = concat!(
                "SELECT a.id, a.did, a.handle, a.status FROM accounts a",
                matching!(),
                "AND NOT a.pending ORDER BY a.id"
            );
            return filter.query(tx, sql, &[]).await;
        }
    };
    let sql = "SELECT a.id, a.did, a.handle, a.status FROM unnest($1::text[]) WITH ORDINALITY k (name, place)
        LEFT JOIN LATERAL (SELECT id, did, handle, status FROM accounts WHERE k.name IN (did, handle, email) AND NOT pending
            LIMIT 1) a ON true ORDER BY k.place";
    let stored = column(names, |name| account::normalize(name.trim().trim_start_matches('@')));
    let mut rows = Vec::new();
    for (name, row) in names.iter().zip(tx.query(sql, &[&stored]).await?) {
        if row.get::<_, Option<AccountId>>("id").is_some() { rows.push(row) } else { unknown.push(name.clone()) }
    }
    rows.sort_by_key(|row| row.get::<_, AccountId>("id"));
    rows.dedup_by_key(|row| row.get::<_, AccountId>("id"));
    Ok(rows)
}

impl Plan {
    /// `progress` hears how many accounts have been dealt with. What was done before a failure stays done.
    pub async fn run(
        self,
        stores: &Stores,
        everyone_confirmed: bool,
        actor: &Actor,
        progress: impl Fn(usize),
    ) -> Result<Done> {
        if self.everyone && !everyone_confirmed {
            return Err(Error::invalid("This matches everyone on the server, which needs a second confirmation"));
        }
        let bulk = match &self.action {
            Action::Takedown { reference } if !self.accounts.is_empty() => {
                Some(open(stores.db, &self.request, reference.as_deref(), actor).await?)
            }
            _ => None,
        };
        // One deletion may take minutes, so each has a transaction of its own.
        let size = if matches!(self.action, Action::Delete) { 1 } else { BATCH };
        let (mut changed, mut dealt_with) = (0, 0);
        for batch in self.accounts.chunks(size) {
            dealt_with += batch.len();
            changed += match self.action {
                Action::Delete => delete(stores, batch[0].id, actor).await?,
                _ => self.change(stores, batch, bulk.as_ref(), dealt_with == self.accounts.len(), actor).await?,
            };
            progress(dealt_with);
        }
        Ok(Done { changed, skipped: self.skipped, bulk: bulk.map(|(id, _)| id) })
    }

    async fn change(
        &self,
        stores: &Stores,
        batch: &[Target],
        bulk: Option<&(i64, String)>,
        is_last: bool,
        actor: &Actor,
    ) -> Result<usize> {
        let tx = stores.db.begin().await?;
        let mut locks = Locks::take(&tx, column(batch, |target| target.id)).await?;
        // Roles and statuses may have changed since the plan was made.
        staff::permit(&tx, actor, Power::TakeDown, None).await?;
        let staff = staff::ids(&tx).await?;
        locks.retain(|account| !staff.contains(&account.id) && self.action.changes(account.status));
        let takedown = bulk.map(|(id, reference)| Takedown { reference, bulk: Some(*id) });
        let events = status::set_takedowns(&locks, takedown, actor).await?;
        if let (Some((id, _)), true) = (bulk, is_last) {
            tx.execute("UPDATE bulk_takedowns SET request = NULL WHERE id = $1", &[id]).await?;
        }
        firehose::commit(stores.firehose, tx, &events).await.map(|()| events.len())
    }
}

/// The number and reference of a new bulk takedown, or of the unfinished one that the same request began.
async fn open(db: &Db, request: &[u8], reference: Option<&str>, actor: &Actor) -> Result<(i64, String)> {
    let sql = "INSERT INTO bulk_takedowns (request, reference, actor) VALUES ($1, $2, $3)
        ON CONFLICT (request) DO UPDATE SET request = $1 RETURNING id, reference";
    let row = db.query_one(sql, &[&request, &reference_or_time(reference), &actor.to_string()]).await?;
    Ok((row.get("id"), row.get("reference")))
}

/// Gives 0 for an account that has gone or become staff since the plan was made.
async fn delete(stores: &Stores, id: AccountId, actor: &Actor) -> Result<usize> {
    let conn = stores.db.conn().await?;
    let is_staff = staff::ids(&conn).await?.contains(&id);
    let Some(account) = account::by_id(&conn, id).await?.filter(|_| !is_staff) else { return Ok(0) };
    drop(conn);
    match status::delete(stores, &account, actor).await {
        Err(error) if error.kind() == Kind::AccountNotFound => Ok(0),
        outcome => outcome.map(|()| 1),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BulkTakedown {
    pub bulk: i64,
    pub created_at: Timestamp,
    /// As the audit log names it.
    pub actor: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub finished: bool,
    /// How many it still holds down.
    pub accounts: i64,
}

/// The newest bulk takedowns that can still be undone.
pub async fn takedowns(conn: &Conn, limit: u32, actor: &Actor) -> Result<Vec<BulkTakedown>> {
    staff::permit(conn, actor, Power::Look, None).await?;
    let sql = "SELECT id, created_at, actor, reference, request IS NULL AS finished, held.accounts
        FROM bulk_takedowns b, LATERAL (SELECT count(*) AS accounts FROM accounts WHERE bulk_takedown = b.id) held
        WHERE held.accounts > 0 ORDER BY id DESC LIMIT $1";
    let takedown = |row: &Row| BulkTakedown {
        bulk: row.get("id"),
        created_at: row.get("created_at"),
        actor: row.get("actor"),
        reference: row.get("reference"),
        finished: row.get("finished"),
        accounts: row.get("accounts"),
    };
    Ok(conn.query(sql, &[&i64::from(limit)]).await?.iter().map(takedown).collect())
}
