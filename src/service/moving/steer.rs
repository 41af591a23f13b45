//! What the owner can do once the copy has started: watch it, try again, finish or stop.

use protocol::plc::{Data, Operation};
use serde::Deserialize;
use serde_json::json;

use super::{Move, Moves, Stage, old_host::OldHost};
use crate::{
    base::{
        db::AccountId,
        error::{Error, Kind, Result},
    },
    resolve::plc,
    service::identity::publish,
    store::{account::Account, blob, repo},
};

pub struct Progress {
    /// `None` until they have been copied.
    pub records: Option<i64>,
    pub blobs: blob::Counts,
}

impl Progress {
    pub async fn of(moves: &Moves, of: &Move, id: AccountId) -> Result<Self> {
        let conn = moves.db.conn().await?;
        let records = repo::summary(&conn, id).await?.records;
        Ok(Self { records: of.copied_commit.as_ref().map(|_| records), blobs: blob::counts(&conn, id).await? })
    }

    pub fn blobs_missing(&self) -> i64 {
        self.blobs.expected - self.blobs.imported
    }
}

fn require_ready(of: &Move) -> Result<()> {
    if of.stage == Stage::Ready { Ok(()) } else { Err(Error::invalid("The move is not at that step.")) }
}

/// Copies whatever has not arrived.
pub async fn retry(moves: &Moves, of: &Move) -> Result<()> {
    if of.stage != Stage::Failed {
        require_ready(of)?;
    }
    of.advance(moves, Stage::Copying, None).await
}

pub async fn stop(moves: &Moves, of: &Move) -> Result<()> {
    if of.stop(moves).await? { Ok(()) } else { Err(Error::invalid("The move is past the point where it can stop.")) }
}

/// Has the old host mail its code.
pub async fn request_code(moves: &Moves, of: &Move) -> Result<()> {
    require_ready(of)?;
    let (host, _) = OldHost::resume(moves, of).await?;
    host.post("com.atproto.identity.requestPlcOperationSignature", None).await.map(drop)
}

/// What the owner decides at the last step.
pub struct Consent<'a> {
    pub code: &'a str,
    /// Whether the move's `other_keys` stay in the DID, above this server's.
    pub keep_other_keys: bool,
    /// How many blobs may stay behind.
    pub blobs_waived: i64,
}

#[derive(Deserialize)]
struct Signed {
    operation: Operation,
}

/// Has the old host sign the operation that moves the DID. The worker sends it once everything has arrived.
pub async fn finish(moves: &Moves, of: &Move, account: &Account, consent: Consent<'_>) -> Result<()> {
    require_ready(of)?;
    let wanted = wanted_data(moves, of, account, consent.keep_other_keys).await?;
    let mut input = json!(wanted);
    input["token"] = consent.code.trim().into();
    let (host, _) = OldHost::resume(moves, of).await?;
    let Signed { operation } = host.parse(&host.post("com.atproto.identity.signPlcOperation", Some(input)).await?)?;
    if operation.data.as_ref() != Some(&wanted) {
        let said = format!("{} signed something else than it was asked to, so nothing has changed.", host.name());
        return Err(Kind::Forbidden.because(said));
    }
    of.note_operation(moves.db, &json!(operation).to_string(), consent.blobs_waived).await?;
    of.advance(moves, Stage::Checking, None).await
}

/// What hosting here needs, and whatever else the DID says, such as a labeler's service and key.
async fn wanted_data(moves: &Moves, of: &Move, account: &Account, keep_other_keys: bool) -> Result<Data> {
    let (_, mut data) = plc::head(moves.resolver, &of.did).await?;
    let hosted = publish::recommended_credentials(moves, account).await?;
    data.rotation_keys
        .retain(|key| keep_other_keys && of.other_keys.contains(key) && !hosted.rotation_keys.contains(key));
    data.rotation_keys.extend(hosted.rotation_keys);
    data.also_known_as.retain(|name| !name.starts_with("at://"));
    data.also_known_as.splice(..0, hosted.also_known_as);
    data.verification_methods.extend(hosted.verification_methods);
    data.services.extend(hosted.services);
    Ok(data)
}
