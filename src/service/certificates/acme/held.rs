//! This node's copy of the certificates, from which handshakes are served.

use std::{collections::HashSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::RwLock;
use rustls::sign::CertifiedKey;

use super::{Acme, plan::Kind, status};
use crate::{
    base::{error::Result, log},
    service::certificates::leaf,
    store::{
        account,
        certificate::{self, Entry, Term},
    },
};

const REFRESH_EVERY: Duration = Duration::from_secs(5);
/// How long a handshake waits for an order. The order goes on without it.
const WAIT_MAX: Duration = Duration::from_secs(20);
const WAIT_STEP: Duration = Duration::from_millis(500);

/// By name. A wildcard is under its name without the star, so that a look-up allocates nothing.
#[derive(Default)]
pub struct Held(RwLock<foldhash::HashMap<String, (Term, Arc<CertifiedKey>)>>);

fn key(name: &str) -> &str {
    name.trim_start_matches('*')
}

impl Held {
    /// The name's own certificate or a wildcard, whichever lasts longer, and when that expires.
    fn get(&self, name: &str) -> Option<(Timestamp, Arc<CertifiedKey>)> {
        let held = self.0.read();
        let found = held.get(name).into_iter().chain(name.find('.').and_then(|dot| held.get(&name[dot..])));
        found.max_by_key(|(term, _)| term.expires_at).map(|(term, certified)| (term.expires_at, certified.clone()))
    }

    fn working(&self, name: &str) -> Option<Arc<CertifiedKey>> {
        self.get(name).filter(|(expires_at, _)| *expires_at > Timestamp::now()).map(|(_, certified)| certified)
    }
}

impl Acme {
    /// `server_name` is in lower case. If its certificate is being ordered, or can be, this waits for that.
    pub async fn certificate_for(&self, server_name: Option<&str>) -> Option<Arc<CertifiedKey>> {
        let name = server_name.or(self.plan.hostname)?.trim_end_matches('.');
        if let Some(certified) = self.held.working(name) {
            return Some(certified);
        }
        if let Ok(Err(error)) = tokio::time::timeout(WAIT_MAX, Box::pin(self.wait_for(name))).await {
            log::sparingly("looking for a certificate", &error);
        }
        // An expired one tells the visitor more than a broken connection would.
        self.held.get(name).map(|(_, certified)| certified)
    }

    async fn wait_for(&self, name: &str) -> Result<()> {
        let wanted = self.plan.kind(name).map(|_| name).or_else(|| self.plan.wildcard_over(name));
        let Some(wanted) = wanted else { return Ok(()) };
        while self.is_coming(wanted).await? && self.held.working(name).is_none() {
            tokio::time::sleep(WAIT_STEP).await;
        }
        Ok(())
    }

    /// Takes what the database has for the name, or else asks for it. Returns whether to keep waiting.
    async fn is_coming(&self, name: &str) -> Result<bool> {
        let db = self.stores.db;
        let _turn = self.lookups.acquire().await;
        if let Some(entry) = certificate::find(db, name).await? {
            self.load(&entry).await?;
            // After a failure the next attempt is likely to fail too, so nobody waits for it.
            return Ok(entry.last_error.is_none() && (entry.busy || entry.due_at <= Timestamp::now() + WAIT_STEP));
        }
        if self.stores.config.operations.read_only {
            return Ok(false);
        }
        let mut owner = None;
        if self.plan.kind(name) == Some(Kind::Handle) {
            let Some(account) = account::find(&db.conn().await?, name).await?.filter(|found| found.status.is_active())
            else {
                return Ok(false);
            };
            owner = Some(account.id);
        }
        certificate::want(db, name, owner).await?;
        self.wake.notify_one();
        Ok(true)
    }

    /// Reads the entry's certificate, unless this node has it.
    async fn load(&self, entry: &Entry) -> Result<()> {
        let Some(term) = entry.term else { return Ok(()) };
        if self.held.0.read().get(key(&entry.name)).is_none_or(|(held, _)| held.issued_at != term.issued_at)
            && let Some(pair) = certificate::open(self.stores.db, self.stores.vault, &entry.name).await?
        {
            let certified = leaf::certified(&pair)?;
            self.held.0.write().insert(key(&entry.name).to_owned(), (term, certified));
        }
        Ok(())
    }

    /// Brings the copy and the gauges up to date. While the database is away, both stay as they are.
    pub async fn refresh(&self) -> Result<()> {
        let entries = certificate::list(self.stores.db).await?;
        for entry in &entries {
            if let Err(error) = self.load(entry).await {
                log::sparingly("reading a certificate", &error);
            }
        }
        let listed: HashSet<_> = entries.iter().map(|entry| key(&entry.name)).collect();
        self.held.0.write().retain(|name, _| listed.contains(name.as_str()));
        status::set_gauges(&self.plan, &entries);
        Ok(())
    }

    /// Runs for ever, on read-only nodes too.
    pub async fn follow(&self) {
        loop {
            tokio::time::sleep(REFRESH_EVERY).await;
            if let Err(error) = self.refresh().await {
                log::sparingly("listing certificates", &error);
            }
        }
    }
}
