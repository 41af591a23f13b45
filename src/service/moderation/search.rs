//! Finding accounts by what is known of them.

use std::time::Duration;

use ipnet::IpNet;
use jiff::{Timestamp, civil, tz::TimeZone};
use serde::Serialize;

use crate::{
    base::{
        audit::Actor,
        db::{AccountId, Conn, Db, Params, Row, Tx, column},
        error::{Error, Result},
    },
    store::account::{
        Status, invite,
        staff::{self, Power, Role},
        view::{self, AccountView},
    },
};

/// An account matches if it meets every condition that is given. Text ignores letter case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub status: Option<Status>,
    pub created_after: Option<Timestamp>,
    pub created_before: Option<Timestamp>,
    /// Any part of it.
    pub handle: Option<String>,
    /// The start of the address.
    pub email: Option<String>,
    /// It covers its subdomains.
    pub email_domain: Option<String>,
    /// The code that admitted it.
    pub invite: Option<String>,
    /// Where it signed up from, while that is kept.
    pub network: Option<IpNet>,
    /// The bulk takedown that holds it down.
    pub bulk: Option<i64>,
}

/// The conditions of a [`Filter`] on `accounts a`, as `$1` to `$9`. The planner drops those that are not given, and with
/// them the joins that nothing else needs.
macro_rules! matching {
    () => {
        " LEFT JOIN signup_networks n ON n.account_id = a.id
        WHERE ($1::text IS NULL OR a.status = $1)
            AND ($2::timestamptz IS NULL OR a.created_at >= $2) AND ($3::timestamptz IS NULL OR a.created_at < $3)
            AND ($4::text IS NULL OR a.handle LIKE $4) AND ($5::text IS NULL OR a.email LIKE $5)
            AND ($6::text IS NULL OR reverse('.' || split_part(a.email, '@', 2)) LIKE $6)
            AND ($7::text IS NULL OR a.invite_code = $7)
            AND ($8::text IS NULL OR n.network && $8::inet AND n.expires_at > now())
            AND ($9::int8 IS NULL OR a.bulk_takedown = $9) "
    };
}
pub(super) use matching;

impl Filter {
    /// Runs a statement that has `matching!()`, with `more` from `$10` on. `tx` comes from [`begin`].
    pub(super) async fn query(&self, tx: &Tx, sql: &str, more: &Params<'_>) -> Result<Vec<Row>> {
        let handle = words("handle", &self.handle, &['@'])?.map(|part| format!("%{}%", literally(&part)));
        let email = words("email address", &self.email, &[])?.map(|start| format!("{}%", literally(&start)));
        let domain = words("email domain", &self.email_domain, &['@', '*', '.'])?;
        let domain = domain.map(|domain| format!("{}.%", literally(&String::from_iter(domain.chars().rev()))));
        let invite = words("invite", &self.invite, &[])?.map(|code| invite::normalize(&code));
        let (status, network) = (self.status.map(Status::as_str), self.network.map(|network| network.to_string()));
        let Self { created_after, created_before, bulk, .. } = self;
        let own: &Params = &[&status, created_after, created_before, &handle, &email, &domain, &invite, &network, bulk];
        tx.query(sql, &[own, more].concat()).await
    }
}

/// Blank text is refused, as it is most likely a script's unset variable, and would match everyone.
fn words(name: &str, text: &Option<String>, ignored_start: &[char]) -> Result<Option<String>> {
    match text.as_deref().map(|text| text.trim().trim_start_matches(ignored_start).to_lowercase()) {
        Some(text) if text.is_empty() => Err(Error::invalid(format!("The {name} to look for is empty"))),
        text => Ok(text),
    }
}

/// For `LIKE`.
fn literally(text: &str) -> String {
    text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_")
}

/// A date, or a date and a time. Without an offset it is in UTC.
pub fn parse_time(text: &str) -> Result<Timestamp> {
    let text = text.trim();
    let in_utc = || text.parse::<civil::DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    let time = text.parse().or_else(|_| in_utc());
    let time =
        time.map_err(|_| Error::invalid("A time looks like 2026-03-01, 2026-03-01T09:30 or 2026-03-01T09:30+02:00"));
    // PostgreSQL holds fewer years.
    Ok(time?.max(Timestamp::UNIX_EPOCH))
}

/// A snapshot whose statements are planned for their values, as conditions that may be absent need.
pub(super) async fn begin(db: &Db, actor: &Actor, power: Power) -> Result<Tx> {
    let tx = db.snapshot(Duration::from_secs(30)).await?;
    tx.batch("SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL work_mem = '32MB'").await?;
    staff::permit(&tx, actor, power, None).await?;
    Ok(tx)
}

protocol::words! {
    pub enum Sort {
        Email = "email",
        Newest = "newest",
        Oldest = "oldest",
        /// The largest first.
        Storage = "storage",
    }
}

