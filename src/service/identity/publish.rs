//! Creating and changing the identities of our accounts.

use std::collections::BTreeMap;

use codec::{Cid, Did, Handle};
use protocol::{
    crypto::{PublicKey, SigningKey},
    document::{self, Service},
    plc::{Data, Operation},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Identities,
    effect::{self, Effect},
    handle::{self, Reserved},
    journal::{self, Publication},
    rotation_keys::RotationKeys,
};
use crate::{
    base::{
        audit::Actor,
        config::Config,
        db::{AccountId, Tx},
        error::{Error, Result},
    },
    resolve::{
        cache::Freshness,
        did::resolve_did,
        plc::{self, failure::Failure},
    },
    store::{
        account::{
            self, Account, Lock, Requester,
            alert::{self, Change},
        },
        firehose::{self, Event},
    },
};

/// The first operation of a new `did:plc`. Store it with the account, commit, and then call [`super::settle`].
pub struct Genesis {
    pub did: Did,
    handle: Handle,
    operation: Operation,
}

impl Genesis {
    pub async fn new(
        identities: &Identities,
        handle: &Handle,
        signing_key: PublicKey,
        recovery_key: Option<PublicKey>,
    ) -> Result<Self> {
        let keys = RotationKeys::load(identities).await?;
        let data =
            hosted_data(identities.config, keys.recommended(identities.config, recovery_key), signing_key, handle);
        let operation = keys.sign(None, &data, &data)?;
        Ok(Self { did: operation.did(), handle: handle.clone(), operation })
    }

    pub async fn store(&self, tx: &Tx, account_id: AccountId) -> Result<()> {
        journal::store(tx, account_id, &self.operation, &Effect::SignUp(self.handle.clone())).await
    }
}

pub(super) fn hosted_data(
    config: &Config,
    rotation_keys: Vec<String>,
    signing_key: PublicKey,
    handle: &Handle,
) -> Data {
    Data::new(rotation_keys, signing_key.to_string(), handle.as_str(), config.server.public_url.as_str())
}

/// What the account's DID should say in order to be hosted here.
pub async fn recommended_credentials(identities: &Identities, account: &Account) -> Result<Data> {
    let rotation_keys = RotationKeys::load(identities).await?.recommended(identities.config, None);
    Ok(hosted_data(identities.config, rotation_keys, account.signing_key(identities.vault)?.public(), &account.handle))
}

/// Refuses unless the DID names this server, the account's signing key and, for `did:plc`, a rotation key of ours.
pub async fn check_points_here(identities: &Identities, did: &Did, signing_key: &PublicKey) -> Result<()> {
    identities.resolver.forget(did);
    if is_plc(did) {
        return check_hosted_data(identities, &plc::head(identities.resolver, did).await?.1, signing_key).await;
    }
    let document = resolve_did(identities.resolver, did, Freshness::Fresh).await?;
    check_host_and_key(identities.config, document.pds(), document.key(document::SIGNING_KEY), signing_key)
}

async fn check_hosted_data(identities: &Identities, data: &Data, signing_key: &PublicKey) -> Result<()> {
    if RotationKeys::load(identities).await?.listed_in(data).is_none() {
        return Err(Error::invalid("Rotation keys do not include server's rotation key"));
    }
    let key = data.verification_methods.get(document::SIGNING_KEY).and_then(|key| key.parse().ok());
    check_host_and_key(identities.config, data.pds(), key, signing_key)
}

pub(super) fn check_host(config: &Config, pds: Option<&str>) -> Result<()> {
    let here = config.server.public_url.as_str();
    if pds.map(|pds| pds.trim_end_matches('/')) != Some(here) {
        let expected = format!("Incorrect atproto_pds service: it must be an {} at {here}", document::PDS_TYPE);
        return Err(Error::invalid(expected));
    }
    Ok(())
}

fn check_host_and_key(
    config: &Config,
    pds: Option<&str>,
    key: Option<PublicKey>,
    signing_key: &PublicKey,
) -> Result<()> {
    check_host(config, pds)?;
    if key.as_ref() != Some(signing_key) {
        return Err(Error::invalid(format!("Incorrect signing key: the account signs with {signing_key}")));
    }
    Ok(())
}

pub(super) fn is_plc(did: &Did) -> bool {
    did.method() == "plc"
}

