//! Reading repositories: records as JSON, and proofs, blocks and whole exports as CAR files.

mod all;
mod blocks;
mod changes;
mod export;
mod hosted;
mod large;
mod page;
mod proof;
mod records;
mod spill;

use std::{fmt::Display, time::Duration};

pub use all::records_after;
pub use blocks::Gathering;
use codec::{Cid, Did, Nsid, RecordKey, Tid};
pub use export::export;
pub use hosted::{Listed, list, list_by_collection, with_collections};
pub use large::Reply;
pub use proof::proof;
pub use records::{Found, Listing, list_records, old_version, record};

use crate::{
    base::{
        db::{
            Db, Lookup, Reads, Row, Tx,
            columns::{cid_at, rev_at},
        },
        error::{Error, Kind, Result},
        runtime::Pool,
    },
    store::account::Status,
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// The node's bounds on reads that are too long for a core.
pub struct Readers {
    exports: Pool,
    /// Searches for tree nodes, and large replies.
    scans: Pool,
}

impl Readers {
    /// Each running read holds one of the database pool's `connections`, and most must stay free for other work.
    pub fn new(connections: usize) -> Self {
        Self {
            exports: Pool::with_patience("exports", (connections / 3).clamp(1, 11), 512, TURN_TIMEOUT),
            scans: Pool::with_patience("large reads", (connections / 5).clamp(1, 5), 512, TURN_TIMEOUT),
        }
    }
}

/// A repository's latest commit, and its account's status.
pub struct Head {
    pub id: AccountId,
    pub status: Status,
    pub cid: Cid,
    pub rev: Tid,
}

/// The columns that [`Head::from_row`] reads, of `accounts a` and `repos p`.
macro_rules! head_columns {
    () => {
        "a.id, a.status, p.head, p.rev"
    };
}

/// The account `a` and repository `p` of `k.did`. `OFFSET 0` keeps it a probe, however small the tables were when
/// the statement was planned.
macro_rules! repo_of_did {
    () => {
        "LATERAL (SELECT id, status FROM accounts WHERE did = k.did OFFSET 0) a CROSS JOIN repo_row(a.id) p"
    };
}

use crate::base::db::AccountId;
use head_columns;
use repo_of_did;

impl Head {
    /// The columns start at the second.
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { id: row.try_get(1)?, status: row.try_get(2)?, cid: cid_at(row, 3)?, rev: rev_at(row, 4)? })
    }
}

/// The head of a repository that is available, as [`require_available`] has it.
pub async fn head(reads: &'static Reads, did: &Did, privileged: bool) -> Result<Head> {
    static HEAD: Lookup<(String,)> = Lookup::new(concat!(
        "SELECT k.n, ",
        head_columns!(),
        " FROM unnest($1::text[]) WITH ORDINALITY k(did, n), ",
        repo_of_did!()
    ));
    let rows = reads.lookup(&HEAD, (did.as_str().into(),)).await?;
    let head = Head::from_row(rows.first().ok_or_else(|| not_found(did))?)?;
    require_available(did, Some(head.status), privileged).map(|()| head)
}

/// Anyone may read an active account's repository. An inactive one is for the `privileged`: its owner and the operator.
pub fn require_available(repo: &impl Display, status: Option<Status>, privileged: bool) -> Result<()> {
    match status {
        None | Some(Status::Pending) => Err(not_found(repo)),
        Some(Status::Takendown) if !privileged => {
            Err(Kind::RepoTakendown.because(format!("Repo has been takendown: {repo}")))
        }
        Some(Status::Deactivated) if !privileged => {
            Err(Kind::RepoDeactivated.because(format!("Repo has been deactivated: {repo}")))
        }
        Some(_) => Ok(()),
    }
}

pub fn not_found(repo: &impl Display) -> Error {
    Kind::RepoNotFound.because(format!("Could not find repo for DID: {repo}"))
}

fn path(collection: &Nsid, rkey: &RecordKey) -> String {
    [collection.as_str(), "/", rkey.as_str()].concat()
}

/// One snapshot, in which ranges are read through their index however stale the table's statistics are. Just after an
/// import, the planner would rather sort the whole repository.
async fn snapshot(db: &Db) -> Result<Tx> {
    let tx = db.snapshot(STATEMENT_TIMEOUT).await?;
    let off = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
               SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL plan_cache_mode = force_generic_plan";
    tx.batch(off).await.map(|()| tx)
}