/// An account in a list.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    #[serde(flatten)]
    pub view: AccountView,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takedown_ref: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk_takedown: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Of its repository and its blobs.
    pub stored_bytes: i64,
}

#[derive(Serialize)]
pub struct Page {
    pub accounts: Vec<Found>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

macro_rules! by_age {
    ($past:literal, $order:literal) => {
        concat!(
            "SELECT a.id, (extract(epoch FROM a.created_at) * 1e6)::int8 AS key FROM accounts a",
            matching!(),
            "AND NOT a.pending AND ($11::timestamptz IS NULL OR (a.created_at, a.id) ",
            $past,
            " ($11, $12)) ORDER BY ",
            $order,
            " LIMIT $10"
        )
    };
}

const BY_EMAIL: &str = concat!(
    "SELECT a.id, a.email FROM accounts a",
    matching!(),
    "AND NOT a.pending AND ($11::text IS NULL OR a.email > $11) ORDER BY a.email LIMIT $10"
);

/// It reads the counters of all that match, as an index of them would cost each commit.
const BY_STORAGE: &str = concat!(
    "SELECT r.id, r.used_bytes + coalesce(b.bytes, 0) AS key
    FROM repos r LEFT JOIN blob_usage b ON b.account_id = r.id LEFT JOIN accounts a ON a.id = r.id",
    matching!(),
    "AND ($11::int8 IS NULL OR (r.used_bytes + coalesce(b.bytes, 0), r.id) < ($11, $12))
    ORDER BY key DESC, r.id DESC LIMIT $10"
);

/// Up to `limit` accounts, past the `cursor` of the page before.
pub async fn page(
    db: &Db,
    filter: &Filter,
    sort: Sort,
    cursor: Option<&str>,
    limit: u32,
    actor: &Actor,
) -> Result<Page> {
    let malformed = || Error::invalid("The cursor is not one that this order gave");
    let limit = i64::from(limit);
    let tx = begin(db, actor, Power::Look).await?;
    let rows = if sort == Sort::Email {
        filter.query(&tx, BY_EMAIL, &[&limit, &cursor]).await?
    } else {
        let parse = |cursor: &str| {
            let (key, id) = cursor.strip_prefix(sort.as_str())?.strip_prefix(':')?.split_once(':')?;
            key.parse::<i64>().ok().zip(id.parse::<i64>().ok())
        };
        let (key, id) = cursor.map(|cursor| parse(cursor).ok_or_else(malformed)).transpose()?.unzip();
        if sort == Sort::Storage {
            filter.query(&tx, BY_STORAGE, &[&limit, &key, &id]).await?
        } else {
            let time = key.map(Timestamp::from_microsecond).transpose().map_err(|_| malformed())?;
            let sql = match sort {
                Sort::Newest => by_age!("<", "a.created_at DESC, a.id DESC"),
                _ => by_age!(">", "a.created_at, a.id"),
            };
            filter.query(&tx, sql, &[&limit, &time, &id]).await?
        }
    };
    let cursor = rows.last().filter(|_| rows.len() as i64 == limit).map(|last| match sort {
        Sort::Email => last.get("email"),
        _ => format!("{}:{}:{}", sort.as_str(), last.get::<_, i64>("key"), last.get::<_, i64>("id")),
    });
    let accounts = by_ids(&tx, &column(&rows, |row| row.get("id"))).await?;
    tx.commit().await.map(|()| Page { accounts, cursor })
}

/// In the order of `ids`.
pub(super) async fn by_ids(conn: &Conn, ids: &[AccountId]) -> Result<Vec<Found>> {
    let sql = "SELECT a.did, a.bulk_takedown, (SELECT role FROM staff WHERE account_id = k.id) AS role,
            coalesce((SELECT used_bytes FROM repo_row(k.id)), 0) + coalesce((
                SELECT bytes FROM blob_usage WHERE account_id = k.id ORDER BY generation DESC LIMIT 1), 0) AS stored_bytes
        FROM unnest($1::int8[]) WITH ORDINALITY k (id, place),
            LATERAL (SELECT did, bulk_takedown FROM accounts WHERE id = k.id OFFSET 0) a ORDER BY k.place";
    let rows = conn.query(sql, &[&ids]).await?;
    let mut views = view::by_dids(conn, &column(&rows, |row| row.get("did"))).await?;
    let found = |row: &Row| {
        let did: &str = row.get("did");
        let view = views.swap_remove(views.iter().position(|view| view.did == did)?);
        Some(Found {
            status: view.status,
            takedown_ref: view.takedown_ref.clone(),
            bulk_takedown: row.get("bulk_takedown"),
            role: row.get("role"),
            stored_bytes: row.get("stored_bytes"),
            view,
        })
    };
    Ok(rows.iter().filter_map(found).collect())
}
