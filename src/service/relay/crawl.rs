//! `com.atproto.sync.requestCrawl`, as this host sends it.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Relaying, Relays, ask, is_error,
    refusal::{self, Reason},
    url_of,
};
use crate::base::{
    audit::{self, Actor},
    config::Origin,
    db::Db,
    error::Result,
    metrics,
    outbound::{Outbound, Request},
};

/// Indigo probes this host for up to five seconds before it answers.
const TIMEOUT: Duration = Duration::from_secs(10);

protocol::words! {
    pub enum CrawlResult {
        Accepted = "accepted",
        HostBanned = "host_banned",
        Unavailable = "unavailable",
        Rejected = "rejected",
    }
}

#[derive(Serialize)]
pub struct CrawlReport {
    hostname: &'static str,
    pub relays: Vec<Answer>,
}

#[derive(Serialize)]
pub struct Answer {
    pub relay: &'static str,
    pub outcome: CrawlResult,
    #[serde(skip)]
    reason: Reason,
}

impl CrawlReport {
    pub fn count(&self, outcome: CrawlResult) -> usize {
        self.relays.iter().filter(|answer| answer.outcome == outcome).count()
    }

    /// Keeps the reason of each refusal, and forgets that of each relay that has now accepted.
    pub async fn keep_reasons(&self, db: &Db) -> Result<()> {
        for Answer { relay, outcome, reason } in &self.relays {
            match outcome {
                CrawlResult::Accepted => refusal::forget(db, relay).await?,
                _ => refusal::note(db, relay, outcome.as_str(), reason).await?,
            }
        }
        Ok(())
    }
}

/// Asks each relay once, in turn.
pub async fn request(relaying: &Relaying, relays: &Relays) -> CrawlReport {
    let mut report = CrawlReport { hostname: relays.hostname, relays: Vec::new() };
    for &relay in &relays.origins {
        let answer = request_one(relaying.outbound, relay, relays.hostname).await;
        metrics::counters().relay_crawls_total.with_label_values(&[answer.outcome.as_str()]).inc();
        report.relays.push(answer);
    }
    report
}

async fn request_one(outbound: &Outbound, relay: &'static Origin, hostname: &str) -> Answer {
    let request = Request::post_json(url_of(relay, "requestCrawl"), &json!({ "hostname": hostname }));
    let answer = ask(outbound, relay, request.timeout(TIMEOUT)).await;
    let outcome = match &answer {
        Ok(answer) if answer.status().is_success() => CrawlResult::Accepted,
        // The lexicon has the first name, and Indigo sends the second.
        Ok(answer) if is_error(answer, "HostBanned") || is_error(answer, "DomainBan") => CrawlResult::HostBanned,
        Ok(answer) if !answer.status().is_server_error() => CrawlResult::Rejected,
        _ => CrawlResult::Unavailable,
    };
    Answer { relay: relay.as_str(), outcome, reason: Reason::of(&answer) }
}

/// An operator's request, whose audit entry has committed before anything is sent.
pub struct Attempt(i64);

impl Attempt {
    pub async fn record(db: &Db, relays: &Relays) -> Result<Self> {
        let origins: Vec<_> = relays.origins.iter().map(|origin| origin.as_str()).collect();
        record(db, json!({ "phase": "attempt", "hostname": relays.hostname, "relays": origins })).await.map(Self)
    }

    pub async fn complete(self, db: &Db, report: &CrawlReport) -> Result<()> {
        record(db, json!({ "phase": "completion", "attemptId": self.0, "outcomes": report.relays })).await?;
        report.keep_reasons(db).await
    }
}

async fn record(db: &Db, details: Value) -> Result<i64> {
    audit::record_alone(db, &Actor::Operator, "atoll.relays.requestCrawl", details).await
}
