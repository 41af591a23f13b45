//! Restoring a backup.

use std::{fs, pin::pin, time::Duration};

use anyhow::{Context, Result};
use bytes::BytesMut;
use codec::Cid;
use futures_util::{TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::{
    Backup, PARALLEL, ShowProgress, at,
    folder::{DIRECTORY, DUMP, READ_BYTES, flush, write_new},
    programs::{Program, Programs},
    target,
};
use crate::{
    base::{
        audit::{self, Actor},
        config::Config,
        db::{migrations, production},
    },
    recovery::verify::{self, Depth, Report},
    resolve,
    service::{identity::Identities, relay::owed},
    store::{
        blob::{self, Blobs, objects},
        firehose,
    },
};

/// For a statement that passes over a whole table.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

#[derive(Serialize)]
pub struct Restored {
    pub accounts: i64,
    pub blobs: u64,
    /// The number that the sequence jumped to.
    pub seq: i64,
    /// The nodes announce the rest, at a pace that relays allow.
    pub announced: u64,
    pub repositories: Report,
}

/// The caller has checked the keys. Changes nothing until the target and every file have been checked.
pub async fn restore(identities: &'static Identities, backup: &Backup, progress: ShowProgress<'_>) -> Result<Restored> {
    let manifest = &backup.manifest;
    production::refuse_development(identities.db, identities.config).await?;
    let was_production = production::is_marked(identities.db).await?;
    let programs = Programs::of(identities.config, &identities.db.conn().await?).await?;
    let loader = programs.loader(backup.versions()?)?;
    // Before, so that a refusal is quick, and after, as reading a large backup takes hours.
    target::check(&identities.db.conn().await?, &manifest.schema).await?;
    backup.verify(progress).await?;
    target::check(&identities.db.conn().await?, &manifest.schema).await?;

    target::claim(identities.db).await?;
    let (seq, repositories) = load(identities, backup, (&programs, &loader), was_production, progress)
        .await
        .context("the restore is unfinished; repeat it")?;
    let mut announced = 0;
    while owed::announce_next(identities).await.context("the data is restored, and the nodes will announce it")? {
        announced += 1;
    }
    Ok(Restored { accounts: manifest.accounts, blobs: manifest.blobs, seq, announced, repositories })
}

async fn load(
    identities: &'static Identities,
    backup: &Backup,
    (programs, loader): (&Programs, &Program),
    was_production: bool,
    progress: ShowProgress<'_>,
) -> Result<(i64, Report)> {
    let Backup { folder, manifest, .. } = backup;
    progress(format_args!("loading the database"));
    programs.restore(loader, &manifest.schema, &folder.path(DUMP)).await?;
    migrations::migrate(identities.db).await?;
    // The dump brought its own database's mark. A copy under --data-dir sheds it, and the target keeps its own.
    if was_production || identities.config.is_dev() {
        production::set(identities.db, was_production).await?;
    }
    let tx = identities.db.begin_within(STATEMENT_TIMEOUT, STATEMENT_TIMEOUT).await?;
    objects::adopt_all(identities.blobs.config, &tx, &manifest.lost_blobs).await?;
    tx.batch("ANALYZE").await?;
    tx.commit().await?;
    restore_own_directory(identities.config, backup)?;

    blob::probe(identities.blobs).await?;
    let puts = folder.blobs(&manifest.lost_blobs)?.map_ok(|object| put(identities.blobs, backup, object.cid));
    let mut puts = pin!(puts.try_buffer_unordered(PARALLEL));
    let mut stored = 0;
    while puts.try_next().await?.is_some() {
        stored += 1;
        progress(format_args!("stored {stored} of {} blobs", manifest.blobs));
    }

    // Each blob was hashed on its way into the store.
    let depth = Depth { blob_bytes: false, identity: false };
    let progress =
        |so_far: &Report| progress(format_args!("checked {} of {} repositories", so_far.verified, manifest.accounts));
    let report = verify::all(identities, depth, progress).await?;

    let tx = identities.db.begin().await?;
    let details = json!({ "createdAt": manifest.created_at, "seq": manifest.seq, "accounts": manifest.accounts });
    audit::record(&tx, &Actor::Operator, "atoll.backup.restore", None, details).await?;
    target::release(&tx).await?;
    let seq = firehose::position(&tx).await?.newest;
    tx.commit().await?;
    Ok((seq, report))
}

async fn put(blobs: &'static Blobs, backup: &Backup, cid: Cid) -> Result<()> {
    let path = backup.folder.blob_path(&cid);
    let file = tokio::fs::File::open(&path).await.map_err(at(&path))?;
    let chunks = stream::try_unfold(file, |mut file| async move {
        let mut chunk = BytesMut::with_capacity(READ_BYTES);
        Ok((file.read_buf(&mut chunk).await? > 0).then(|| (chunk.freeze(), file)))
    });
    Ok(objects::put(blobs, cid, chunks).await?)
}

/// A directory that outlived the database is newer than the backup's, and stays.
fn restore_own_directory(config: &Config, backup: &Backup) -> Result<()> {
    let Some(path) = resolve::own_directory_file(config) else { return Ok(()) };
    if fs::metadata(&path).is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    let draft = tempfile::tempdir_in(path.with_file_name(""))?;
    write_new(&draft.path().join(DIRECTORY), &fs::read(backup.folder.path(DIRECTORY))?)?;
    fs::rename(draft.path().join(DIRECTORY), &path).map_err(at(&path))?;
    flush(&path.with_file_name(""))
}
