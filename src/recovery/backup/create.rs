//! Taking a backup.

use std::{
    cell::Cell,
    collections::HashSet,
    fs::{self, File},
    io::{BufWriter, ErrorKind, Seek, Write},
    pin::pin,
};

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use codec::Cid;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use protocol::crypto::sha256;

use super::{
    Archive, Claim, Hold, Manifest, PARALLEL, ShowProgress, Unreadable, Versions,
    archive::{BACKUPS, BLOB_LIST, DIRECTORY, DUMP, MANIFEST, SUMS, UNFINISHED, sum_line},
    at, cipher, erasures, list,
    manifest::FORMAT,
    place::chunks_of,
    programs::Programs,
    prune, purge, register,
};
use crate::{
    base::{
        config::{
            Config,
            backups::{Parts, Recipient, S3_NEEDS_RECIPIENTS},
        },
        db::Conn,
        error::{Error, Kind},
    },
    recovery::sealed::Census,
    resolve,
    store::{
        Stores,
        blob::{
            Backend,
            objects::{self, Object, hashed},
        },
        firehose,
    },
};

/// More than this is an outage of the store, not damage to a few blobs.
const LOST_MAX: usize = 1000;
const STATEMENT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub struct Plan {
    pub parts: Parts,
    pub unreadable: Unreadable,
    pub claim: Claim,
}

/// The hold comes before the snapshot and outlasts the copy, so every listed blob stays where it is.
pub async fn create(
    stores: &'static Stores,
    hold: &Hold,
    archive: &Archive,
    plan: Plan,
    progress: ShowProgress<'_>,
) -> Result<Manifest> {
    let recipients = &stores.config.backups.recipients;
    let is_local = archive.place.local_path("").is_some();
    if !is_local && recipients.is_empty() {
        bail!("ATOLL_BACKUP_RECIPIENTS {S3_NEEDS_RECIPIENTS}");
    }
    let programs = Programs::of(stores.config, &hold.0).await?;
    let dumper = (plan.parts != Parts::Blobs).then(|| programs.dumper()).transpose()?;
    archive.claim(stores, plan.claim).await?;
    let (earlier, unfinished) = archive.folders().await?;
    for folder in &unfinished {
        prune::remove_files(archive, folder).await?;
    }

    // The snapshot ends before the blobs are copied, as it holds back vacuuming.
    let tx = stores.db.snapshot(STATEMENT_TIMEOUT).await?;
    tx.batch("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
    let mut manifest = describe(stores, &tx, plan.parts).await?;
    let is_at_top = is_local && earlier.is_empty();
    if is_at_top && recipients.is_empty() && plan.parts == Parts::All {
        manifest.format = 1;
    }
    let folder = if is_at_top { String::new() } else { format!("{BACKUPS}{}/", manifest.id()) };
    archive.place.write(&format!("{folder}{UNFINISHED}"), Vec::new()).await?;
    let mut draft = Draft { stores, archive, folder, sums: String::new() };
    let mut listed = list_blobs(archive, &tx, plan.parts).await?;
    if let Some(dumper) = dumper {
        progress(format_args!("dumping the database"));
        let sql = "SELECT pg_export_snapshot() AS snapshot, pg_database_size(current_database()) AS size";
        let row = tx.query_one(sql, &[]).await?;
        let dump = programs.dump(&dumper, &manifest.schema, row.get("snapshot"), plan.parts)?;
        draft.put(DUMP, recipients, row.get::<_, i64>("size") as u64, dump).await?;
        manifest.postgres = Some(Versions { server: programs.server, pg_dump: dumper.version });
    }
    tx.commit().await?;
    // After the snapshot, so that it has every DID that the dump has.
    draft.put(DIRECTORY, recipients, 0, stream::iter([own_directory(stores.config).map(Bytes::from)])).await?;
    listed.rewind()?;
    draft.put(BLOB_LIST, &[], 0, chunks_of(tokio::fs::File::from_std(listed.try_clone()?)).err_into()).await?;

    draft.copy_blobs(listed, &mut manifest, plan.unreadable, progress).await?;
    purge::review(stores, archive, &manifest).await?;
    // Had the hold been lost, a blob might be unreadable only because it was moved.
    hold.confirm().await?;
    draft.finish(&manifest).await?;

    // The backup is whole even if the database takes no writes.
    if let Err(error) = register(stores, archive, &manifest).await {
        tracing::warn!(error = format!("{error:#}"), "the host may not record later erasures beside this backup");
    }
    Ok(manifest)
}

async fn register(stores: &Stores, archive: &Archive, manifest: &Manifest) -> Result<()> {
    let all = Vec::from_iter(archive.all().await?.into_iter().flatten().map(|backup| backup.manifest));
    register::note_backup(stores, &archive.place.destination, manifest, &all).await?;
    erasures::record(stores, archive).await.map(drop)
}

async fn describe(stores: &Stores, conn: &Conn, parts: Parts) -> Result<Manifest> {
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
    let mut recipients = Vec::from_iter(stores.config.backups.recipients.iter().map(|key| key.text.clone()));
    recipients.sort_unstable();
    recipients.dedup();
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
        copied_blobs: None,
        parts,
        recipients,
        lost_blobs: Vec::new(),
        keys: census.sealed.into_keys().collect(),
        rotation_key: stores.config.identity.rotation_key.as_ref().map(|key| key.public().to_string()),
    })
}