/// Gives the account a handle, hosted or its own domain. Giving it the one that it has announces it again.
/// An operator may give it a reserved one.
pub async fn update_handle(
    identities: &'static Identities,
    account: &Account,
    handle: &Handle,
    by: Requester<'_>,
) -> Result<()> {
    let reserved = match by {
        Requester::Owner if *handle != account.handle => Reserved::Refuse,
        Requester::Owner | Requester::Operator(_) => Reserved::Allow,
    };
    handle::check(identities, handle, Some(&account.did), reserved).await?;
    let operation = if is_plc(&account.did) {
        next_operation(identities, account, |data| data.set_handle(handle.as_str())).await?
    } else if resolve_did(identities.resolver, &account.did, Freshness::Fresh).await?.handle() == Some(handle) {
        None
    } else {
        return Err(Error::invalid("DID is not properly configured for handle: add it to the DID document first"));
    };

    let tx = identities.db.begin().await?;
    let (lock, account) = account::lock(&tx, account.id).await?;
    journal::ensure_unclaimed(&tx, handle).await?;
    let effect = Effect::Handle(handle.clone());
    store(&tx, &account, operation.as_ref(), &effect).await?;
    // After the claim is stored, so that a sign-up either sees the claim or is seen here.
    if effect::is_anothers(&tx, handle, &account).await? {
        return Err(account::handle_taken(handle));
    }
    let details = json!({"before": account.handle, "after": handle});
    by.audit(&tx, "atoll.accounts.handle", &account.did, details).await?;
    let events = apply_if_immediate(identities, lock, &account, operation, effect).await?;
    finish(identities, tx, account.id, events).await
}

/// Puts `key` into the account's DID document. If it was reserved here, the account also starts to sign with it.
/// Any other key would stop its commits from verifying, so an active account is refused one.
pub async fn update_signing_key(
    identities: &'static Identities,
    account: &Account,
    key: PublicKey,
    actor: &Actor,
) -> Result<()> {
    change_signing_key(identities, account, key, None, actor).await
}

/// The same, with the `secret` of a key that was not reserved.
pub(super) async fn change_signing_key(
    identities: &'static Identities,
    account: &Account,
    key: PublicKey,
    secret: Option<SigningKey>,
    actor: &Actor,
) -> Result<()> {
    let operation = if is_plc(&account.did) {
        let change =
            |data: &mut Data| drop(data.verification_methods.insert(document::SIGNING_KEY.into(), key.to_string()));
        next_operation(identities, account, change).await?
    } else if resolve_did(identities.resolver, &account.did, Freshness::Fresh).await?.key(document::SIGNING_KEY)
        == Some(key)
    {
        None
    } else {
        return Err(Error::invalid(format!(
            "This server cannot edit a did:web: add the key to the DID document first ({key})"
        )));
    };

    let tx = identities.db.begin().await?;
    let (lock, account) = account::lock(&tx, account.id).await?;
    let before = account.signing_key(identities.vault)?.public();
    let effect = match account::reserved_key::take(identities.accounts.vault, &tx, &key).await?.or(secret) {
        Some(secret) => Effect::SigningKey(identities.vault.seal_key(&secret, &account.did)),
        None if key == before || !account.status.is_active() => Effect::Announce,
        None => {
            return Err(Error::invalid(
                "This server cannot sign with that key: get one from reserveSigningKey, or deactivate the account first",
            ));
        }
    };
    store(&tx, &account, operation.as_ref(), &effect).await?;
    let details = json!({"before": before, "after": key});
    Requester::Operator(actor).audit(&tx, "atoll.accounts.signing_key", &account.did, details).await?;
    let events = apply_if_immediate(identities, lock, &account, operation, effect).await?;
    finish(identities, tx, account.id, events).await
}

/// The parts of a DID's state to replace.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    rotation_keys: Option<Vec<String>>,
    also_known_as: Option<Vec<String>>,
    verification_methods: Option<BTreeMap<String, String>>,
    services: Option<BTreeMap<String, Service>>,
}

