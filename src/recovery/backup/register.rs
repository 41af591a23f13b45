//! The places that this host has backed up to.

use anyhow::{Error, Result};
use jiff::Timestamp;

use super::Manifest;
use crate::{
    base::{
        config::{
            Setting,
            backups::{Destination, Recipient},
        },
        db::Db,
    },
    service::overview,
};

pub(super) struct Known {
    pub destination: Destination,
    /// Those of its newest backup.
    pub recipients: Vec<Recipient>,
    /// How far the firehose and the audit log have been searched for erasures.
    pub erased_seq: i64,
    pub erased_at: Timestamp,
}

/// The one with the newest backup first.
pub(super) async fn all(db: &Db) -> Result<Vec<Known>> {
    let sql = "SELECT destination, recipients, erased_seq, erased_at FROM backup_places ORDER BY taken_at DESC";
    let rows = db.query(sql, &[]).await?;
    let known = rows.iter().map(|row| {
        let recipients = row.get::<_, Vec<&str>>("recipients").into_iter().map(Recipient::parse);
        Ok(Known {
            destination: Destination::parse(row.get("destination"))?,
            recipients: recipients.collect::<Result<_, _>>()?,
            erased_seq: row.get("erased_seq"),
            erased_at: row.get("erased_at"),
        })
    });
    known.collect::<Result<_, String>>().map_err(Error::msg)
}

/// The moment that its newest backup holds.
pub async fn taken_at(db: &Db, destination: &Destination) -> Result<Option<Timestamp>> {
    let sql = "SELECT taken_at FROM backup_places WHERE destination = $1";
    Ok(db.query_opt(sql, &[&destination.to_string()]).await?.map(|row| row.get("taken_at")))
}

/// Where the place is new, erasures are recorded from its `oldest` backup on.
pub(super) async fn note_backup(db: &Db, destination: &Destination, new: &Manifest, oldest: &Manifest) -> Result<()> {
    let sql = "INSERT INTO backup_places (destination, taken_at, recipients, erased_seq, erased_at)
               VALUES ($1, $2, $3, $4, $5) ON CONFLICT (destination) DO UPDATE SET taken_at = $2, recipients = $3";
    let name = destination.to_string();
    db.execute(sql, &[&name, &new.created_at, &new.recipients, &oldest.seq, &oldest.created_at]).await?;
    Ok(overview::backups::note(&db.conn().await?, new.created_at).await?)
}

pub(super) async fn note_erasures(db: &Db, destination: &Destination, seq: i64, at: Timestamp) -> Result<()> {
    let sql = "UPDATE backup_places SET erased_seq = $2, erased_at = $3 WHERE destination = $1";
    Ok(db.execute(sql, &[&destination.to_string(), &seq, &at]).await.map(drop)?)
}
