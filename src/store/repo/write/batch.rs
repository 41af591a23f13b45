//! Stores the chains of many repositories with one statement, in one round trip, and gives each its verdict.

use std::time::Duration;

use futures_util::future::join;
use tokio_postgres::error::SqlState;

use super::{
    Services,
    chain::Chain,
    fault,
    rows::{BatchRows, WRITE_BATCH},
    verdict::Verdict,
};
use crate::{
    base::{
        db::{Db, Pipeline, Pipelined, Row, columns::stored},
        error::{Error, Kind, Result},
        log, metrics, runtime,
    },
    store::repo::quota,
};

pub async fn flush(services: Services, pipeline: &Pipeline, chains: &[Chain]) -> Vec<Verdict> {
    let attempt = async { store(services, &*pipeline.get().await?, chains, false).await };
    settle(services, pipeline, chains, runtime::isolate(attempt).await).await
}

/// Gives each chain its verdict, from the outcome of [`store`].
pub async fn settle(
    services: Services,
    pipeline: &Pipeline,
    chains: &[Chain],
    outcome: Result<Vec<Verdict>>,
) -> Vec<Verdict> {
    match outcome {
        Ok(verdicts) => verdicts,
        // One repository may be at fault, and its neighbours must not pay for it.
        Err(error) if chains.len() > 1 && error.kind() != Kind::ServiceUnavailable => {
            let (left, right) = chains.split_at(chains.len() / 2);
            let mut verdicts = Box::pin(flush(services, pipeline, left)).await;
            verdicts.extend(Box::pin(flush(services, pipeline, right)).await);
            verdicts
        }
        Err(error) => vec![Verdict::of_error(error); chains.len()],
    }
}

/// An error means that nothing was written.
pub async fn store(
    services: Services,
    conn: &Pipelined,
    chains: &[Chain],
    in_transaction: bool,
) -> Result<Vec<Verdict>> {
    let mut rows = BatchRows::default();
    chains.iter().try_for_each(|chain| rows.add(chain))?;
    let statement = conn.prepare(WRITE_BATCH).await?;
    let limits = quota::limits(services.settings);
    let params = rows.params(&limits);
    let batch = conn.client.query(&statement, &params);
    let faults = if in_transaction {
        conn.timed(async {
            let (faults, committed) = join(batch, conn.client.batch_execute("COMMIT")).await;
            faults.and_then(|faults| committed.map(|()| faults))
        })
        .await
    } else {
        conn.timed(batch).await
    };
    let verdicts: Vec<_> = match faults {
        Ok(faults) => {
            let verdicts = chains.iter().map(|chain| fault::verdict(chain.tip.signer.id, &faults));
            verdicts.map(|verdict| verdict.unwrap_or_else(Verdict::Failed)).collect()
        }
        Err(error) if leaves_outcome_unknown(&error) => Box::pin(find_out(services.db, conn, chains, error)).await,
        Err(error) => return Err(error),
    };
    let stored = chains.iter().zip(&verdicts).filter(|(_, verdict)| matches!(verdict, Verdict::Stored));
    let commits: usize = stored.map(|(chain, _)| chain.commits().count()).sum();
    if commits > 0 {
        services.firehose.wake();
        metrics::counters().commit_batch_size.observe(commits as f64);
    }
    Ok(verdicts)
}

/// A connection that broke, or a backend that was told to exit, may have committed first.
fn leaves_outcome_unknown(error: &Error) -> bool {
    let is_fatal = |state: &SqlState| state.code().starts_with("08") || state.code().starts_with("57P");
    error.kind() == Kind::ServiceUnavailable && error.sql_state().is_none_or(is_fatal)
}

/// Ends the old backend, which could otherwise still commit, and then looks for the commits in history.
async fn find_out(db: &Db, conn: &Pipelined, chains: &[Chain], cause: Error) -> Vec<Verdict> {
    const END: &str = "
        SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity
        WHERE pid = $1 AND backend_start = $2::text::timestamptz";
    // A backend that was ended may have left its commit visible before a synchronous standby had it. The row lock
    // makes this statement a commit too, which returns only once all that came before it is safe.
    const FIND: &str = "
        SELECT (SELECT block FROM commits WHERE repo_id = c.repo AND rev = c.rev FOR KEY SHARE)
        FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY c (repo, rev, n) ORDER BY n";
    log::sparingly("committing writes", &cause);
    conn.close();
    let tips = chains.iter().map(|chain| (chain.tip.signer.id, stored(chain.tip.head.rev)));
    let (repos, revs): (Vec<_>, Vec<_>) = tips.unzip();
    let search = async {
        // Pooled connections may have broken with this one.
        for _ in 0..5 {
            if db.query(END, &[&conn.backend.0, &conn.backend.1]).await.is_ok_and(|living| living.is_empty())
                && let Ok(found) = db.query(FIND, &[&repos, &revs]).await
            {
                return Some(found);
            }
        }
        None
    };
    let Ok(Some(found)) = runtime::timeout(Duration::from_secs(4), search).await else {
        let error = Error::unavailable("The database went away during the write; check for it before you try again");
        return vec![Verdict::Failed(error.caused_by(cause)); chains.len()];
    };
    let verdict = |(chain, row): (&Chain, Row)| {
        let found = row.get::<_, Option<&[u8]>>(0);
        let is_stored = chain.commits().next_back().is_some_and(|(_, last)| found == Some(&last.signed.block));
        if is_stored { Verdict::Stored } else { Verdict::Stale }
    };
    chains.iter().zip(found).map(verdict).collect()
}

impl Verdict {
    fn of_error(error: Error) -> Self {
        match error.kind() {
            _ if error.sql_state() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => Self::Locked,
            _ if error.sql_state() == Some(&SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT) => Self::Stale,
            Kind::ServiceUnavailable => Self::Failed(error),
            _ => Self::Refused(error),
        }
    }
}
