//! The rows that the SQL function `write_batch` returns, and the verdicts that they amount to.

use codec::Cid;
use postgres_types::FromSql;

use super::verdict::{Duplicate, Verdict};
use crate::{
    base::{
        db::{AccountId, Row},
        error::{Error, Kind, Result},
    },
    store::{
        account::{Status, session},
        repo::quota,
    },
};

#[derive(FromSql)]
#[postgres(name = "fault_reason", rename_all = "snake_case")]
enum FaultReason {
    /// The head or the signing key has changed, or the account is gone.
    Stale,
    Locked,
    /// `detail` is the account's status.
    Inactive,
    /// One of the writers' sessions has ended.
    Session,
    /// `detail` gives the quotas in words.
    Quota,
    /// `citation` says what is wrong with the blob whose CID is in `detail`.
    Blob,
    /// The record at the path in `detail`, with `cid`, already has this `subject`. There is a row for each.
    Duplicate,
}

#[derive(FromSql)]
#[postgres(name = "citation_fault")]
enum CitationFault {
    BlobNotFound,
    InvalidMimeType,
    InvalidSize,
}

/// The first fault of a repository decides, as the later ones may follow from it.
pub fn verdict(repo: AccountId, faults: &[Row]) -> Result<Verdict> {
    let mut faults = faults.iter().filter(|row| row.get::<_, AccountId>("repo") == repo).peekable();
    let Some(&first) = faults.peek() else { return Ok(Verdict::Stored) };
    Ok(match first.try_get("reason")? {
        FaultReason::Stale => Verdict::Stale,
        FaultReason::Locked => Verdict::Locked,
        FaultReason::Inactive => {
            first.try_get::<_, Status>("detail")?.require_active().map_or_else(Verdict::Failed, |()| Verdict::Stale)
        }
        FaultReason::Session => Verdict::Refused(session::revoked()),
        FaultReason::Quota => Verdict::Refused(quota::over(first.try_get("detail")?)),
        FaultReason::Blob => Verdict::Refused(bad_citation(first.try_get("citation")?, first.try_get("detail")?)),
        FaultReason::Duplicate => Verdict::Duplicates(faults.map(duplicate).collect::<Result<_>>()?),
    })
}

fn bad_citation(fault: CitationFault, blob: &str) -> Error {
    let (kind, why) = match fault {
        CitationFault::BlobNotFound => (Kind::BlobNotFound, "Could not find blob"),
        CitationFault::InvalidMimeType => (Kind::InvalidMimeType, "Referenced Mimetype does not match stored blob"),
        CitationFault::InvalidSize => (Kind::InvalidSize, "Referenced Size does not match stored blob"),
    };
    kind.because(format!("{why}: {blob}"))
}

fn duplicate(row: &Row) -> Result<Duplicate> {
    let cid = Cid::from_bytes(row.try_get("cid")?).map_err(Error::internal)?;
    Ok(Duplicate { path: row.try_get("detail")?, cid, subject: row.try_get("subject")? })
}
