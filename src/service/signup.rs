//! New accounts: with a new `did:plc`, or with a DID that is moving here.
//!
//! A new DID's account is stored as pending, with its genesis operation, before the directory hears of it. So a crash
//! or a lost reply leaves something to finish: the same request does, and so does a worker.

use std::net::IpAddr;

use codec::Handle;
use protocol::crypto::{Curve, PublicKey, SigningKey};
use serde_json::json;

use crate::{
    base::{
        db::{AccountId, Conn},
        error::{Error, Kind, Result},
        metrics,
        ratelimit::Meter,
    },
    service::{
        bot_check,
        identity::{self, Identities, handle::Reserved, journal, publish::Genesis},
    },
    store::{
        account::{
            self, Requester,
            admission::{
                self,
                mode::{self, Mode},
            },
            arrival::Arrival,
            creation::NewRow,
            email, invite,
            password::{self, SignedIn},
            reserved_key, signup_network,
        },
        repo,
    },
};

pub struct NewAccount<'a> {
    pub handle: Handle,
    pub email: &'a str,
    pub password: &'a str,
    pub invite_code: Option<&'a str>,
    pub verification: Verification<'a>,
    /// Outranks the server's keys in a new DID.
    pub recovery_key: Option<PublicKey>,
    /// A DID that the caller has proved to hold. Its account starts deactivated.
    pub did: Option<Arrival>,
    /// Where the request came from. A command has none.
    pub network: Option<IpAddr>,
}

#[derive(Clone, Copy)]
pub enum Verification<'a> {
    /// What `bot_check::challenge` earned, if anything.
    Code(Option<&'a str>),
    /// An earlier step has spent a code.
    Passed,
}

/// An operator needs no invite, may use a reserved handle, and is exempt from `check`.
pub async fn create(identities: &'static Identities, new: NewAccount<'_>, by: Requester<'_>) -> Result<SignedIn> {
    // A tool that starts a move again goes on when it hears this, so it comes before the handle or invite is refused.
    if let Some(arrival) = &new.did
        && account::find(&identities.db.conn().await?, arrival.did.as_str()).await?.is_some()
    {
        return Err(Kind::AlreadyExists.because("This DID already has an account here"));
    }
    let invite_code = match by {
        Requester::Owner => check(identities, &new).await?,
        Requester::Operator(_) => None,
    };
    let email = email::parse(new.email)?;
    password::check_new(identities.accounts.config, new.password)?;
    let (id, password_hash) = match unfinished(identities, &new, &email).await? {
        Some(unfinished) => unfinished,
        None => store(identities, &new, &email, invite_code.as_deref(), by).await?,
    };
    if new.did.is_none() {
        journal::settle(identities, id).await?;
    }
    let account = account::by_id(&identities.db.conn().await?, id).await?.ok_or_else(account::not_found)?;
    Ok(SignedIn { account, app_password: None, password_hash })
}

/// Like `create`, but signs in if the account is there already with this handle, address and password. A worker may
/// have finished a sign-up whose request failed. So the caller must go on as it does after any password.
pub async fn create_or_sign_in(
    identities: &'static Identities,
    meter: &Meter,
    new: NewAccount<'_>,
) -> Result<SignedIn> {
    let (handle, email, password, is_move) = (new.handle.clone(), new.email, new.password, new.did.is_some());
    let refusal = match create(identities, new, Requester::Owner).await {
        Err(refusal) if !is_move && refusal.kind().status() == http::StatusCode::BAD_REQUEST => refusal,
        outcome => return outcome,
    };
    if account::find(&identities.db.conn().await?, handle.as_str()).await?.is_none() {
        return Err(refusal);
    }
    // The address is compared last, or the time taken would tell whose it is.
    let checked = password::check_metered(identities.accounts, meter, handle.as_str(), password).await;
    match checked.and_then(SignedIn::require_main) {
        Ok(signed_in) if email::parse(email).is_ok_and(|email| email == signed_in.account.email) => Ok(signed_in),
        Err(error) if error.kind() != Kind::AuthenticationRequired => Err(error),
        _ => Err(refusal),
    }
}

/// The mode, the blocks and the check against bots, whose code it spends. Gives the invite to spend.
async fn check(identities: &Identities, new: &NewAccount<'_>) -> Result<Option<String>> {
    let conn = identities.db.conn().await?;
    let invite = check_entry(identities, &conn, new.network, new.invite_code, new.did.is_some()).await?;
    admission::check_email(identities.config, &conn, &email::parse(new.email)?).await?;
    admission::check_handle(&conn, &new.handle).await?;
    drop(conn);
    // Tools that move accounts cannot show the check, so an invite vouches for their users.
    if !(new.did.is_some() && invite.is_some()) {
        verify(identities, new.verification).await?;
    }
    Ok(invite)
}

