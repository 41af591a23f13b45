//! The worker's step: list the names that the settings call for, drop the others, and see to one that is due.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Acme,
    authority::Authority,
    failure::Failure,
    order,
    plan::Kind,
    schedule::{self, HOUR},
};
use crate::{
    base::error::Result,
    service::certificates::leaf::{self, Leaf},
    store::certificate::{self, Entry, lease::Lease},
};

/// A `Retry-After` beyond the longest of the authority's limits is taken for a mistake.
const PAUSE_MAX: Duration = Duration::from_secs(7 * 86_400);
const STORE_ATTEMPTS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Done {
    Issued,
    /// The certificate needs no renewal yet.
    Checked,
    Failed,
}

pub struct Step {
    pub removed: u64,
    /// Nothing if no name was due.
    pub done: Option<Done>,
}

pub async fn step(acme: &Acme) -> Result<Step> {
    let db = acme.stores.db;
    acme.authority_checked.get_or_try_init(|| certificate::renew_unless_from(db, acme.directory.as_str())).await?;
    let mut entries = certificate::list(db).await?;
    let now = Timestamp::now();
    for name in acme.plan.standing().filter(|name| entries.iter().all(|entry| entry.name != *name)) {
        certificate::want(db, name, None).await?;
        acme.wake.notify_one();
    }
    // A name that these settings do not call for serves out its time. Another node's settings may still renew it.
    let ends_at = |entry: &Entry| entry.term.map_or(entry.created_at + 24 * HOUR, |term| term.expires_at);
    let spent = entries.iter().filter(|entry| acme.plan.kind(&entry.name).is_none() && ends_at(entry) < now);
    let removed = certificate::remove(db, &spent.map(|entry| entry.name.as_str()).collect::<Vec<_>>()).await?;

    entries.retain(|entry| entry.due_at <= now && !entry.busy && acme.plan.kind(&entry.name).is_some());
    entries.sort_by_key(|entry| (acme.plan.kind(&entry.name) == Some(Kind::Handle), entry.due_at));
    for entry in entries {
        if let Some(lease) = Lease::take(db, &entry.name).await? {
            return Ok(Step { removed, done: Some(attend(acme, lease).await?) });
        }
    }
    Ok(Step { removed, done: None })
}

async fn attend(acme: &Acme, mut lease: Lease) -> Result<Done> {
    let authority = Authority::new(acme);
    let outcome = tokio::select! {
        outcome = check_or_order(acme, &authority, &lease) => outcome,
        () = lease.keep() => return Ok(Done::Checked),
    };
    let failure = match outcome {
        Ok(Done::Issued) => return acme.refresh().await.map(|()| Done::Issued),
        Ok(done) => return Ok(done),
        Err(failure) => failure,
    };
    let pause = match failure {
        Failure::Limit(_) => HOUR,
        Failure::Outage(_) | Failure::Local(_) => {
            lease.outages += 1;
            schedule::after_outage(lease.outages)
        }
        Failure::Refused(_) | Failure::Hook(_) | Failure::Unusable(_) => {
            lease.refusals += 1;
            schedule::after_refusal(lease.refusals)
        }
    };
    let pause = pause.max(authority.asked_to_wait().unwrap_or_default()).min(PAUSE_MAX);
    tracing::warn!(name = lease.entry.name, error = %failure, retry_in = ?pause, "cannot get a certificate");
    lease.failed(&failure.to_string(), pause).await.map(|()| Done::Failed)
}

async fn check_or_order(acme: &Acme, authority: &Authority, lease: &Lease) -> Result<Done, Failure> {
    let directory = acme.directory.as_str();
    let from_here = lease.current.as_ref().filter(|(_, issuer)| issuer == directory);
    let id = from_here.and_then(|(chain, _)| Leaf::read(chain).ok()?.id);
    if let Some(term) = lease.entry.term.filter(|term| term.renew_at > Timestamp::now()) {
        let advice = match &id {
            Some(id) => authority.advice(id).await,
            None => Ok(None),
        };
        let (renew_at, ask_in) = match advice {
            Ok(Some((window, asked))) => (schedule::advised(term, &window), schedule::next_advice(asked)),
            Ok(None) => (term.renew_at, schedule::next_advice(None)),
            Err(error) => {
                tracing::info!(name = lease.entry.name, %error, "no advice on when to renew a certificate");
                (term.renew_at, schedule::next_advice(authority.asked_to_wait().or(Some(HOUR))))
            }
        };
        lease.postpone(renew_at, renew_at.min(Timestamp::now() + ask_in)).await?;
        return Ok(Done::Checked);
    }

    let pair = order::obtain(acme, authority, lease, id).await?;
    let unusable =
        |why: String| Failure::Unusable(format!("the authority sent a certificate that cannot serve: {why}"));
    let new = leaf::certified(&pair).and_then(|_| Leaf::read(&pair.chain));
    let new = new.map_err(|error| unusable(error.to_string()))?;
    let now = Timestamp::now();
    if new.expires_at <= now {
        return Err(unusable(format!("by this machine's clock it expired at {}", new.expires_at)));
    }
    let term = schedule::term(new.starts_at, new.expires_at, now);
    // The authority issues few copies of one certificate, so this one is held through a short outage of the database.
    let mut attempts = 1;
    while let Err(error) = lease.issued(acme.stores.vault, &pair, directory, term).await {
        if attempts == STORE_ATTEMPTS {
            return Err(error.into());
        }
        attempts += 1;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    tracing::info!(name = lease.entry.name, expires_at = %term.expires_at, "got a certificate");
    Ok(Done::Issued)
}
