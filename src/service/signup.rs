//! New accounts: with a new `did:plc`, or with a DID that is moving here.
//!
//! A new DID's account is stored as pending, with its genesis operation, before the directory hears of it. So a crash
//! or a lost reply leaves something to finish: the same request does, and so does a worker.

use codec::Handle;
use protocol::crypto::{Curve, PublicKey, SigningKey};
use serde_json::json;

use crate::{
    base::{
        config::Config,
        db::AccountId,
        error::{Error, Result},
    },
    service::identity::{self, Identities, handle::Reserved, journal, publish::Genesis},
    store::{
        account::{
            self, Requester,
            arrival::Arrival,
            creation::NewRow,
            email, invite,
            password::{self, SignedIn},
            reserved_key,
        },
        repo,
    },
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
pub async fn create(identities: &'static Identities, new: NewAccount<'_>, by: Requester<'_>) -> Result<SignedIn> {
    let invite_code = match by {
        Requester::Owner => required_invite(identities.config, &new)?,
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

/// The code that this sign-up must spend, if any.
fn required_invite(config: &Config, new: &NewAccount) -> Result<Option<String>> {
    let settings = &config.accounts;
    if !settings.signup_enabled && new.did.is_none() {
        return Err(Error::invalid("This server does not take new sign-ups"));
    }
    // A closed server is not open to everyone who has a DID.
    let required = settings.invite_required || !settings.signup_enabled;
    required.then(|| invite::parse(new.invite_code)).transpose()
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
    let id = row.insert(&tx).await?;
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
        repo::create(identities.repos, &tx, id, &did, &key).await?;
    }
    by.audit(&tx, "atoll.accounts.create", &did, json!({ "handle": new.handle })).await?;
    tx.commit().await?;
    Ok((id, password_hash))
}
