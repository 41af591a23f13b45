//! How each name stands, for the operator and for the gauges.

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use url::Url;

use super::{
    Acme,
    plan::{self, Kind, Plan},
    zone::PROBE,
};
use crate::{
    base::{
        error::Result,
        metrics,
        outbound::{self, Trust},
    },
    store::certificate::{self, Entry},
};

const LOOKUPS_AT_ONCE: usize = 16;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub name: String,
    /// Nothing if the settings do not call for it. It then serves until it expires.
    pub kind: Option<Kind>,
    pub expires_at: Option<Timestamp>,
    pub renews_at: Option<Timestamp>,
    pub last_error: Option<String>,
    pub retries_at: Option<Timestamp>,
    /// As a line of a zone file.
    pub missing_record: Option<String>,
}

impl Standing {
    pub fn works(&self) -> bool {
        self.expires_at.is_some_and(|expires_at| expires_at > Timestamp::now())
    }
}

/// It includes the names that no node has listed yet.
pub async fn report(acme: &Acme) -> Result<Vec<Standing>> {
    let entries = certificate::list(acme.stores.db).await?;
    let unlisted = acme.plan.standing().filter(|name| entries.iter().all(|entry| entry.name != *name));
    let names = unlisted.map(|name| (name, None)).chain(entries.iter().map(|entry| (&*entry.name, Some(entry))));
    Ok(stream::iter(names).map(|(name, entry)| standing(acme, name, entry)).buffered(LOOKUPS_AT_ONCE).collect().await)
}

async fn standing(acme: &Acme, name: &str, entry: Option<&Entry>) -> Standing {
    let kind = acme.plan.kind(name);
    let term = entry.and_then(|entry| entry.term);
    let failing = entry.filter(|entry| entry.last_error.is_some());
    let missing_record = match kind {
        Some(Kind::Wildcard) => missing_delegation(acme, name).await,
        Some(Kind::Host) => missing_address(acme, name, name).await,
        Some(Kind::Handle) if failing.is_some() => {
            let domains = &acme.stores.config.identity.user_domains;
            let domain = domains.iter().find(|domain| domain.strip_from(name).is_some());
            missing_address(acme, name, &domain.map_or(name.to_owned(), |domain| format!("*{}", domain.as_str()))).await
        }
        Some(Kind::Handle) | None => None,
    };
    Standing {
        name: name.to_owned(),
        kind,
        expires_at: term.map(|term| term.expires_at),
        renews_at: term.filter(|_| kind.is_some()).map(|term| term.renew_at),
        last_error: failing.and_then(|entry| entry.last_error.clone()),
        retries_at: failing.map(|entry| entry.due_at),
        missing_record,
    }
}

/// Asks as the authority would, so the answer comes only if the record exists and a node can be reached.
async fn missing_delegation(acme: &Acme, wildcard: &str) -> Option<String> {
    let config = acme.stores.config;
    let zone = plan::challenge_name(wildcard);
    if config.acme.dns_listen.is_empty() {
        return None;
    }
    match acme.outbound.txt(&format!("{PROBE}.{zone}")).await {
        Ok(values) if values.iter().any(|value| value == config.server.did.as_str()) => None,
        Err(outbound::Error::Refused(_)) => None,
        _ => Some(format!("{zone}. IN NS {}.", acme.plan.name_server())),
    }
}

async fn missing_address(acme: &Acme, name: &str, record: &str) -> Option<String> {
    let found = acme.outbound.resolve(&Url::parse(&format!("https://{name}.")).ok()?, Trust::Operator).await;
    (found == Err(outbound::Error::NoSuchHost)).then(|| format!("{record}. IN A <this host's address>"))
}

pub(super) fn set_gauges(plan: &Plan, entries: &[Entry]) {
    let gauges = metrics::gauges();
    for (label, kind) in [("host", Kind::Host), ("wildcard", Kind::Wildcard), ("handle", Kind::Handle)] {
        let terms = entries.iter().filter(|entry| plan.kind(&entry.name) == Some(kind)).filter_map(|entry| entry.term);
        let first = terms.map(|term| term.expires_at.as_second()).min();
        gauges.certificate_expiry_time_seconds.with_label_values(&[label]).set(first.unwrap_or(0));
    }
    let unlisted = plan.standing().filter(|name| entries.iter().all(|entry| entry.name != *name));
    let waiting = entries.iter().filter(|entry| entry.term.is_none() && plan.kind(&entry.name).is_some());
    gauges.certificates_missing.set((unlisted.count() + waiting.count()) as i64);
}