/// An early answer to whether an account may move in, before its details are known. `create` decides.
pub async fn admit_move(
    identities: &Identities,
    network: IpAddr,
    invite_code: &str,
    verification: Verification<'_>,
) -> Result<()> {
    let closed = |_| Kind::NotAdmitted.because("This server does not take accounts from other hosts");
    repo::import::require_enabled(identities.config).map_err(closed)?;
    let conn = identities.db.conn().await?;
    if let Some(code) = check_entry(identities, &conn, Some(network), Some(invite_code), true).await? {
        invite::check(&conn, &code).await?;
    }
    drop(conn);
    verify(identities, verification).await
}

/// The mode and the blocked networks. Gives the invite; one that is given counts even where none is required.
async fn check_entry(
    identities: &Identities,
    conn: &Conn,
    network: Option<IpAddr>,
    invite_code: Option<&str>,
    is_moving_in: bool,
) -> Result<Option<String>> {
    let policy = mode::read(identities.accounts, conn).await?;
    if policy.mode == Mode::Closed || !(policy.takes_new_dids() || is_moving_in) {
        return Err(Kind::NotAdmitted.because("This server does not take new sign-ups"));
    }
    let given = invite_code.is_some_and(|code| !code.trim().is_empty());
    let invite = (policy.mode != Mode::Open || given).then(|| invite::parse(invite_code)).transpose()?;
    if let Some(network) = network {
        admission::check_network(conn, network).await?;
    }
    Ok(invite)
}

async fn verify(identities: &Identities, verification: Verification<'_>) -> Result<()> {
    match verification {
        Verification::Code(code) => bot_check::spend(identities.accounts, identities.resolver.outbound, code).await,
        Verification::Passed => Ok(()),
    }
}

/// The id and password hash of a pending account that this same request made before.
async fn unfinished(identities: &Identities, new: &NewAccount<'_>, email: &str) -> Result<Option<(AccountId, String)>> {
    let sql = "SELECT id, password_hash FROM accounts WHERE handle = $1 AND email = $2 AND pending";
    let row = identities.db.query_opt(sql, &[&new.handle.as_str(), &email]).await?;
    let Some(row) = row.filter(|_| new.did.is_none()) else { return Ok(None) };
    Ok(password::verify(identities.accounts, new.password, row.get("password_hash"))
        .await?
        .then(|| (row.get("id"), row.get("password_hash"))))
}

async fn store(
    identities: &Identities,
    new: &NewAccount<'_>,
    email: &str,
    invite_code: Option<&str>,
    by: Requester<'_>,
) -> Result<(AccountId, String)> {
    if let Some(code) = invite_code {
        invite::check(&identities.db.conn().await?, code).await?;
    }
    let reserved = match by {
        Requester::Owner => Reserved::Refuse,
        Requester::Operator(_) => Reserved::Allow,
    };
    identity::handle::check(identities, &new.handle, new.did.as_ref().map(|arrival| &arrival.did), reserved).await?;
    let password_hash = password::hash(identities.accounts, new.password).await?;
    let key = SigningKey::generate(Curve::K256);
    let (did, genesis) = match &new.did {
        Some(arrival) => (arrival.did.clone(), None),
        None => {
            let genesis = Genesis::new(identities, &new.handle, key.public(), new.recovery_key).await?;
            (genesis.did.clone(), Some(genesis))
        }
    };

    let tx = identities.db.begin().await?;
    let key = reserved_key::take_for(identities.accounts.vault, &tx, &did).await?.unwrap_or(key);
    let row = NewRow {
        did: &did,
        handle: &new.handle,
        email,
        password_hash: &password_hash,
        sealed_key: &identities.vault.seal_key(&key, &did),
        invite_code,
        pending: genesis.is_some(),
    };
    let id = row.insert(&tx).await.map_err(taken)?;
    if let Some(network) = new.network {
        signup_network::note(&tx, id, network).await?;
    }
    if let Some(code) = invite_code {
        invite::spend(&tx, code, &did).await?;
    }
    if let Some(arrival) = &new.did {
        arrival.spend(&tx).await?;
    }
    if let Some(genesis) = genesis {
        genesis.store(&tx, id).await.map_err(taken)?;
    } else {
        identity::journal::ensure_unclaimed(&tx, &new.handle).await.map_err(taken)?;
        // Nothing is announced while the DID points elsewhere.
        repo::create(identities.repos, &tx, id, &did, &key).await?;
    }
    by.audit(&tx, "atoll.accounts.create", &did, json!({ "handle": new.handle })).await?;
    tx.commit().await?;
    metrics::counters().sign_ups_total.inc();
    Ok((id, password_hash))
}

/// At sign-up the reference gives a taken handle no error name of its own, and clients match on its wording.
fn taken(error: Error) -> Error {
    error.plain_if(Kind::HandleNotAvailable)
}