/// Signs whatever the owner asks for in exchange for a mailed code, and leaves it to them to publish.
pub async fn sign_operation(
    identities: &'static Identities,
    account: &Account,
    code: &str,
    changes: Changes,
) -> Result<Operation> {
    let (prev, current) = settled_head(identities, account).await?;
    let kept = current.clone();
    let next = Data {
        rotation_keys: changes.rotation_keys.unwrap_or(kept.rotation_keys),
        also_known_as: changes.also_known_as.unwrap_or(kept.also_known_as),
        verification_methods: changes.verification_methods.unwrap_or(kept.verification_methods),
        services: changes.services.unwrap_or(kept.services),
    };
    let operation = RotationKeys::load(identities).await?.sign(Some(prev), &current, &next)?;
    // Spent last, so that a mistake in the request or an outage of the directory does not cost the code.
    let tx = identities.db.begin().await?;
    account::code::spend(identities.accounts.config, &tx, account.id, account::code::Purpose::PlcOperation, code)
        .await?;
    if next.rotation_keys != current.rotation_keys {
        alert::queue(identities.accounts, &tx, account.id, Change::RotationKeys).await?;
    }
    tx.commit().await.map(|()| operation)
}

/// Publishes an operation that somebody else signed, unless it would leave the account unusable here.
pub async fn submit_operation(identities: &'static Identities, account: &Account, operation: Operation) -> Result<()> {
    clear_journal(identities, account).await?;
    operation.check_limits().map_err(|error| Error::invalid(error.to_string()))?;
    let data = operation.data.as_ref().ok_or_else(|| Error::invalid("Invalid operation: it is a tombstone"))?;
    // An earlier change may just have been settled.
    let account = account::get(&identities.db.conn().await?, account.did.as_str()).await?;
    check_hosted_data(identities, data, &account.signing_key(identities.vault)?.public()).await?;
    if data.also_known_as.first() != Some(&format!("at://{}", account.handle)) {
        return Err(Error::invalid(format!(
            "Incorrect handle in alsoKnownAs: at://{} must come first",
            account.handle
        )));
    }
    // An operation may also undo a tombstone, so a DID without a readable state is no reason to refuse it.
    let current = plc::head(identities.resolver, &account.did).await;
    let tx = identities.db.begin().await?;
    journal::store(&tx, account.id, &operation, &Effect::Announce).await?;
    if !current.is_ok_and(|(_, current)| current.rotation_keys == data.rotation_keys) {
        alert::queue(identities.accounts, &tx, account.id, Change::RotationKeys).await?;
    }
    tx.commit().await?;
    journal::settle(identities, account.id).await
}

/// The operation that makes `change` to the account's `did:plc`; none if that would change nothing.
pub(super) async fn next_operation(
    identities: &'static Identities,
    account: &Account,
    change: impl FnOnce(&mut Data),
) -> Result<Option<Operation>> {
    let (prev, current) = settled_head(identities, account).await?;
    let mut next = current.clone();
    change(&mut next);
    if next == current {
        return Ok(None);
    }
    Ok(Some(RotationKeys::load(identities).await?.sign(Some(prev), &current, &next)?))
}

/// The operation that the account's next one must follow, and the state that it left.
pub(super) async fn settled_head(identities: &'static Identities, account: &Account) -> Result<(Cid, Data), Failure> {
    clear_journal(identities, account).await?;
    plc::head(identities.resolver, &account.did).await
}

/// Settles an earlier operation, since the next must know what it follows.
async fn clear_journal(identities: &'static Identities, account: &Account) -> Result<(), Failure> {
    if !is_plc(&account.did) {
        return Err(Failure::NotPlc);
    }
    match journal::attempt(identities, account.id, None).await? {
        Publication::Unknown(outage) => Err(Failure::EarlierUnconfirmed(outage)),
        Publication::Published | Publication::Dropped(_) => Ok(()),
    }
}

async fn store(tx: &Tx, account: &Account, operation: Option<&Operation>, effect: &Effect) -> Result<()> {
    match operation {
        Some(operation) => journal::store(tx, account.id, operation, effect).await,
        None => Ok(()),
    }
}

/// Without an operation the document is as it should be already, and the effect is immediate.
async fn apply_if_immediate(
    identities: &'static Identities,
    lock: Lock<'_>,
    account: &Account,
    operation: Option<Operation>,
    effect: Effect,
) -> Result<Option<Vec<Event>>> {
    if operation.is_some() {
        return Ok(None);
    }
    identities.resolver.forget(&account.did);
    effect.apply(identities, lock, account).await.map(Some)
}

/// Commits with the events of an immediate effect, or else goes on to publish the stored operation.
async fn finish(identities: &'static Identities, tx: Tx, id: AccountId, events: Option<Vec<Event>>) -> Result<()> {
    if let Some(events) = events {
        return firehose::commit(identities.firehose, tx, &events).await;
    }
    tx.commit().await?;
    journal::settle(identities, id).await
}
