//! Resolving an account's identity again, and announcing it if it has changed elsewhere.

use codec::Handle;
use protocol::{
    crypto::{self, PublicKey, random},
    document,
};

use super::{
    Identities,
    lookup::{self, Identity},
    observed::{save, stored},
};
use crate::{
    base::{
        db::{AccountId, Db, Tx},
        error::Result,
    },
    resolve::{cache::Freshness, did::resolve_did},
    store::{
        account::{self, Account, Lock},
        firehose::{self, Event},
    },
};

/// How long a node has an account to itself. The worker's deadline is shorter.
pub const LEASE_SECONDS: u64 = 60;
/// How long all nodes then leave the account alone.
const COOLDOWN_SECONDS: u64 = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refreshed {
    Published,
    Unchanged,
    /// Another node has the account, or a later refresh or change came first.
    Skipped,
}

/// A node's exclusive right to refresh one account, by the database's clock.
struct Lease {
    account_id: AccountId,
    token: [u8; 16],
}

impl Lease {
    async fn claim(db: &Db, account_id: AccountId) -> Result<Option<Self>> {
        let sql = "INSERT INTO identity_leases AS old (account_id, token, expires_at)
                   SELECT id, $2, clock_timestamp() + make_interval(secs => $3) FROM accounts WHERE id = $1
                   ON CONFLICT (account_id) DO UPDATE SET token = excluded.token, expires_at = excluded.expires_at
                   WHERE old.expires_at <= clock_timestamp()";
        let lease = Self { account_id, token: random::bytes() };
        let tx = db.begin_batch().await?;
        let claimed = tx.execute(sql, &[&account_id, &&lease.token[..], &(LEASE_SECONDS as f64)]).await?;
        tx.commit().await?;
        Ok((claimed == 1).then_some(lease))
    }

    /// Starts the cooldown and keeps the row locked. False if the lease has expired or been replaced.
    async fn end(&self, tx: &Tx) -> Result<bool> {
        // The lock comes first, so that the expiry is judged after any wait for it.
        tx.execute("SELECT FROM identity_leases WHERE account_id = $1 FOR NO KEY UPDATE", &[&self.account_id]).await?;
        let sql = "UPDATE identity_leases SET token = NULL, expires_at = clock_timestamp() + make_interval(secs => $3)
                   WHERE account_id = $1 AND token = $2 AND expires_at > clock_timestamp()";
        Ok(tx.execute(sql, &[&self.account_id, &&self.token[..], &(COOLDOWN_SECONDS as f64)]).await? == 1)
    }
}

/// An identity as the network has it, and the version of the observation that it would replace.
struct Observation {
    identity: Identity,
    replaces: i64,
}

impl Observation {
    /// A source that is down is an error, not a change.
    async fn make(identities: &Identities, account: &Account) -> Result<Self> {
        let (replaces, _) = stored(&identities.db.conn().await?, account.id).await?;
        identities.resolver.forget(&account.did);
        let document = resolve_did(identities.resolver, &account.did, Freshness::Fresh).await?;
        let verified = lookup::handle_verifies(identities, &account.did, &document, Freshness::Fresh).await?;
        Ok(Self { identity: Identity::new(account.did.clone(), document, verified), replaces })
    }

    /// Stores what was seen, and says whether it is news.
    async fn record(&self, identities: &Identities, lock: Lock<'_>, account: &Account) -> Result<Refreshed> {
        let (version, known) = stored(lock.tx(), account.id).await?;
        if version != self.replaces || !account.status.is_active() {
            return Ok(Refreshed::Skipped);
        }
        let Identity { handle, did_doc, .. } = &self.identity;
        let seen = fingerprint(handle, did_doc.key(document::SIGNING_KEY), did_doc.pds());
        let here = identities.config.server.public_url.as_str();
        let expected = fingerprint(&account.handle, Some(account.signing_key(identities.vault)?.public()), Some(here));
        save(lock.tx(), account.id, Some(&seen)).await?;
        Ok(if seen == known.unwrap_or(expected) { Refreshed::Unchanged } else { Refreshed::Published })
    }

    async fn commit(&self, identities: &Identities, tx: Tx, id: AccountId, refreshed: Refreshed) -> Result<Refreshed> {
        let Identity { did, handle, .. } = &self.identity;
        let news = matches!(refreshed, Refreshed::Published).then(|| Event::identity(id, did, Some(handle)));
        firehose::commit(identities.firehose, tx, news.as_slice()).await.map(|()| refreshed)
    }
}

fn fingerprint(handle: &Handle, key: Option<PublicKey>, pds: Option<&str>) -> Vec<u8> {
    let key = key.map(|key| key.to_multibase()).unwrap_or_default();
    crypto::sha256(format!("{handle} {key} {}", pds.unwrap_or_default().trim_end_matches('/')).as_bytes()).to_vec()
}

/// At the owner's request, whatever the leases say.
pub async fn refresh(identities: &'static Identities, account: &Account) -> Result<Identity> {
    let observation = Observation::make(identities, account).await?;
    let tx = identities.db.begin().await?;
    let (lock, account) = account::lock(&tx, account.id).await?;
    let refreshed = observation.record(identities, lock, &account).await?;
    observation.commit(identities, tx, account.id, refreshed).await?;
    Ok(observation.identity)
}

/// For the worker. If this is cancelled, the lease is left to expire.
pub async fn refresh_leased(identities: &'static Identities, account: &Account) -> Result<Refreshed> {
    let Some(lease) = Lease::claim(identities.db, account.id).await? else { return Ok(Refreshed::Skipped) };
    let observation = Observation::make(identities, account).await;
    let tx = identities.db.begin_batch().await?;
    let (lock, account) = account::lock(&tx, account.id).await?;
    match (lease.end(&tx).await?, observation) {
        (false, _) => Ok(Refreshed::Skipped),
        (true, Ok(observation)) => {
            let refreshed = observation.record(identities, lock, &account).await?;
            observation.commit(identities, tx, account.id, refreshed).await
        }
        (true, Err(error)) => tx.commit().await.and(Err(error)),
    }
}
