//! The worker's part of a move. A turn does the work of one stage under a lease, and ends by changing the row.

use std::time::Duration;

use serde_json::json;

use super::{
    Move, Moves, Stage, TURNS_MAX,
    copy::Copier,
    host_name,
    old_host::OldHost,
    row::{self, LEASE},
    steer::Progress,
    will_pass,
};
use crate::{
    base::{
        error::{Error, Kind, Result},
        fair::Client,
    },
    service::{
        identity::{journal, publish},
        status,
    },
    store::account::{self, Account, Status, invite},
};

const PAUSE_MAX: Duration = Duration::from_mins(10);
/// How often the old host is asked to deactivate the account or to end the session. That spans about an hour.
const FAREWELL_TRIES: i32 = 14;

/// Starts a turn for each move that is due, as far as the node has room. It does not wait for them.
pub async fn start_due(moves: &'static Moves) -> Result<()> {
    for _ in 0..row::sweep(moves.db).await?.min(TURNS_MAX as i64) {
        tokio::spawn(moves.turns.run(move || {
            if let Err(error) = tokio::runtime::Handle::current().block_on(take(moves)) {
                tracing::warn!(%error, "a move's turn could not be recorded");
            }
            Ok(())
        }));
    }
    Ok(())
}

async fn take(moves: &'static Moves) -> Result<()> {
    let Some(of) = &Move::claim(moves.db).await? else { return Ok(()) };
    let keep_lease = async {
        loop {
            tokio::time::sleep(LEASE / 5).await;
            if !of.renew(moves.db).await? {
                return Ok(());
            }
        }
    };
    let outcome = tokio::select! {
        outcome = Client::account(of.did.as_str()).scope(work(moves, of)) => outcome,
        // The owner has stopped the move, or another node has taken it over.
        ended = keep_lease => return ended,
    };
    match outcome {
        Ok(()) => Ok(()),
        Err(error) => set_back(moves, of, &error).await,
    }
}

async fn work(moves: &'static Moves, of: &Move) -> Result<()> {
    let account = match of.account_id {
        Some(id) => account::by_id(&moves.db.conn().await?, id).await?,
        None => None,
    };
    match (of.stage, &account) {
        (Stage::Done, _) | (Stage::Stopping, None) => end_session(moves, of).await,
        (Stage::Stopping, Some(account)) => undo(moves, of, account).await,
        (Stage::Switching, Some(account)) => switch(moves, of, account).await,
        (Stage::Leaving, Some(account)) => leave(moves, of, account).await,
        (_, Some(account)) if !account.status.is_active() => copy(moves, of, account).await,
        // The account was deleted, or was activated by other means.
        _ => of.advance(moves, Stage::Stopping, None).await,
    }
}

