//! The places that this host has backed up to.

use std::collections::BTreeSet;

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
    store::Stores,
};

pub(super) struct Known {
    pub destination: Destination,
    /// Those of all its backups.
    pub recipients: Vec<Recipient>,
    /// How far the firehose and the audit log have been searched for erasures.
    pub erased_seq: i64,
    pub erased_at: Timestamp,
}

pub(super) async fn all(db: &Db) -> Result<Vec<Known>> {
    let sql = "SELECT destination, recipients, erased_seq, erased_at FROM backup_places";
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

/// The moment of its newest backup of the parts that the settings ask for.
pub async fn taken_at(db: &Db, destination: &Destination) -> Result<Option<Timestamp>> {
    let sql = "SELECT taken_at FROM backup_places WHERE destination = $1";
    Ok(db.query_opt(sql, &[&destination.to_string()]).await?.and_then(|row| row.get("taken_at")))
}

/// `all` is what the place holds, with `new`. If it is not known yet, erasures are recorded from its oldest backup on.
pub(super) async fn note_backup(
    stores: &Stores,
    destination: &Destination,
    new: &Manifest,
    all: &[Manifest],
) -> Result<()> {
    let (settings, oldest) = (&stores.config.backups, all.first().unwrap_or(new));
    // Whichever backup is restored, its key must open the erasures. Keys of two kinds cannot share a file.
    let mut recipients =
        Vec::from_iter(BTreeSet::from_iter(all.iter().chain([new]).flat_map(|it| it.recipients.clone())));
    let keys: Vec<_> = recipients.iter().filter_map(|key| Recipient::parse(key).ok()).collect();
    if Recipient::encryptor(&keys).is_err() {
        recipients.clone_from(&new.recipients);
    }
    // A part that was asked for once does not stand in for the regular backup.
    let taken_at = (new.parts == settings.parts).then_some(new.created_at);
    let sql = "INSERT INTO backup_places AS old (destination, taken_at, recipients, erased_seq, erased_at)
               VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (destination) DO UPDATE SET taken_at = coalesce($2, old.taken_at), recipients = $3";
    stores
        .db
        .execute(sql, &[&destination.to_string(), &taken_at, &recipients, &oldest.seq, &oldest.created_at])
        .await?;
    if let Some(taken_at) = taken_at.filter(|_| settings.destination.as_ref().is_none_or(|it| it == destination)) {
        overview::backups::note(&stores.db.conn().await?, taken_at).await?;
    }
    Ok(())
}

pub(super) async fn note_erasures(db: &Db, destination: &Destination, seq: i64, at: Timestamp) -> Result<()> {
    let sql = "UPDATE backup_places SET erased_seq = $2, erased_at = $3 WHERE destination = $1";
    Ok(db.execute(sql, &[&destination.to_string(), &seq, &at]).await.map(drop)?)
}
