//! New accounts: with a new `did:plc`, or with a DID that is moving here.
//!
//! A new DID's account is stored as pending, with its genesis operation, before the directory hears of it. So a crash
//! or a lost reply leaves something to finish: the same request does, and so does a worker.

use codec::Handle;
use serde_json::json;

use super::{Account, arrival::Arrival, audit, columns, email, invite, password, password::SignedIn, reserved_key};
use crate::{
    app::App,
    crypto::{Curve, PublicKey, SigningKey},
    db::Tx,
    error::{Error, Result},
    firehose,
    identity::{self, Genesis, handle::Reserved},
    moderation::audit::Actor,
    repo,
};

pub struct NewAccount<'a> {
    pub handle: Handle,
    pub email: &'a str,
    pub password: &'a str,
    pub invite_code: Option<&'a str>,
    /// Outranks the server's keys in a new DID.
    pub recovery_key: Option<PublicKey>,
    /// A DID that the caller has proved to hold. Its account starts deactivated.
    pub did: Option<Arrival>,
}

/// An operator needs no invite, may use a reserved handle, and is not stopped by closed sign-up.
pub async fn create(app: &'static App, new: NewAccount<'_>, actor: Option<&Actor>) -> Result<SignedIn> {
    let invite_code = if actor.is_some() { None } else { required_invite(app, &new)? };
    let email = email::parse(new.email)?;
    password::check_new(app, new.password)?;
    let (id, password_hash) = match unfinished(app, &new, &email).await? {
        Some(unfinished) => unfinished,
        None => store(app, &new, &email, invite_code.as_deref(), actor).await?,
    };
    if new.did.is_none() {
        identity::settle(app, id).await?;
    }
    let account = super::by_id(&app.db.conn().await?, id).await?.ok_or_else(super::not_found)?;
    Ok(SignedIn { account, app_password: None, password_hash })
}

/// The code that this sign-up must spend, if any.
fn required_invite(app: &App, new: &NewAccount) -> Result<Option<String>> {
    let settings = &app.config.accounts;
    if !settings.signup_enabled && new.did.is_none() {
        return Err(Error::invalid("This server does not take new sign-ups"));
    }
    // A closed server is not open to everyone who has a DID.
    let required = settings.invite_required || !settings.signup_enabled;
    required.then(|| invite::parse(new.invite_code)).transpose()
}

/// The id and password hash of a pending account that this same request made before.
async fn unfinished(app: &App, new: &NewAccount<'_>, email: &str) -> Result<Option<(i64, String)>> {
    let sql = "SELECT id, password_hash FROM accounts WHERE handle = $1 AND email = $2 AND pending";
    let row = app.db.query_opt(sql, &[&new.handle.as_str(), &email]).await?;
    let Some(row) = row.filter(|_| new.did.is_none()) else { return Ok(None) };
    Ok(password::verify(app, new.password, row.get(1)).await?.then(|| (row.get(0), row.get(1))))
}

async fn store(
    app: &App,
    new: &NewAccount<'_>,
    email: &str,
    invite_code: Option<&str>,
    actor: Option<&Actor>,
) -> Result<(i64, String)> {
    if let Some(code) = invite_code {
        invite::check(&app.db.conn().await?, code).await?;
    }
    let reserved = if actor.is_some() { Reserved::Allow } else { Reserved::Refuse };
    identity::handle::check(app, &new.handle, new.did.as_ref().map(|arrival| &arrival.did), reserved).await?;
    let password_hash = password::hash(app, new.password).await?;
    let key = SigningKey::generate(Curve::K256);
    let (did, genesis) = match &new.did {
        Some(arrival) => (arrival.did.clone(), None),
        None => {
            let genesis = Genesis::new(app, &new.handle, key.public(), new.recovery_key).await?;
            (genesis.did.clone(), Some(genesis))
        }
    };

    let tx = app.db.begin().await?;
    let key = reserved_key::take_for(app, &tx, &did).await?.unwrap_or(key);
    let sql =
        "INSERT INTO accounts (did, handle, email, password_hash, signing_key, invite_code, pending, deactivated_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, CASE WHEN NOT $7 THEN now() END) RETURNING id";
    let (sealed_key, pending) = (app.vault.seal_key(&key, &did), genesis.is_some());
    let row = tx
        .query_one(
            sql,
            &[&did.as_str(), &new.handle.as_str(), &email, &password_hash, &sealed_key, &invite_code, &pending],
        )
        .await;
    let id = row.map_err(|error| taken(error, &new.handle, email))?.get(0);
    if let Some(code) = invite_code {
        invite::spend(&tx, code, &did).await?;
    }
    if let Some(arrival) = &new.did {
        arrival.spend(&tx).await?;
    }
    if let Some(genesis) = genesis {
        genesis.store(&tx, id).await?;
    } else {
        identity::journal::ensure_unclaimed(&tx, &new.handle).await?;
        // Nothing is announced while the DID points elsewhere.
        repo::create(app, &tx, id, &did, &key).await?;
    }
    audit(&tx, actor, "atoll.accounts.create", Some(&did), json!({ "handle": new.handle })).await?;
    tx.commit().await?;
    Ok((id, password_hash))
}

/// Clients match on the reference's wording.
fn taken(error: Error, handle: &Handle, email: &str) -> Error {
    match error.constraint() {
        Some("accounts_handle_key") => super::handle_taken(handle),
        Some("accounts_email_key") => Error::invalid(format!("Email already taken: {email}")),
        Some("accounts_did_key") => Error::invalid("This DID already has an account here"),
        _ => error,
    }
}

/// Gives a pending account its repository and announces it, now that the directory has its DID.
pub async fn activate(app: &App, tx: Tx, id: i64) -> Result<()> {
    let sql = concat!("UPDATE accounts a SET pending = false WHERE id = $1 AND pending RETURNING ", columns!());
    let Some(row) = tx.query_opt(sql, &[&id]).await? else { return tx.commit().await };
    let account = Account::from_row(&row, 0)?;
    let [commit, sync] = repo::create(app, &tx, id, &account.did, &account.signing_key(app)?).await?;
    firehose::commit(app, tx, &[account.identity_event(), account.status_event(), commit, sync]).await
}

/// Removes a pending account whose DID was never published, and gives its invite back.
pub async fn abandon(tx: &Tx, id: i64) -> Result<()> {
    let sql = "DELETE FROM accounts WHERE id = $1 AND pending RETURNING invite_code, did";
    if let Some(row) = tx.query_opt(sql, &[&id]).await?
        && let Some(code) = row.get(0)
    {
        invite::refund(tx, code, row.get(1)).await?;
    }
    Ok(())
}