async fn set_back(moves: &Moves, of: &Move, error: &Error) -> Result<()> {
    tracing::warn!(did = %of.did, stage = of.stage.as_str(), %error, "a move was held up");
    let said = if error.kind() == Kind::Internal { "Something went wrong on our side." } else { error.message() };
    let (is_final, is_tired) = (!will_pass(error), of.failures >= FAREWELL_TRIES);
    match of.stage {
        Stage::Copying | Stage::Checking if is_final => of.advance(moves, Stage::Failed, Some(said)).await,
        Stage::Switching if is_final => of.advance(moves, Stage::Ready, Some(said)).await,
        Stage::Leaving if is_final || is_tired => {
            let host = host_name(&of.old_host);
            let said = format!("Your old account could not be deactivated. Please sign in at {host} and do so there.");
            of.advance(moves, Stage::Done, Some(&said)).await
        }
        _ => {
            let asked =
                error.headers().get(http::header::RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
            let pause = Duration::from_secs(1 << of.failures.clamp(0, 16)).min(PAUSE_MAX);
            of.postpone(moves.db, pause.max(Duration::from_secs(asked.unwrap_or(0))), Some(said)).await
        }
    }
}

async fn go_on_later(moves: &Moves, of: &Move) -> Result<()> {
    of.postpone(moves.db, Duration::ZERO, None).await?;
    moves.due.notify_one();
    Ok(())
}

async fn copy(moves: &'static Moves, of: &Move, account: &Account) -> Result<()> {
    account.status.refuse_takedown()?;
    let copier = Copier::connect(moves, of, account.id).await?;
    if !copier.pass().await? {
        go_on_later(moves, of).await
    } else if of.stage == Stage::Copying {
        of.note_other_keys(moves.db, &copier.other_keys().await?).await?;
        of.advance(moves, Stage::Ready, None).await
    } else if Progress::of(moves, of, account.id).await?.blobs_missing() > of.blobs_waived {
        let said = "Some files have not arrived, so your account has not moved. To finish, you need a new code.";
        of.advance(moves, Stage::Ready, Some(said)).await
    } else {
        of.advance(moves, Stage::Switching, None).await
    }
}

/// Fails unless the directory gives a clear answer, and has settled any operation that is on its way.
async fn points_here(moves: &'static Moves, account: &Account) -> Result<bool> {
    let key = account.signing_key(moves.vault)?.public();
    let succeeded = |outcome: Result<()>| match outcome {
        Err(error) if will_pass(&error) => Err(error),
        outcome => Ok(outcome.is_ok()),
    };
    succeeded(journal::settle(moves.identities, account.id).await)?;
    succeeded(publish::check_points_here(moves, &account.did, &key).await)
}

async fn switch(moves: &'static Moves, of: &Move, account: &Account) -> Result<()> {
    account.status.refuse_takedown()?;
    if !account.status.is_active() {
        if !points_here(moves, account).await? {
            let operation = serde_json::from_str(of.operation.as_deref().unwrap_or_default());
            let operation = operation.map_err(|_| Error::invalid("To finish, you need a new code."))?;
            publish::submit_operation(moves.identities, account, operation).await?;
        }
        // An app may have written there just now. The DID has moved, so the old host must not hold up the activation.
        if let Err(error) = async { Copier::connect(moves, of, account.id).await?.records().await }.await {
            tracing::warn!(did = %of.did, %error, "a move could not look for last changes");
        }
        // The directory has taken the operation, so a refusal means only that it does not show it yet.
        let activated = status::activate_own(moves, account).await;
        activated.map_err(|error| Error::unavailable("The account could not be activated yet.").caused_by(error))?;
    }
    of.advance(moves, Stage::Leaving, None).await
}

async fn leave(moves: &'static Moves, of: &Move, account: &Account) -> Result<()> {
    let copier = Copier::connect(moves, of, account.id).await?;
    if Progress::of(moves, of, account.id).await?.blobs_missing() > of.blobs_waived && !copier.blobs().await? {
        return go_on_later(moves, of).await;
    }
    copier.host.post("com.atproto.server.deactivateAccount", Some(json!({}))).await?;
    of.advance(moves, Stage::Done, None).await
}

/// Erases the copy and gives the invite back. An account that has ever been in use, or is taken down, stays.
async fn undo(moves: &'static Moves, of: &Move, account: &Account) -> Result<()> {
    if account.status == Status::Deactivated && !points_here(moves, account).await? {
        let tx = status::begin_deletion(moves.db).await?;
        let sql = "SELECT invite_code FROM accounts WHERE id = $1 AND deactivated_at = created_at";
        if account::lock(&tx, account.id).await?.1.status == Status::Deactivated
            && let Some(row) = tx.query_opt(sql, &[&account.id]).await?
        {
            status::delete_rows(&tx, account.id).await?;
            if let Some(code) = row.get("invite_code") {
                invite::refund(&tx, code, account.did.as_str()).await?;
            }
        }
        tx.commit().await?;
    }
    end_session(moves, of).await
}

async fn end_session(moves: &Moves, of: &Move) -> Result<()> {
    match OldHost::end_session(moves, of).await {
        Err(error) if of.failures < FAREWELL_TRIES => Err(error),
        _ => of.close(moves.db).await,
    }
}
