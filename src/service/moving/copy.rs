//! One pass over an account at its old host: the records and preferences, and then the blobs that have not arrived.

use std::time::{Duration, Instant};

use codec::Cid;
use futures_util::{StreamExt, TryStreamExt, stream};
use protocol::media;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Move, Moves,
    old_host::{Holdings, OldHost},
    will_pass,
};
use crate::{
    base::{
        db::AccountId,
        error::{Error, Kind, Result},
    },
    resolve::plc,
    store::{
        account::preferences,
        blob,
        repo::{self, import::import},
    },
};

const BLOBS_AT_ONCE: usize = 4;
/// After each page, the place is saved.
const BLOBS_PER_PAGE: i64 = 32;
/// After this long, other moves get a turn.
const TURN: Duration = Duration::from_secs(60);
/// After this many turns without progress, a blob at which the old host fails counts as one that it has lost.
const PATIENCE: i32 = 3;

pub(super) struct Copier<'a> {
    moves: &'static Moves,
    of: &'a Move,
    id: AccountId,
    pub host: OldHost<'a>,
    holdings: Holdings,
}

#[derive(Deserialize)]
struct Preferences {
    preferences: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recommended {
    #[serde(default)]
    rotation_keys: Vec<String>,
}

impl<'a> Copier<'a> {
    pub async fn connect(moves: &'static Moves, of: &'a Move, id: AccountId) -> Result<Self> {
        let (host, holdings) = OldHost::resume(moves, of).await?;
        Ok(Self { moves, of, id, host, holdings })
    }

    /// Goes on with the pass, and says whether it is complete.
    pub async fn pass(&self) -> Result<bool> {
        if self.of.blob_cursor.is_empty() {
            self.records().await?;
            self.preferences().await?;
        }
        self.blobs().await
    }

    /// The import checks that every record of the tree is there, and that all of it and its blobs fit.
    pub async fn records(&self) -> Result<()> {
        let Self { moves, of, id, host, holdings } = self;
        if of.copied_commit.as_ref() == Some(&holdings.repo_commit) {
            return Ok(());
        }
        let max_bytes = moves.config.repos.import_max_bytes;
        let (_, archive) = host.download("com.atproto.sync.getRepo", &[("did", of.did.as_str())], max_bytes).await?;
        import(moves.repos, *id, None, archive).await?;
        let arrived = repo::summary(&moves.db.conn().await?, *id).await?.records.unsigned_abs();
        let counted = holdings.indexed_records;
        // The owner may have deleted some since they were counted.
        if arrived < counted && host.holdings().await?.repo_commit == holdings.repo_commit {
            return Err(Error::invalid(format!("{} counts {counted} records, but sent {arrived}.", host.name())));
        }
        of.note_commit(moves.db, &holdings.repo_commit).await
    }

    async fn preferences(&self) -> Result<()> {
        let Preferences { preferences } = match self.host.get("app.bsky.actor.getPreferences", &[]).await {
            // A host without an AppView keeps none.
            Err(error) if matches!(error.kind(), Kind::NotFound | Kind::InvalidRequest) => return Ok(()),
            reply => reply?,
        };
        let entries: Vec<&RawValue> = preferences.iter().map(Box::as_ref).collect();
        preferences::put(self.moves.db, self.id, &entries, true).await
    }

    /// Says whether it has asked for them all.
    pub async fn blobs(&self) -> Result<bool> {
        let (started, mut cursor) = (Instant::now(), self.of.blob_cursor.clone());
        let mut is_patient = self.of.failures < PATIENCE;
        while started.elapsed() < TURN {
            let page = blob::list_missing(self.moves.db, self.id, &cursor, BLOBS_PER_PAGE).await?;
            let Some(last) = page.last() else { return Ok(true) };
            let missing = stream::iter(&page).map(Ok);
            missing.try_for_each_concurrent(BLOBS_AT_ONCE, |missing| self.blob(missing.cid, is_patient)).await?;
            (cursor, is_patient) = (last.cid.to_string(), true);
            self.of.note_cursor(self.moves.db, &cursor).await?;
        }
        Ok(false)
    }

    /// A blob that the old host has lost, or that is refused here, stays missing. The owner is told how many are.
    async fn blob(&self, cid: Cid, is_patient: bool) -> Result<()> {
        let (name, max_bytes) = (cid.to_string(), self.moves.config.blobs.max_bytes);
        let fetch = async {
            let asked = [("did", self.of.did.as_str()), ("cid", name.as_str())];
            let (kind, chunks) = self.host.download("com.atproto.sync.getBlob", &asked, max_bytes).await?;
            let declared = media::declared_type(kind.as_deref()).unwrap_or_else(|_| "application/octet-stream".into());
            let wrong = Error::invalid("The content does not match its CID");
            blob::upload(self.moves.blobs, self.id, &declared, chunks, Some(wrong)).await
        };
        let Err(error) = fetch.await else { return Ok(()) };
        let is_lost = match error.kind() {
            Kind::UpstreamFailure => !is_patient,
            Kind::BlobQuotaExceeded | Kind::AccountTakedown | Kind::AccountNotFound => false,
            _ => !will_pass(&error),
        };
        if !is_lost {
            return Err(error);
        }
        tracing::info!(did = %self.of.did, cid = name, %error, "a move could not copy a blob");
        Ok(())
    }

    /// The DID's rotation keys that the old host does not call its own. They may be the owner's.
    pub async fn other_keys(&self) -> Result<Vec<String>> {
        let hosts: Recommended = self.host.get("com.atproto.identity.getRecommendedDidCredentials", &[]).await?;
        let mut keys = plc::head(self.moves.resolver, &self.of.did).await?.1.rotation_keys;
        keys.retain(|key| !hosts.rotation_keys.contains(key));
        Ok(keys)
    }
}
