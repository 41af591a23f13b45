//! What each relay makes of this host, set against what is true here.

use std::time::Duration;

use codec::{Did, Tid};
use futures_util::future::join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Relaying, Relays, ask,
    crawl::CrawlResult,
    is_error,
    refusal::{self, Refusal},
    url_of,
};
use crate::{
    base::{
        config::{Config, Origin},
        db::Conn,
        error::Result,
        metrics,
        outbound::{Outbound, Request},
    },
    store::{
        account::{self, Status},
        firehose::{self, Position, retention::ADVANCE_MAX},
        repo,
    },
};

/// Relays report a cursor that they save only now and then, so a shorter wait is no sign of trouble.
const CURSOR_GRACE: Duration = Duration::from_secs(300);

/// How many accounts Indigo takes from a new host.
const USUAL_ACCOUNT_LIMIT: i64 = 100;
/// Each relay is asked about this many of the newest accounts, which are the first that its limit shuts out.
const SAMPLED: usize = 5;

const NOT_FOUND: &str = "not_found";
const UNAVAILABLE: &str = "unavailable";
const OTHER: &str = "other";
/// A relay's own words are never copied: a state that is not listed is `other`.
const HOST_STATES: [&str; 8] = ["active", "idle", "offline", "throttled", "banned", NOT_FOUND, UNAVAILABLE, OTHER];
const REPO_STATES: [&str; 7] =
    ["takendown", "suspended", "deleted", "deactivated", "desynchronized", "throttled", "host-throttled"];

#[derive(Serialize)]
pub struct Report {
    hostname: &'static str,
    healthy: bool,
    sequence: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<Hosted>,
    relays: Vec<HostView>,
}

#[derive(Serialize)]
struct Hosted {
    did: Did,
    status: Status,
    rev: Tid,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HostView {
    relay: &'static str,
    status: &'static str,
    cursor: Option<i64>,
    /// Sequence numbers by which the cursor trails; negative if it is in our future.
    lag: Option<i64>,
    account_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_refusal: Option<Refusal>,
    #[serde(flatten)]
    finding: Option<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<RepoView>,
}

#[derive(Serialize)]
struct RepoView {
    status: &'static str,
    rev: Option<Tid>,
    #[serde(flatten)]
    finding: Option<Finding>,
}

#[derive(Serialize)]
struct Finding {
    problem: &'static str,
    repair: String,
}

fn finding(problem: &'static str, repair: impl Into<String>) -> Option<Finding> {
    Some(Finding { problem, repair: repair.into() })
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HostStatus {
    status: Option<String>,
    seq: Option<i64>,
    account_count: Option<i64>,
    /// The relay does not say this of a host. We work it out.
    #[serde(skip)]
    drops_accounts: bool,
}

#[derive(Deserialize)]
struct RepoStatus {
    active: bool,
    status: Option<String>,
    rev: Option<String>,
}

/// Asks all relays at once, about the host and about `did` if there is one.
pub async fn report(relaying: &Relaying, relays: &Relays, did: Option<&Did>) -> Result<Report> {
    let account = match did {
        Some(did) => Some(account::get(&relaying.db.conn().await?, did.as_str()).await?),
        None => None,
    };
    let newest = account::newest_active(relaying.db, USUAL_ACCOUNT_LIMIT + 1).await?;
    let asking = relays.origins.iter().map(async |&relay| {
        let host = async {
            let host = host_status(relaying.outbound, relay, relays.hostname).await?;
            let drops_accounts = drops_accounts(relaying.outbound, relay, &host, &newest).await;
            Ok::<_, &str>(HostStatus { drops_accounts, ..host })
        };
        tokio::join!(host, async { Some(repo_status(relaying.outbound, relay, did?.as_str()).await) })
    });
    let answers = join_all(asking).await;

    // Read after the relays have answered, or one that keeps up could seem to be ahead.
    let conn = relaying.db.conn().await?;
    let log = firehose::position(&conn).await?;
    let hosted = match account {
        Some(account) => {
            let rev = repo::summary(&conn, account.id).await?.rev;
            Some(Hosted { did: account.did, status: account.status, rev })
        }
        None => None,
    };
    let mut views = Vec::new();
    for (&relay, (host, repo)) in relays.origins.iter().zip(answers) {
        let account = repo.zip(hosted.as_ref()).map(|(answer, hosted)| RepoView::new(answer, hosted));
        views.push(HostView { account, ..HostView::new(relaying, &conn, relay, host, log).await? });
    }
    let healthy =
        views.iter().all(|view| view.finding.is_none() && view.account.iter().all(|repo| repo.finding.is_none()));
    Ok(Report { hostname: relays.hostname, healthy, sequence: log.newest, account: hosted, relays: views })
}

/// Each relay that gives its cursor, with that cursor.
pub(super) async fn ask_cursors(relaying: &Relaying, relays: &Relays) -> Vec<(&'static str, i64)> {
    let asking = relays.origins.iter().map(async |&relay| {
        let host = host_status(relaying.outbound, relay, relays.hostname).await.ok()?;
        Some((relay.as_str(), host.seq.filter(|&seq| seq >= 0)?))
    });
    join_all(asking).await.into_iter().flatten().collect()
}

/// Indigo calls a host active however many of its accounts it throttles, so only the accounts can show that.
async fn drops_accounts(outbound: &Outbound, relay: &Origin, host: &HostStatus, newest: &[String]) -> bool {
    let answers = join_all(newest.iter().take(SAMPLED).map(|did| repo_status(outbound, relay, did))).await;
    let is_full = host.account_count == Some(USUAL_ACCOUNT_LIMIT) && newest.len() as i64 > USUAL_ACCOUNT_LIMIT;
    answers.iter().any(|answer| match answer {
        Ok(repo) => matches!(repo.status.as_deref(), Some("throttled" | "host-throttled")),
        // A relay may instead keep no record of the accounts beyond its limit.
        Err(_) => is_full,
    })
}

async fn host_status(outbound: &Outbound, relay: &Origin, hostname: &str) -> Result<HostStatus, &'static str> {
    query(outbound, relay, "getHostStatus", ("hostname", hostname), "HostNotFound").await
}

async fn repo_status(outbound: &Outbound, relay: &Origin, did: &str) -> Result<RepoStatus, &'static str> {
    query(outbound, relay, "getRepoStatus", ("did", did), "RepoNotFound").await
}