async fn list_blobs(archive: &Archive, conn: &Conn, parts: Parts) -> Result<File> {
    let mut file = BufWriter::new(archive.scratch_file()?);
    if parts != Parts::Database {
        objects::each(conn, |object| match (parts, object.backend) {
            (Parts::Blobs, Backend::Postgres) => Ok(()),
            _ => file.write_all(list::line(object).as_bytes()).map_err(Error::from),
        })
        .await?;
    }
    Ok(file.into_inner()?)
}

fn own_directory(config: &Config) -> Result<Vec<u8>> {
    let Some(path) = resolve::own_directory_file(config) else { return Ok(Vec::new()) };
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(at(&path)),
    }
}

/// A backup that is being written.
struct Draft<'a> {
    stores: &'static Stores,
    archive: &'a Archive,
    folder: String,
    sums: String,
}

impl Draft<'_> {
    async fn put(
        &mut self,
        name: &str,
        recipients: &[Recipient],
        size_guess: u64,
        chunks: impl Stream<Item = Result<Bytes>>,
    ) -> Result<()> {
        let name = format!("{name}{}", cipher::ending(recipients));
        let chunks = hashed(cipher::encrypt(recipients, chunks)?, |digest| {
            self.sums += &sum_line(&name, digest);
            Ok(())
        });
        self.archive.place.put(&format!("{}{name}", self.folder), size_guess, chunks).await
    }

    /// Passes over those that an earlier backup has copied, finished or not.
    async fn copy_blobs(
        &self,
        listed: File,
        manifest: &mut Manifest,
        unreadable: Unreadable,
        progress: ShowProgress<'_>,
    ) -> Result<()> {
        let (mut held, mut bytes, mut copied, mut lost) = (0, 0, 0, Vec::<Cid>::new());
        for shard in list::by_shard(listed)? {
            let (shard, objects) = shard?;
            let folder = manifest.blob_folder() + &shard;
            let names = self.archive.place.children(&folder).await?;
            let present: HashSet<_> = names.into_iter().map(|name| format!("{folder}{name}")).collect();
            let named = objects.into_iter().map(|object| (manifest.blob_name(&object.cid), object));
            let copies = stream::iter(named).map(async |(name, object)| match present.contains(&name) {
                true => Ok((object, Ok(0))),
                false => self.copy(&name, object).await.map(|outcome| (object, outcome.map(|()| 1))),
            });
            let mut copies = pin!(copies.buffer_unordered(PARALLEL));
            while let Some((Object { cid, size, .. }, outcome)) = copies.try_next().await? {
                match outcome {
                    Ok(new) => (held, bytes, copied) = (held + 1, bytes + size, copied + new),
                    // An outage passes, and a backup that left such blobs out would seem whole.
                    Err(error) if error.kind() != Kind::Internal => {
                        return Err(anyhow!(error).context(format!("cannot read blob {cid}")));
                    }
                    Err(error) if unreadable == Unreadable::Skip && lost.len() < LOST_MAX => {
                        tracing::warn!(%cid, %error, "a blob is left out of the backup");
                        lost.push(cid);
                    }
                    Err(error) => {
                        let advice = format!("--skip-unreadable-blobs leaves out up to {LOST_MAX}");
                        return Err(anyhow!(error).context(format!("cannot read blob {cid} ({advice})")));
                    }
                }
                progress(format_args!("{held} blobs of {} MiB, {copied} of them new", bytes >> 20));
            }
            self.archive.place.settle(&folder).await?;
        }
        (manifest.blobs, manifest.blob_bytes) = (held, bytes);
        (manifest.copied_blobs, manifest.lost_blobs) = (Some(copied), lost);
        Ok(())
    }

    /// The inner error is the blob store's.
    async fn copy(&self, name: &str, object: Object) -> Result<Result<(), Error>> {
        let unreadable = Cell::new(None);
        let chunks = object.read(self.stores.blobs).inspect_err(|error| unreadable.set(Some(error.clone())));
        let chunks = cipher::encrypt(&self.stores.config.backups.recipients, chunks.err_into())?;
        let outcome = self.archive.place.put(name, object.size, chunks).await;
        unreadable.take().map_or(outcome.map(Ok), |error| Ok(Err(error)))
    }

    async fn finish(self, manifest: &Manifest) -> Result<()> {
        let json = (serde_json::to_string_pretty(manifest)? + "\n").into_bytes();
        let sums = sum_line(MANIFEST, sha256(&json)) + &self.sums;
        self.archive.place.write(&format!("{}{MANIFEST}", self.folder), json).await?;
        self.archive.place.write(&format!("{}{SUMS}", self.folder), sums.into_bytes()).await?;
        self.archive.place.remove(&format!("{}{UNFINISHED}", self.folder)).await
    }
}
