//! Restoring a backup: first the database, with which the nodes can start, and then the blobs.

use std::{fs, io::Write, os::fd::AsRawFd, path::PathBuf, slice, time::Duration};

use anyhow::{Context, Result};
use codec::Cid;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{
    Backup, Secrets, ShowProgress, Unreadable, Versions,
    archive::{DIRECTORY, DUMP},
    at, erasures,
    fetch::Fetch,
    place::{collect, flush},
    programs::Programs,
    replay::{Repeated, replay},
    target, verify,
};
use crate::{
    base::{
        audit::{self, Actor},
        config::backups::Parts,
        db::{key_check, migrations, production},
    },
    recovery::{
        self,
        verify::{Depth, Report},
    },
    resolve,
    service::{identity::Identities, relay::owed},
    store::{
        blob::{self, awaited, objects},
        firehose::{self, lineage},
    },
};

/// For a statement that passes over a whole table.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub accounts: i64,
    pub blobs: u64,
    /// The number that the sequence jumped to.
    pub seq: i64,
    /// The nodes announce the rest, at a pace that relays allow.
    pub announced: u64,
    pub erased_again: Repeated,
    /// The first of the blobs that were given up.
    pub lost_blobs: Vec<Cid>,
    pub repositories: Report,
}

/// The caller has checked the host's keys.
pub struct Restore<'a> {
    pub identities: &'static Identities,
    pub backup: &'a Backup<'a>,
    pub secrets: &'a Secrets,
    pub unreadable: Unreadable,
    pub progress: ShowProgress<'a>,
    /// Starts the write path, once there is a database for it.
    pub start_cores: &'a dyn Fn() -> Result<()>,
    /// Is called when nodes may start.
    pub ready: &'a dyn Fn(),
}

