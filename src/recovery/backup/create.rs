//! Taking a backup.

use std::{
    fs,
    io::{BufWriter, ErrorKind, Write},
    path::Path,
    pin::pin,
};

use anyhow::{Result, anyhow};
use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;
use tokio_postgres::error::SqlState;

use super::{
    Manifest, PARALLEL, ShowProgress, at,
    folder::{BLOB_LIST, DIRECTORY, DUMP, Folder, flush, new_file, write_new},
    manifest::FORMAT,
    programs::{Program, Programs},
    versions::Versions,
};
use crate::{
    base::{config::Config, db::Conn, error::Error},
    recovery::sealed::Census,
    resolve,
    service::overview,
    store::{
        Stores,
        blob::{
            Blobs, cleanup,
            objects::{self, Object},
        },
        firehose,
    },
};

/// More than this is an outage of the store, not damage to a few blobs.
const LOST_MAX: usize = 1000;
const STATEMENT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);

/// What to do about a blob that its store cannot give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    Fail,
    Skip,
}

pub async fn create(
    stores: &'static Stores,
    path: &Path,
    unreadable: Unreadable,
    progress: ShowProgress<'_>,
) -> Result<Manifest> {
    // The hold comes before the snapshot and outlasts the copy, so every listed blob stays where it is.
    let holder = stores.db.conn().await?;
    cleanup::hold(&holder).await.map_err(|error| match error.sql_state() {
        Some(&SqlState::LOCK_NOT_AVAILABLE) => anyhow!("another backup is running"),
        _ => error.into(),
    })?;
    holder.batch("SET idle_session_timeout = 0").await?;
    let programs = Programs::of(stores.config, &holder).await?;
    let dumper = programs.dumper()?;
    let folder = Folder::create(path)?;
    progress(format_args!("dumping the database"));
    let mut manifest = dump(stores, &programs, &dumper, &folder).await?;
    manifest.postgres = Some(Versions::of_dump(&folder.path(DUMP))?);
    // After the snapshot, so that it has every DID that the dump has.
    write_new(&folder.path(DIRECTORY), &own_directory(stores.config)?)?;

    let copies = folder.blobs(&[])?.map_ok(|object| copy(stores.blobs, &folder, object)).try_buffer_unordered(PARALLEL);
    let mut copies = pin!(copies);
    while let Some((Object { cid, size, .. }, outcome)) = copies.try_next().await? {
        match outcome {
            Ok(()) => (manifest.blobs, manifest.blob_bytes) = (manifest.blobs + 1, manifest.blob_bytes + size),
            Err(error) if unreadable == Unreadable::Skip && manifest.lost_blobs.len() < LOST_MAX => {
                tracing::warn!(%cid, %error, "a blob is left out of the backup");
                manifest.lost_blobs.push(cid);
            }
            Err(error) => {
                let advice = format!("--skip-unreadable-blobs leaves out up to {LOST_MAX}");
                return Err(anyhow!(error).context(format!("cannot read blob {cid} ({advice})")));
            }
        }
        progress(format_args!("copied {} blobs, {} MiB", manifest.blobs, manifest.blob_bytes >> 20));
    }
    // Had the hold been lost, a blob might be unreadable only because it was moved.
    holder.batch("SELECT").await?;
    folder.finish(&manifest)?;
    // The backup is whole even if the database takes no writes.
    if let Err(error) = overview::backups::note(&holder, manifest.created_at).await {
        tracing::warn!(%error, "the console will not know of this backup");
    }
    Ok(manifest)
}

/// Everything that is read from the snapshot. It ends before the blobs are copied, as it holds back vacuuming.
async fn dump(stores: &Stores, programs: &Programs, dumper: &Program, folder: &Folder) -> Result<Manifest> {
    let tx = stores.db.snapshot(STATEMENT_TIMEOUT).await?;
    tx.batch("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
    let snapshot: String = tx.query_one("SELECT pg_export_snapshot()", &[]).await?.get(0);
    let manifest = describe(stores, &tx).await?;

    let path = folder.path(BLOB_LIST);
    let mut list = BufWriter::new(new_file(&path)?);
    objects::each(&tx, |object| {
        list.write_all(Folder::list_line(object).as_bytes()).map_err(at(&path)).map_err(Error::internal)
    })
    .await?;
    list.flush().map_err(at(&path))?;

    programs.dump(dumper, &manifest.schema, &snapshot, new_file(&folder.path(DUMP))?).await?;
    tx.commit().await?;
    flush(&path).and(flush(&folder.path(DUMP))).map(|()| manifest)
}

async fn describe(stores: &Stores, conn: &Conn) -> Result<Manifest> {
    let sql = "SELECT now() AS created_at, current_schema()::text AS schema,
                      (SELECT max(version) FROM schema_migrations) AS schema_version,
                      (SELECT count(*) FROM accounts WHERE NOT pending) AS accounts";
    let row = conn.query_one(sql, &[]).await?;
    let census = Census::take(stores.vault, conn).await?;
    for (column, count) in &census.unreadable {
        tracing::warn!(
            column,
            count,
            "none of the configured keys opens some secrets, so a restore cannot check for theirs"
        );
    }
    Ok(Manifest {
        format: FORMAT,
        release: env!("CARGO_PKG_VERSION").to_owned(),
        created_at: row.get("created_at"),
        public_url: stores.config.server.public_url.as_str().to_owned(),
        schema: row.get("schema"),
        schema_version: row.get("schema_version"),
        postgres: None,
        accounts: row.get("accounts"),
        seq: firehose::position(conn).await?.stored,
        blobs: 0,
        blob_bytes: 0,
        lost_blobs: Vec::new(),
        keys: census.sealed.into_keys().collect(),
        rotation_key: stores.config.identity.rotation_key.as_ref().map(|key| key.public().to_string()),
    })
}

fn own_directory(config: &Config) -> Result<Vec<u8>> {
    let Some(path) = resolve::own_directory_file(config) else { return Ok(Vec::new()) };
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(at(&path)),
    }
}

/// The inner error is the store's.
async fn copy(blobs: &'static Blobs, folder: &Folder, object: Object) -> Result<(Object, Result<(), Error>)> {
    let path = folder.blob_path(&object.cid);
    let mut file = tokio::fs::File::from_std(new_file(&path)?);
    let outcome = object
        .read(blobs, async |chunk| file.write_all(&chunk).await.map_err(at(&path)).map_err(Error::internal))
        .await?;
    file.flush().await.map_err(at(&path))?;
    if outcome.is_ok() { file.sync_all().await } else { tokio::fs::remove_file(&path).await }.map_err(at(&path))?;
    Ok((object, outcome))
}