/// Fails with the state that stands for the failure.
async fn query<T: DeserializeOwned>(
    outbound: &Outbound,
    relay: &Origin,
    method: &str,
    (name, value): (&str, &str),
    unknown: &str,
) -> Result<T, &'static str> {
    let mut url = url_of(relay, method);
    url.query_pairs_mut().append_pair(name, value);
    match ask(outbound, relay, Request::get(url)).await {
        Ok(answer) if answer.status().is_success() => serde_json::from_slice(answer.body()).map_err(|_| UNAVAILABLE),
        Ok(answer) if is_error(&answer, unknown) => Err(NOT_FOUND),
        _ => Err(UNAVAILABLE),
    }
}

fn listed(states: &[&'static str], said: Option<&str>) -> &'static str {
    states.iter().find(|&&state| Some(state) == said).unwrap_or(&OTHER)
}

impl HostView {
    async fn new(
        relaying: &Relaying,
        conn: &Conn,
        relay: &'static Origin,
        answer: Result<HostStatus, &'static str>,
        log: Position,
    ) -> Result<Self> {
        let status = answer.as_ref().map_or_else(|state| *state, |host| listed(&HOST_STATES, host.status.as_deref()));
        let HostStatus { seq, account_count, drops_accounts, .. } = answer.unwrap_or_default();
        let last_refusal = refusal::last(conn, relay.as_str()).await?;
        let refused = last_refusal.as_ref().map(|refusal| refusal.outcome.as_str());
        let is_unread = matches!(status, NOT_FOUND | "idle" | "offline");
        let is_banned = status == "banned" || (is_unread && refused == Some(CrawlResult::HostBanned.as_str()));
        let saw_nothing = log.stored > 0 && seq.map_or(account_count == Some(0), |seq| seq <= 0);
        let cursor = seq.filter(|&seq| seq >= 0);
        let lag = cursor.map(|cursor| cursor.clamp(log.stored, log.newest) - cursor);
        let waited = match cursor {
            Some(cursor) => firehose::age_of_next(conn, cursor).await?.unwrap_or_default(),
            None => Duration::ZERO,
        };
        let lost = cursor.is_some_and(|cursor| cursor < log.floor) || waited > relaying.config.firehose.replay;
        let finding = match (status, cursor.filter(|&cursor| cursor > log.newest)) {
            (UNAVAILABLE, _) => finding("The relay gave no usable answer.", "Check its URL, and ask again later."),
            _ if is_banned => finding("The relay has banned this host.", "Ask the relay's operator to lift the ban."),
            (_, Some(ahead)) if ahead <= ADVANCE_MAX => finding(
                "The relay's cursor is past this host's sequence, as after a restore, so it takes no events.",
                format!(
                    "Run `atoll events advance --to {ahead}`, `atoll relays request-crawl` \
                     and `atoll repos announce --all --resign`."
                ),
            ),
            (_, Some(_)) => finding("The relay's cursor is impossibly high.", "Ask the relay's operator to reset it."),
            _ if is_unread && refused.is_some() => finding(
                "The relay is not reading from this host, and did not accept the last crawl request.",
                "Mend what `lastRefusal` in `atoll relays status` names, and run `atoll relays request-crawl`.",
            ),
            (NOT_FOUND, _) => finding("The relay does not know this host.", "Run `atoll relays request-crawl`."),
            ("throttled", _) => {
                finding("The relay is throttling this host.", "Ask the relay's operator for higher limits.")
            }
            _ if lost => finding(
                "The relay has missed events that can no longer be replayed.",
                "Run `atoll relays request-crawl` and `atoll repos announce --all`.",
            ),
            ("idle" | "offline", _) => {
                finding("The relay is not reading from this host.", "Run `atoll relays request-crawl`.")
            }
            _ if drops_accounts => finding(
                "The relay drops the events of accounts beyond its limit for this host, usually 100 at first.",
                "Ask the relay's operator for a higher account limit, then run `atoll repos announce --all`.",
            ),
            _ if saw_nothing => finding(
                "The relay has seen none of this host's events.",
                "Run `atoll repos announce --all`, as a relay starts with the events that follow its first connection. \
                 If nothing shows within five minutes, check that any reverse proxy passes WebSockets.",
            ),
            _ if waited > CURSOR_GRACE => finding(
                "The relay is more than five minutes behind.",
                "Run `atoll relays request-crawl`, and check that the reverse proxy passes WebSockets. \
                 If the relay stays behind, ask its operator for higher limits.",
            ),
            _ => None,
        };
        Ok(Self { relay: relay.as_str(), status, cursor, lag, account_count, last_refusal, finding, account: None })
    }
}

impl RepoView {
    fn new(answer: Result<RepoStatus, &'static str>, ours: &Hosted) -> Self {
        let status = match &answer {
            Ok(repo) if repo.active => "active",
            Ok(repo) => listed(&REPO_STATES, repo.status.as_deref()),
            Err(state) => state,
        };
        let rev = answer.ok().and_then(|repo| repo.rev?.parse::<Tid>().ok());
        let announce = |flag: &str| format!("Run `atoll repos announce {}{flag}`.", ours.did);
        let waited = Timestamp::now().as_microsecond() - ours.rev.unix_micros() as i64;
        let finding = match status {
            UNAVAILABLE => finding("The relay gave no usable answer about the account.", "Ask again later."),
            "active" if !ours.status.is_active() => finding("The relay takes the account to be active.", announce("")),
            _ if !ours.status.is_active() => None,
            "throttled" | "host-throttled" => finding(
                "The relay is throttling the account, usually as this host has more accounts than it allows.",
                "Ask the relay's operator for a higher account limit.",
            ),
            "takendown" | "suspended" => finding(
                "The relay has the account as taken down.",
                announce("") + " If that changes nothing, the relay's operator took it down.",
            ),
            NOT_FOUND => finding("The relay does not know the account.", announce("")),
            _ if rev > Some(ours.rev) => {
                finding("The relay has a newer revision than this host, as after a restore.", announce(" --resign"))
            }
            "active" if rev.is_none_or(|rev| rev == ours.rev) || waited < CURSOR_GRACE.as_micros() as i64 => None,
            "active" => finding("The relay has not taken the account's latest commit.", announce("")),
            _ => finding("The relay takes the account to be inactive.", announce("")),
        };
        Self { status, rev, finding }
    }
}

impl Report {
    /// Each relay that is not following this host, with the problem and its repair.
    pub fn problems(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.relays.iter().filter_map(|view| view.finding.as_ref().map(|it| (view.relay, it.problem, &*it.repair)))
    }

    /// Each relay that gave its cursor, with that cursor.
    pub fn cursors(&self) -> Vec<(&'static str, i64)> {
        self.relays.iter().filter_map(|view| Some((view.relay, view.cursor?))).collect()
    }

    /// Sets the gauges, and logs each problem.
    pub fn publish(&self) {
        for (place, view) in self.relays.iter().enumerate() {
            set_gauges(place, Some(view));
            if let Some(Finding { problem, repair }) = &view.finding {
                tracing::warn!(relay = view.relay, problem, repair, "a relay is not following this host");
            }
        }
    }
}

/// Makes each relay's series exist before it has been asked.
pub fn create_gauges(config: &Config) {
    (0..config.relays.distinct().count()).for_each(|place| set_gauges(place, None));
}

fn set_gauges(place: usize, view: Option<&HostView>) {
    let gauges = metrics::gauges();
    let place = place.to_string();
    for state in HOST_STATES {
        let is_current = view.is_some_and(|view| view.status == state);
        gauges.relay_host_status.with_label_values(&[&place, state]).set(is_current.into());
    }
    gauges.relay_healthy.with_label_values(&[&place]).set(view.is_none_or(|view| view.finding.is_none()).into());
    gauges.relay_lag_events.with_label_values(&[&place]).set(view.and_then(|view| view.lag).unwrap_or(0));
}
