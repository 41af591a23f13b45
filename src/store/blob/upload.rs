//! From a request's body to a blob that an account owns.

use bytes::Bytes;
use codec::Cid;
use futures_util::Stream;
use postgres_types::FromSql;
use protocol::media;

use super::{Blobs, lease, store::Store};
use crate::{
    base::{
        config::blobs::MediaValidation,
        db::AccountId,
        error::{Error, Kind, Result},
    },
    store::account::quota::{Quota, Quotas},
};

pub struct Uploaded {
    pub cid: Cid,
    pub mime_type: String,
    pub size: u64,
    /// A record cited it already, as when an account moves in or starts that again.
    pub awaited: bool,
}

/// Returns once the bytes and their ownership are durable. `declared` comes from `media::declared_type`.
/// `unless_cited` is the answer for a blob that none of the account's records cites.
pub async fn upload(
    blobs: &'static Blobs,
    account_id: AccountId,
    declared: &str,
    chunks: impl Stream<Item = Result<Bytes>>,
    unless_cited: Option<Error>,
) -> Result<Uploaded> {
    let settings = &blobs.config.blobs;
    let store = Store::of(blobs, settings.storage)?;
    let mut staged = store.stage(chunks).await?;
    let (cid, size, sniffed) = (staged.cid, staged.size, media::sniff(&staged.head));
    if let Some(refusal) = unless_cited {
        let sql = "SELECT FROM blob_refs WHERE account_id = $1 AND cid = $2 LIMIT 1";
        blobs.db.query_opt(sql, &[&account_id, &cid.to_string()]).await?.ok_or(refusal)?;
    }
    if settings.media_validation == MediaValidation::Images
        && let Some(format) = media::format_to_check(declared, sniffed)?
    {
        let check = move || Ok(format.check(staged.contents()?, settings.media_max_pixels).map(|()| staged)?);
        staged = blobs.writes.run(check).await?;
    }
    let [length, max_count, max_bytes] = [size, settings.max_account_count, settings.max_account_bytes].map(bigint);

    // Asked again under the lock. Asking now keeps an account that is full from filling the store.
    let sql = "SELECT refusal, CASE WHEN refusal IS NULL THEN lease_blob($2, $6) END AS lease,
                   (SELECT block FROM records WHERE repo_id = $1 AND path = (
                       SELECT path FROM blob_refs WHERE account_id = $1 AND cid = $2 COLLATE \"C\" LIMIT 1)) AS citing
               FROM blob_refusal($1, $2, $3, $4, $5) refusal";
    let (name, backend) = (cid.to_string(), settings.storage.as_str());
    let early = blobs.db.query_one(sql, &[&account_id, &name, &length, &max_count, &max_bytes, &backend]).await?;
    refuse(blobs, account_id, early.get("refusal")).await?;
    let citations = early.get::<_, Option<&[u8]>>("citing").and_then(|record| codec::blob::find(record).ok());
    let cited = citations.into_iter().flatten().find(|blob| blob.cid == cid).map(|blob| blob.mime_type);
    let mime_type = media::stored_type(cited, declared, sniffed);
    let lease = match early.get("lease") {
        Some(token) => store.put_under(lease::Lease { cid: name, token }, staged).await?,
        // A tombstone has to be waited out.
        None => store.put_leased(staged).await?,
    };

    let sql = "SELECT refusal, stored_type, awaited FROM own_blob($1, $2, $3::text::uuid, $4, $5, $6, $7)";
    let owned = blobs
        .db
        .query_one(sql, &[&account_id, &lease.cid, &lease.token, &mime_type, &length, &max_count, &max_bytes])
        .await?;
    refuse(blobs, account_id, owned.get("refusal")).await?;
    Ok(Uploaded { cid, size, mime_type: owned.get("stored_type"), awaited: owned.get("awaited") })
}

fn bigint(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

#[derive(FromSql)]
#[postgres(name = "upload_refusal", rename_all = "snake_case")]
enum UploadRefusal {
    NoAccount,
    AccountTakenDown,
    BlobTakenDown,
    Quota,
    NoLease,
}

async fn refuse(blobs: &Blobs, account_id: AccountId, refusal: Option<UploadRefusal>) -> Result<()> {
    Err(match refusal {
        None => return Ok(()),
        Some(UploadRefusal::NoAccount) => Kind::AccountNotFound.because("Account not found"),
        Some(UploadRefusal::AccountTakenDown) => Kind::AccountTakedown.because("Account has been taken down"),
        Some(UploadRefusal::BlobTakenDown) => Error::invalid("Blob has been taken down, and cannot be uploaded again"),
        Some(UploadRefusal::Quota) => {
            let quotas = Quotas::of(blobs.config, &blobs.db.conn().await?, account_id).await?;
            Kind::BlobQuotaExceeded.because(format!(
            "An account may hold {} blobs and {} bytes of them; delete records with media, or ask the operator for more",
            quotas.get(Quota::BlobCount), quotas.get(Quota::BlobBytes)
        ))
        }
        Some(UploadRefusal::NoLease) => lease::lost(),
    })
}
