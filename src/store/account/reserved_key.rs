//! Signing keys that are made before their account, so that a DID document can name one in advance.

use codec::Did;
use protocol::crypto::{Curve, PublicKey, SigningKey};

use super::Accounts;
use crate::base::{
    db::{Db, Row, Tx, delete_expired},
    error::{Error, Result},
    vault::Vault,
};

/// Holds a key for a day. Asking again for the same DID gives the same key, and renews it.
pub async fn reserve(accounts: &Accounts, did: Option<&Did>) -> Result<String> {
    let key = SigningKey::generate(Curve::K256);
    let public = key.public().to_string();
    let conn = accounts.db.conn().await?;
    conn.execute("DELETE FROM reserved_keys WHERE expires_at <= now()", &[]).await?;
    let sql = "INSERT INTO reserved_keys (public_key, did, sealed_key, expires_at)
        SELECT $1, $2::text, $3, now() + interval '1 day'
        WHERE (SELECT count(*) FROM reserved_keys WHERE (did = $2) IS NOT TRUE) < $4
        ON CONFLICT (did) DO UPDATE SET expires_at = excluded.expires_at RETURNING public_key";
    let sealed = accounts.vault.seal_key_in(&key, &public);
    let limit = i64::from(accounts.config.accounts.reserved_key_limit);
    let row = conn.query_opt(sql, &[&public, &did.map(Did::as_str), &sealed, &limit]).await?;
    let full = || Error::unavailable("Too many signing keys are reserved; try again later").retry_after(3600);
    Ok(row.ok_or_else(full)?.get(0))
}

/// Ends a reservation and hands over its key.
pub async fn take(vault: &Vault, tx: &Tx, public: &PublicKey) -> Result<Option<SigningKey>> {
    let sql = "DELETE FROM reserved_keys WHERE public_key = $1 RETURNING public_key, sealed_key";
    open(vault, tx.query_opt(sql, &[&public.to_string()]).await?)
}

pub async fn take_for(vault: &Vault, tx: &Tx, did: &Did) -> Result<Option<SigningKey>> {
    let sql = "DELETE FROM reserved_keys WHERE did = $1 RETURNING public_key, sealed_key";
    open(vault, tx.query_opt(sql, &[&did.as_str()]).await?)
}

/// Forgets up to `limit` keys that nobody came for.
pub async fn prune(db: &Db, limit: u32) -> Result<u64> {
    db.execute(delete_expired!("reserved_keys", "public_key"), &[&i64::from(limit)]).await
}

fn open(vault: &Vault, row: Option<Row>) -> Result<Option<SigningKey>> {
    row.map(|row| vault.open_key_in(row.get("sealed_key"), row.get("public_key")).map_err(Error::internal)).transpose()
}
