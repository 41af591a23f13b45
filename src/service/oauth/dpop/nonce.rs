//! Nonces that any node can check: a window of time and the epoch of the replay markers, under a shared secret.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use aws_lc_rs::hmac;
use data_encoding::BASE64URL_NOPAD;
use http::HeaderValue;
use subtle::ConstantTimeEq;

use crate::base::{
    db::Db,
    error::{Error, OauthCode, Result},
    runtime::unix_seconds,
};

const WINDOW_SECONDS: u64 = 100;
/// Past windows whose nonces still count, which gives a nonce five minutes at most.
pub(super) const WINDOWS_BEHIND: u32 = 2;
/// The next window counts too, for nodes whose clocks run a little apart.
pub(super) const WINDOWS_AHEAD: u32 = 1;
const NO_EPOCH: i64 = 0;

#[derive(Clone, Copy)]
pub struct Window {
    pub(super) number: u32,
    pub(super) epoch: i64,
}

pub struct Nonces {
    key: hmac::Key,
    /// As last seen in the database.
    epoch: AtomicI64,
}

impl Nonces {
    pub fn new(secret: &[u8]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, secret), epoch: AtomicI64::new(NO_EPOCH) }
    }

    /// The value of the `DPoP-Nonce` header.
    pub async fn current(&self, db: &Db) -> Result<HeaderValue> {
        if self.epoch.load(Relaxed) == NO_EPOCH {
            Box::pin(self.reload(db)).await?;
        }
        let nonce = self.encode(Window { number: current_window(), epoch: self.epoch.load(Relaxed) });
        HeaderValue::try_from(BASE64URL_NOPAD.encode(&nonce)).map_err(Error::internal)
    }

    pub(super) async fn reload(&self, db: &Db) -> Result<()> {
        self.epoch.store(epoch(db).await?, Relaxed);
        Ok(())
    }

    pub(super) fn check(&self, nonce: Option<&str>) -> Result<Window> {
        let live = current_window() - WINDOWS_BEHIND..=current_window() + WINDOWS_AHEAD;
        nonce.and_then(|nonce| self.decode(nonce)).filter(|window| live.contains(&window.number)).ok_or_else(stale)
    }

    fn encode(&self, window: Window) -> [u8; 30] {
        let mut nonce = [0; 30];
        nonce[..4].copy_from_slice(&window.number.to_be_bytes());
        nonce[4..12].copy_from_slice(&window.epoch.to_be_bytes());
        let tag = hmac::sign(&self.key, &nonce[..12]);
        nonce[12..].copy_from_slice(&tag.as_ref()[..18]);
        nonce
    }

    fn decode(&self, text: &str) -> Option<Window> {
        let nonce = BASE64URL_NOPAD.decode(text.as_bytes()).ok()?;
        let (number, rest) = nonce.split_first_chunk()?;
        let window = Window { number: u32::from_be_bytes(*number), epoch: i64::from_be_bytes(*rest.first_chunk()?) };
        bool::from(self.encode(window).ct_eq(&nonce[..])).then_some(window)
    }
}

pub(super) fn current_window() -> u32 {
    (unix_seconds() / WINDOW_SECONDS) as u32
}

pub(super) fn stale() -> Error {
    OauthCode::UseDpopNonce.because("The DPoP proof needs the nonce that is in the DPoP-Nonce header")
}

/// Starts an epoch if the last one was lost.
pub(super) async fn epoch(db: &Db) -> Result<i64> {
    let conn = db.conn().await?;
    let fresh: i64 = rand::random_range(1..i64::MAX);
    conn.execute("INSERT INTO dpop_epoch (epoch) VALUES ($1) ON CONFLICT DO NOTHING", &[&fresh]).await?;
    Ok(conn.query_one("SELECT epoch FROM dpop_epoch", &[]).await?.get(0))
}
