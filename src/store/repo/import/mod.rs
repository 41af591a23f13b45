//! Importing an archive, whole or as a difference from the repository that is here.
//!
//! The archive is spooled and indexed (`archive`), and refused if it is known not to `fit`. Its tree is then walked
//! beside the current one (`compare`) while the differences are loaded (`load`). They are staged as the uncommitted
//! rows of one transaction, under a lock that holds off only the repository's record writes. The account itself is
//! locked just for the final step.

pub mod adopt;
mod archive;
mod compare;
mod failure;
mod fit;
mod load;

use std::{pin::pin, sync::Arc, thread, time::Duration};

use archive::{Archive, Incoming};
use bytes::Bytes;
use codec::{Cid, Tid};
use compare::Difference;
use failure::malformed;
use fit::Forecast;
use futures_util::{Stream, TryStreamExt, future::try_join};
use load::Loader;
use parking_lot::Mutex;
use protocol::commit::{Commit, Head, Signed};
use tokio::{sync::mpsc, time::Instant};

use super::{Repos, clock::rev_after, lifecycle, quota::Usage};
use crate::{
    base::{
        config::Config,
        db::{AccountId, AdvisoryLock, SessionId, Tx},
        error::{Error, Result},
        runtime::{Pool, unix_micros},
    },
    store::{
        account::{self, quota::Quotas, session},
        firehose::{self, Event},
    },
};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
/// For the whole of the transaction.
const LOAD_TIMEOUT: Duration = Duration::from_secs(900);
/// Well within the silence after which PostgreSQL ends a transaction that holds a repository.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// Relays refuse a revision further ahead than this, so ours need not rise past one that is.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub struct Importer {
    receiving: Pool,
    /// Each of these holds a pooled connection.
    loading: Pool,
    /// The accounts that are importing on this node.
    accounts: Mutex<foldhash::HashSet<AccountId>>,
}

/// An account has one import at a time, as a few of the largest would fill the spool for everyone.
struct Turn<'a>(&'a Importer, AccountId);

impl<'a> Turn<'a> {
    fn take(importer: &'a Importer, account_id: AccountId) -> Result<Self> {
        let is_free = importer.accounts.lock().insert(account_id);
        if is_free { Ok(Self(importer, account_id)) } else { Err(under_way()) }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.accounts.lock().remove(&self.1);
    }
}

impl Importer {
    pub fn new(config: &Config) -> Self {
        let concurrency = config.repos.import_concurrency;
        // An archive that has arrived is worth a long wait.
        let loading =
            Pool::with_patience("imports", (config.database.pool_size / 4).clamp(1, 4), concurrency, LOAD_TIMEOUT);
        Self { receiving: Pool::new("imports", concurrency, 0), loading, accounts: Mutex::default() }
    }
}

/// Makes the account's repository hold exactly the records of `archive`, under a commit signed here.
///
/// Without a session it is the copy of a move, which must not overwrite an account that has become active.
pub async fn import(
    repos: &'static Repos,
    account_id: AccountId,
    session_id: Option<SessionId>,
    archive: impl Stream<Item = Result<Bytes>>,
) -> Result<()> {
    require_enabled(repos.config)?;
    let _turn = Turn::take(&repos.imports, account_id)?;
    let quotas = Quotas::of(repos.config, &repos.db.conn().await?, account_id).await?;
    let (sender, chunks) = mpsc::channel(8);
    let feed = async move {
        let mut archive = pin!(archive);
        while let Some(chunk) = archive.try_next().await? {
            // After a fault, the reader says what it was.
            if sender.send(chunk).await.is_err() {
                break;
            }
        }
        Ok(())
    };
    let read = repos.imports.receiving.run(move || Archive::read(repos, &quotas, Incoming::new(chunks)));
    let ((), (archive, commit)) = try_join(feed, read).await?;
    let replace = async move || {
        let replaced =
            tokio::time::timeout(LOAD_TIMEOUT, replace(repos, account_id, session_id, archive, commit)).await;
        replaced.map_err(|_| Error::unavailable("The import took too long; try again later"))?
    };
    repos.imports.loading.run_async(replace).await
}

pub fn require_enabled(config: &Config) -> Result<()> {
    // The reference's words.
    config.repos.import_enabled.then_some(()).ok_or_else(|| Error::invalid("Service is not accepting repo imports"))
}

fn under_way() -> Error {
    Error::unavailable("Another import into this repository is under way")
}

/// The tree root and the revision of the archive's commit. Its DID and signature are not checked: the caller owns the
/// account, and the key may be long retired.
fn read_commit(archive: &Archive, cid: &Cid) -> Result<(Cid, Option<Tid>)> {
    let block = archive.get(cid)?.ok_or_else(|| malformed(format_args!("its root block {cid} is missing")))?;
    let commit = Commit::parse(&block).filter(|commit| matches!(commit.version, Some(2 | 3)) && !commit.root.is_raw());
    let commit = commit.ok_or_else(|| malformed("its root is not a commit"))?;
    let latest = unix_micros() + CLOCK_SKEW.as_micros() as u64;
    Ok((commit.root, commit.rev.filter(|rev| rev.unix_micros() < latest)))
}

