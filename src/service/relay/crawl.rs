//! `com.atproto.sync.requestCrawl`, as this host sends it.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Relaying, Relays, ask, is_error, url_of};
use crate::base::{
    audit::{self, Actor},
    config::Origin,
    db::Db,
    error::Result,
    metrics,
    outbound::{Outbound, Request},
};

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
}

impl CrawlReport {
    pub fn count(&self, outcome: CrawlResult) -> usize {
        self.relays.iter().filter(|answer| answer.outcome == outcome).count()
    }
}

/// Asks each relay once, in turn.
pub async fn request(relaying: &Relaying, relays: &Relays) -> CrawlReport {
    let mut report = CrawlReport { hostname: relays.hostname, relays: Vec::new() };
    for &relay in &relays.origins {
        let outcome = request_one(relaying.outbound, relay, relays.hostname).await;
        metrics::counters().relay_crawls_total.with_label_values(&[outcome.as_str()]).inc();
        report.relays.push(Answer { relay: relay.as_str(), outcome });
    }
    report
}

async fn request_one(outbound: &Outbound, relay: &Origin, hostname: &str) -> CrawlResult {
    match ask(outbound, relay, Request::post_json(url_of(relay, "requestCrawl"), &json!({ "hostname": hostname })))
        .await
    {
        Some(answer) if answer.status().is_success() => CrawlResult::Accepted,
        Some(answer) if is_error(&answer, "HostBanned") => CrawlResult::HostBanned,
        Some(answer) if !answer.status().is_server_error() => CrawlResult::Rejected,
        _ => CrawlResult::Unavailable,
    }
}

/// An operator's request, whose audit entry has committed before anything is sent.
pub struct Attempt(i64);

impl Attempt {
    pub async fn record(db: &Db, relays: &Relays) -> Result<Self> {
        let origins: Vec<_> = relays.origins.iter().map(|origin| origin.as_str()).collect();
        record(db, json!({ "phase": "attempt", "hostname": relays.hostname, "relays": origins })).await.map(Self)
    }

    pub async fn complete(self, db: &Db, report: &CrawlReport) -> Result<()> {
        record(db, json!({ "phase": "completion", "attemptId": self.0, "outcomes": report.relays })).await.map(drop)
    }
}

async fn record(db: &Db, details: Value) -> Result<i64> {
    audit::record_alone(db, &Actor::Operator, "atoll.relays.requestCrawl", details).await
}