impl Restore<'_> {
    pub async fn run(&self) -> Result<Restored> {
        let Self { identities, backup, secrets, unreadable, progress, .. } = *self;
        let manifest = &backup.manifest;
        production::refuse_development(identities.db, identities.config).await?;
        // It is small, and shows at once whether the key is right.
        let directory = collect(backup.plain(&backup.secret_name(DIRECTORY), secrets).await?).await?;
        let only_blobs_are_left = target::awaits_blobs(&identities.db.conn().await?).await?;
        let erased_again = match backup.versions()? {
            _ if only_blobs_are_left => self.require_usable().await.map(|()| Repeated::default())?,
            Some(versions) => self.restore_database(versions, &directory).await?,
            None => self.join_database().await?,
        };
        (self.ready)();
        let mut announced = 0;
        while owed::announce_next(identities).await.context("the data is restored, and the nodes will announce it")? {
            announced += 1;
        }
        let seq = firehose::position(&identities.db.conn().await?).await?.newest;
        let fetch = Fetch { blobs: identities.blobs, backup, secrets, unreadable, progress };
        let lost_blobs = fetch.all().await.context("the database is back, but not every blob; repeat the command")?;

        // Each blob was hashed on its way into the store.
        let depth = Depth { blob_bytes: false, identity: false };
        let progress = |so_far: &Report| {
            progress(format_args!("checked {} of {} repositories", so_far.verified, manifest.accounts))
        };
        let repositories = recovery::verify::all(identities, depth, progress).await?;
        let (accounts, blobs) = (manifest.accounts, manifest.blobs);
        Ok(Restored { accounts, blobs, seq, announced, erased_again, lost_blobs, repositories })
    }

    async fn require_usable(&self) -> Result<()> {
        migrations::check(self.identities.db).await?;
        key_check::verify(self.identities.db, self.identities.vault).await
    }

    /// For a backup of the blobs alone, when other means have recovered the database to a moment that is not known.
    async fn join_database(&self) -> Result<Repeated> {
        self.require_usable().await.context("this backup holds only blobs, so recover the database first")?;
        (self.start_cores)()?;
        let repeated = replay(self.identities.stores, self.backup.archive, self.secrets, Timestamp::UNIX_EPOCH).await?;
        let tx = self.identities.db.begin_within(STATEMENT_TIMEOUT, STATEMENT_TIMEOUT).await?;
        awaited::expect_all(&tx, false).await?;
        tx.commit().await?;
        Ok(repeated)
    }

    /// Changes nothing until the target, the dump and the erasures have been checked.
    async fn restore_database(&self, versions: Versions, directory: &[u8]) -> Result<Repeated> {
        let Self { identities, backup, secrets, progress, .. } = *self;
        let (db, manifest) = (identities.db, &backup.manifest);
        let was_production = production::is_marked(db).await?;
        let programs = Programs::of(identities.config, &db.conn().await?).await?;
        let loader = programs.loader(versions)?;
        // Before, so that a refusal is quick, and after, as reading a large dump takes hours.
        target::check(&db.conn().await?, &manifest.schema).await?;
        progress(format_args!("checking the dump"));
        let (dump, _staged) = self.checked_dump().await?;
        erasures::each_since(backup.archive, secrets, manifest.created_at, async |_| Ok(())).await?;
        target::check(&db.conn().await?, &manifest.schema).await?;

        target::claim(db).await?;
        let load = async {
            progress(format_args!("loading the database"));
            programs.restore(&loader, &manifest.schema, &dump).await?;
            migrations::migrate(db).await?;
            // The dump brought its own database's mark. A copy under --data-dir sheds it, and the target keeps its own.
            if was_production || identities.config.is_dev() {
                production::set(db, was_production).await?;
            }
            self.restore_own_directory(directory)?;
            self.open_database().await
        };
        load.await.context("the restore is unfinished; repeat it")
    }

    /// The dump's path. `pg_restore` needs a file to load tables side by side, so any other is staged without a name.
    async fn checked_dump(&self) -> Result<(PathBuf, Option<fs::File>)> {
        let Self { backup, secrets, .. } = *self;
        let chunks = backup.plain(&backup.secret_name(DUMP), secrets).await?;
        let Some(path) = backup.local_dump() else {
            let file = backup.archive.stage(chunks).await?;
            return Ok((format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(), Some(file)));
        };
        // A backup of the first format is promised to be read whole first.
        match backup.manifest.format == 1 && self.unreadable == Unreadable::Fail {
            true => verify::verify(slice::from_ref(backup), secrets, 100.0, self.progress).await.map(drop),
            false => verify::drain(chunks).await,
        }?;
        Ok((path, None))
    }

    async fn open_database(&self) -> Result<Repeated> {
        let Self { identities, backup, .. } = *self;
        let manifest = &backup.manifest;
        let tx = identities.db.begin_within(STATEMENT_TIMEOUT, STATEMENT_TIMEOUT).await?;
        if manifest.parts == Parts::All {
            objects::adopt_all(identities.config, &tx, &Vec::from_iter(backup.archive.purged().await?)).await?;
            awaited::expect_all(&tx, true).await?;
        }
        tx.batch("ANALYZE").await?;
        lineage::start_anew(&tx).await?;
        tx.commit().await?;
        blob::probe(identities.blobs).await?;

        (self.progress)(format_args!("repeating erasures"));
        (self.start_cores)()?;
        let repeated = replay(identities.stores, backup.archive, self.secrets, manifest.created_at).await?;

        let tx = identities.db.begin().await?;
        let details = json!({ "createdAt": manifest.created_at, "seq": manifest.seq, "accounts": manifest.accounts });
        audit::record(&tx, &Actor::Operator, "atoll.backup.restore", None, details).await?;
        target::release(&tx).await?;
        tx.commit().await?;
        Ok(repeated)
    }

    /// A directory that outlived the database is newer than the backup's, and stays.
    fn restore_own_directory(&self, content: &[u8]) -> Result<()> {
        let Some(path) = resolve::own_directory_file(self.identities.config) else { return Ok(()) };
        if fs::metadata(&path).is_ok_and(|file| file.len() > 0) {
            return Ok(());
        }
        let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        draft.write_all(content).and_then(|()| draft.as_file().sync_all()).map_err(at(&path))?;
        draft.persist(&path)?;
        flush(&path.with_file_name(""))
    }
}