async fn replace(
    repos: &'static Repos,
    id: AccountId,
    session_id: Option<SessionId>,
    mut archive: Archive,
    commit: Cid,
) -> Result<()> {
    let (root, their_rev) = read_commit(&archive, &commit)?;
    let tx = repos.db.begin_within(LOCK_TIMEOUT, STATEMENT_TIMEOUT).await?;
    let (head, used) = hold(&tx, id).await?;
    if head.root == root {
        return Ok(());
    }
    let quotas = Quotas::of(repos.config, &tx, id).await?;
    spool_tree(&tx, id, &mut archive).await?;
    let indexing = tokio::task::spawn_blocking(move || archive.index().map(|()| Arc::new(archive)));
    let archive = keeping_alive(&tx, &mut Instant::now(), indexing).await?.map_err(Error::internal)??;
    if !archive.contents.surely_fits(repos, &tx, id, used, quotas).await? {
        let mut forecast = Forecast::begin(repos, &tx, id, used, quotas).await?;
        walk(&tx, &archive, head.root, root, async |batch| forecast.take(batch)).await?;
        forecast.finish()?;
    }

    let rev = rev_after(head.rev.max(their_rev.unwrap_or(head.rev)));
    let mut loader = Loader::begin(&tx, id, rev, Some((used, quotas))).await?;
    let layer = walk(&tx, &archive, head.root, root, async |batch| Ok(loader.load(batch).await?)).await?;
    drop(archive);
    loader.flush().await?;
    account::keep_names(&tx, id).await?;
    let (growth, is_charged) = loader.finish().await?;

    let (lock, account) = account::lock(&tx, id).await?;
    account.status.refuse_takedown()?;
    match session_id {
        Some(session_id) => session::require_live(&tx, session_id).await?,
        None if account.status.is_active() => return Err(Error::invalid("The account is in use here already")),
        None => {}
    }
    if lifecycle::lock_head(&tx, id).await?.cid != head.cid {
        return Err(Error::unavailable("The repository was signed anew during the import; try again"));
    }
    let signed = Signed::new(&account.did, rev, &mst::Tree::stored(root, layer), &account.signing_key(repos.vault)?);
    let used = lifecycle::advance(lock, &signed, growth).await?;
    if is_charged {
        used.check(&Quotas::of(repos.config, &tx, id).await?)?;
    }
    let sync = account.status.is_active().then(|| Event::sync(id, &account.did, rev, &signed.block));
    firehose::commit(repos.firehose, tx, sync.as_slice()).await
}

/// Hands over how the tree at `new` differs from the one at `old`, and gives the layer of its root.
async fn walk(
    tx: &Tx,
    archive: &Arc<Archive>,
    old: Cid,
    new: Cid,
    mut each: impl AsyncFnMut(Vec<Difference>) -> Result<()>,
) -> Result<u8> {
    let (archive, (sender, mut batches)) = (archive.clone(), mpsc::channel(1));
    let comparing = thread::Builder::new().name("atoll-import".into());
    let comparing = comparing.spawn(move || compare::compare(|cid| archive.get(cid), Some(old), new, &sender))?;
    let mut heard = Instant::now();
    while let Some(batch) = keeping_alive(tx, &mut heard, batches.recv()).await? {
        each(batch).await?;
    }
    Ok(comparing.join().map_err(|_| Error::internal("comparing two trees panicked"))??)
}

/// Holds off other imports and record writes, but not what `lock` guards: a takedown need not wait.
async fn hold(tx: &Tx, id: AccountId) -> Result<(Head, Usage)> {
    let key = AdvisoryLock::Import as i64 + id.0;
    if !tx.query_one("SELECT pg_try_advisory_xact_lock($1)", &[&key]).await?.get::<_, bool>(0) {
        return Err(under_way());
    }
    tx.batch("SET LOCAL enable_seqscan = off; SELECT limit_silence()").await?;
    // `hold_repos` knows an import by this name.
    tx.execute("SELECT set_config('application_name', 'atoll import ' || $1::bigint, true)", &[&id]).await?;
    tx.execute("SELECT FROM repos WHERE id = $1 ORDER BY generation DESC LIMIT 1 FOR KEY SHARE", &[&id]).await?;
    // A later statement, as a lock this weak gives the row as it was before any wait.
    lifecycle::head_and_usage(tx, id).await
}

/// Adds the current tree's nodes to the archive, which leaves them out if it is a difference.
async fn spool_tree(tx: &Tx, id: AccountId, archive: &mut Archive) -> Result<()> {
    let mut nodes = pin!(tx.raw().query_raw("SELECT block FROM nodes WHERE repo_id = $1", [id]).await?);
    while let Some(node) = nodes.try_next().await? {
        archive.add(&Cid::of_cbor(node.get(0)), node.get(0))?;
    }
    Ok(())
}

/// Awaits `work`, and meanwhile shows the database that this node has not frozen. `heard` is when it last did.
async fn keeping_alive<T>(tx: &Tx, heard: &mut Instant, work: impl Future<Output = T>) -> Result<T> {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            () = tokio::time::sleep_until(*heard + HEARTBEAT) => tx.batch("SELECT").await?,
            done = &mut work => return Ok(done),
        }
        *heard = Instant::now();
    }
}
