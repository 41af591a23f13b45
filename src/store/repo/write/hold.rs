//! Writing the repositories that other nodes write too: lock first, then read, sign and store.
//!
//! Nothing that is signed under the lock is wasted. An owner's contended repositories share one transaction, and so its
//! round trips and its flush.

use std::{
    iter,
    rc::Rc,
    time::{Duration, Instant},
};

use futures_util::future::join;
use tokio::sync::{mpsc, oneshot};

use super::{Services, batch, chain::Chain, verdict::Verdict};
use crate::base::{
    db::{AccountId, Pipeline, Pipelined},
    error::{Error, Result},
    runtime::{self, Asker, Batches},
};

/// A repository waits for its row once at a time, so connections run out long before this is reached.
const REPOS_WAITING_MAX: usize = 1 << 27;
/// Chains are not known when the rows are locked, so only their number can bound the statement.
const REPOS_MAX: usize = 64;
/// A wait for one row holds up the owner's other rows, so it is the last resort against starving.
const TRIES_WITHOUT_WAITING: usize = 3;

/// A row that was not freed by such a wait is held for long, as by an import. For this long it is only tried.
const REST_AFTER_WAIT: Duration = Duration::from_secs(1);

pub struct Holder(Asker<Wanted, Result<Option<Held>>>);

struct Wanted {
    repo: AccountId,
    /// Whether the whole transaction waits for this row, rather than go on without it.
    is_awaited: bool,
}

/// One repository's row, in an open transaction. That ends once each of its rows has been flushed or dropped.
pub struct Held(mpsc::UnboundedSender<(Chain, oneshot::Sender<(Chain, Verdict)>)>);

impl Holder {
    pub fn start(services: Services) -> Self {
        let (asker, batches) = runtime::batches(REPOS_WAITING_MAX, REPOS_MAX);
        runtime::spawn(serve(services, batches));
        Self(asker)
    }

    /// Waits briefly for a repository's row. `None` if something else still holds it. `waited_at` is when a wait for this
    /// row last failed.
    pub async fn hold(&self, repo: AccountId, waited_at: &mut Option<Instant>) -> Result<Option<Held>> {
        let may_wait = waited_at.is_none_or(|at| at.elapsed() >= REST_AFTER_WAIT);
        for is_awaited in iter::repeat_n(false, TRIES_WITHOUT_WAITING).chain(may_wait.then_some(true)) {
            let answer = self.0.ask(Wanted { repo, is_awaited }).ok_or_else(stopped)?;
            if let Some(row) = answer.await.map_err(|_| stopped())?? {
                *waited_at = None;
                return Ok(Some(row));
            }
        }
        if may_wait {
            *waited_at = Some(Instant::now());
        }
        Ok(None)
    }
}

impl Held {
    pub async fn flush(self, chain: Chain) -> Result<(Chain, Verdict)> {
        let (reply, flushed) = oneshot::channel();
        self.0.send((chain, reply)).map_err(|_| stopped())?;
        drop(self);
        flushed.await.map_err(|_| stopped())
    }
}

fn stopped() -> Error {
    Error::internal("a core stopped holding repositories")
}

async fn serve(services: Services, mut batches: Batches<Wanted, Result<Option<Held>>>) {
    let pipeline = Pipeline::new(services.db);
    while let Some((repos, replies)) = batches.next().await {
        let (conn, refused) = match lock(&pipeline, &repos).await {
            Ok(locked) => locked,
            Err(error) => {
                replies.send(iter::repeat_with(|| Err(error.clone())));
                continue;
            }
        };
        let (sender, mut signed) = mpsc::unbounded_channel();
        replies.send(repos.iter().map(|wanted| Ok((!refused.contains(&wanted.repo)).then(|| Held(sender.clone())))));
        drop(sender);
        let mut chains = Vec::new();
        let mut replies = Vec::new();
        while let Some((chain, reply)) = signed.recv().await {
            chains.push(chain);
            replies.push(reply);
        }
        if chains.is_empty() {
            conn.timed(conn.client.batch_execute("ROLLBACK")).await.unwrap_or_else(|_| conn.close());
            continue;
        }
        let outcome = runtime::isolate(batch::store(services, &conn, &chains, true)).await;
        if outcome.is_err() {
            // The transaction may still be open.
            conn.close();
        }
        let verdicts = batch::settle(services, &pipeline, &chains, outcome).await;
        for (reply, flushed) in replies.into_iter().zip(chains.into_iter().zip(verdicts)) {
            drop(reply.send(flushed));
        }
    }
}

/// Begins a transaction and locks `repos` in it. Gives its connection, and those that could not be locked.
async fn lock(pipeline: &Pipeline, repos: &[Wanted]) -> Result<(Rc<Pipelined>, Vec<AccountId>)> {
    let conn = pipeline.get().await?;
    let statement = conn.prepare("SELECT hold_repos($1, $2) AS refused").await?;
    let wanted: Vec<_> = repos.iter().map(|wanted| wanted.repo).collect();
    let awaited: Vec<_> = repos.iter().filter(|wanted| wanted.is_awaited).map(|wanted| wanted.repo).collect();
    let locking = async {
        let (begun, row) =
            join(conn.client.batch_execute("BEGIN"), conn.client.query_one(&statement, &[&wanted, &awaited])).await;
        begun.and(row)?.try_get("refused")
    };
    let refused = conn.timed(locking).await.inspect_err(|_| conn.close())?;
    Ok((conn, refused))
}
