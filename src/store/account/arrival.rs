//! The service token with which a DID moves in. It opens one account: a copy cannot open another after a deletion.

use codec::Did;
use jiff::Timestamp;
use protocol::crypto::{self, jwt::Token};
use serde::Deserialize;

use crate::base::{
    db::{Db, Tx, delete_expired},
    error::{Error, Kind, Result},
};

pub struct Arrival {
    pub did: Did,
    /// Of the signed part, as a signature has two valid forms.
    digest: [u8; 32],
    expires_at: Timestamp,
}

#[derive(Deserialize)]
struct Lifetime {
    exp: f64,
}

impl Arrival {
    /// `token` must have been verified as a service token of `did`.
    pub fn new(did: Did, token: &str) -> Result<Self> {
        let token = Token::parse(token).map_err(Error::internal)?;
        let Lifetime { exp } = token.claims().map_err(Error::internal)?;
        let expires_at = Timestamp::from_second(exp.ceil() as i64);
        let expires_at = expires_at.map_err(|_| Kind::BadJwt.because("jwt exp is out of range"))?;
        Ok(Self { did, digest: crypto::sha256(token.signed().as_bytes()), expires_at })
    }

    /// The token is good again if the transaction rolls back.
    pub async fn spend(&self, tx: &Tx) -> Result<()> {
        let sql = "INSERT INTO spent_service_tokens (digest, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let first_use = tx.execute(sql, &[&&self.digest[..], &self.expires_at]).await? == 1;
        first_use.then_some(()).ok_or_else(|| Kind::BadJwt.because("jwt has been used already"))
    }
}

/// Forgets up to `limit` tokens that have expired, the oldest first.
pub async fn prune(db: &Db, limit: u32) -> Result<u64> {
    let tx = db.begin_batch().await?;
    let deleted = tx.execute(delete_expired!("spent_service_tokens", "digest"), &[&i64::from(limit)]).await?;
    tx.commit().await.map(|()| deleted)
}
