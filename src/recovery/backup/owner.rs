//! Who may write to an archive: one database, and of its nodes and commands one at a time.

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio_postgres::error::SqlState;

use super::{Archive, place::DRAFT};
use crate::{
    base::db::Conn,
    store::{Stores, blob::cleanup},
};

const MARK: &str = "owner.json";
/// After this, the mark passes to another copy of the same host, as after a failover or a restore.
const MARK_LIFE: SignedDuration = SignedDuration::from_hours(1);
const RENEW_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// Keeps other backups and prunings from starting, and every blob where it is.
pub struct Hold(pub(super) Conn);

impl Hold {
    /// `None` if another process has it.
    pub async fn take(stores: &Stores) -> Result<Option<Self>> {
        let conn = stores.db.conn().await?;
        match cleanup::hold(&conn).await {
            Err(error) if error.sql_state() == Some(&SqlState::LOCK_NOT_AVAILABLE) => return Ok(None),
            held => held?,
        }
        conn.batch("SET idle_session_timeout = 0").await?;
        Ok(Some(Self(conn)))
    }

    /// Fails if the hold has been lost.
    pub(super) async fn confirm(&self) -> Result<()> {
        Ok(self.0.batch("SELECT").await?)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// Only an archive that has a mark. A copy of the host, as in a drill, succeeds only to its scheduled one.
    Existing,
    /// Also an empty place, and a backup of this host from release 0.1.0.
    Any,
    /// Also one that another copy of this host has used within the hour.
    Adopt,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mark {
    host: String,
    public_url: String,
    /// Differs in a restored, recovered or promoted copy of the database.
    lineage: String,
    renewed_at: Timestamp,
}

impl Archive {
    /// Refuses an archive that is not this database's. False if it has no mark, and `claim` needs one.
    pub(super) async fn claim(&self, stores: &Stores, claim: Claim) -> Result<bool> {
        let row = stores.db.query_one("SELECT id::text, lineage, now() FROM host, firehose", &[]).await?;
        let public_url = stores.config.server.public_url.as_str().to_owned();
        let ours = Mark { host: row.get("id"), public_url, lineage: row.get("lineage"), renewed_at: row.get("now") };
        let destination = &self.place.destination;
        if let Some(json) = self.place.read(MARK).await? {
            let theirs: Mark = serde_json::from_slice(&json)
                .with_context(|| format!("{} is damaged; delete it if it was this host's", self.place.show(MARK)))?;
            let age = theirs.renewed_at.duration_until(ours.renewed_at);
            let may_succeed =
                claim != Claim::Existing || stores.config.backups.destination.as_ref() == Some(destination);
            if theirs.host != ours.host {
                bail!("{destination} holds the backups of another host, {:?}; choose another place", theirs.public_url);
            } else if theirs.lineage == ours.lineage && age < RENEW_AFTER {
                return Ok(true);
            } else if theirs.lineage != ours.lineage && (age < MARK_LIFE || !may_succeed) && claim != Claim::Adopt {
                bail!(
                    "another copy of this database writes to {destination}; \
                     if that one is gone for good, `atoll backup create --adopt` takes over now"
                );
            }
        } else if claim == Claim::Existing {
            return Ok(false);
        } else {
            self.require_unused(&ours.public_url).await?;
            self.place.make_private()?;
        }
        self.place.write(MARK, serde_json::to_vec_pretty(&ours)?).await.map(|()| true)
    }

    async fn require_unused(&self, public_url: &str) -> Result<()> {
        let destination = &self.place.destination;
        let is_harmless = |name: &String| name == "lost+found" || *name == format!("{MARK}{DRAFT}");
        if self.place.children("").await?.iter().all(is_harmless) {
            return Ok(());
        }
        let Some(newest) = self.folders().await?.0.pop() else {
            bail!("{destination} is not empty, and holds no backup; backups need a place of their own")
        };
        match self.open(newest).await?.manifest.public_url {
            theirs if theirs == public_url => Ok(()),
            theirs => bail!("{destination} holds the backups of another host, {theirs:?}; choose another place"),
        }
    }
}
