//! Reading the audit log.

use codec::Did;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::search;
use crate::{
    base::{
        audit::Actor,
        db::{Conn, Db, Params, Row},
        error::Result,
        runtime::datetime,
    },
    store::account::{self, staff::Power},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: i64,
    pub created_at: String,
    pub actor: String,
    /// Today's, if the actor is an account of this host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor_handle: Option<String>,
    pub operation: String,
    /// `null` for an entry about the whole server.
    pub did: Option<String>,
    /// Today's, unless the account has been deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handle: Option<String>,
    pub details: Value,
}

/// An entry matches if it meets every condition that is given.
#[derive(Default)]
pub struct Filter {
    /// Who acted: `operator`, `admin`, `worker`, or a DID, handle or email address.
    pub by: Option<String>,
    /// An operation's name or whole words of it, such as `takedown` or `accounts.takedown`.
    pub action: Option<String>,
    /// A DID, handle or email address. A deleted account is known by its DID alone.
    pub account: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

macro_rules! entries {
    ($past:literal, $order:literal) => {
        concat!(
            "SELECT id, created_at, actor, operation, did, details,
                (SELECT handle FROM accounts WHERE did = l.actor COLLATE \"C\") AS actor_handle,
                (SELECT handle FROM accounts WHERE did = l.did) AS handle
            FROM audit_log l WHERE ($1::text IS NULL OR actor = $1) AND ($2::text[] IS NULL OR operation = ANY ($2))
                AND ($3::text IS NULL OR did = $3) AND ($4::timestamptz IS NULL OR created_at >= $4)
                AND ($5::timestamptz IS NULL OR created_at < $5) AND ($6::int8 IS NULL OR id ",
            $past,
            " $6) ORDER BY ",
            $order,
            " LIMIT $7"
        )
    };
}

/// Up to `limit` entries that follow the one with the id `after` in this order.
pub async fn page(
    db: &Db,
    filter: &Filter,
    order: Order,
    after: Option<i64>,
    limit: u32,
    actor: &Actor,
) -> Result<Vec<Entry>> {
    let tx = search::begin(db, actor, Power::Look).await?;
    let by = match filter.by.as_deref().map(account::normalize) {
        Some(name) if [Actor::Operator, Actor::Admin, Actor::Worker].iter().any(|it| it.to_string() == name) => {
            Some(name)
        }
        Some(name) => Some(account::did_of(&tx, &name).await?.to_string()),
        None => None,
    };
    let did = match &filter.account {
        Some(name) => Some(account::did_of(&tx, name).await?),
        None => None,
    };
    let mut named = None;
    if let Some(action) = &filter.action {
        let dotted = |words: &str| format!(".{}.", words.trim().to_lowercase().replace('-', "_"));
        let all = operations(&tx).await?;
        named = Some(Vec::from_iter(all.into_iter().filter(|operation| dotted(operation).contains(&dotted(action)))));
    }
    let sql = match order {
        Order::OldestFirst => entries!(">", "id"),
        Order::NewestFirst => entries!("<", "id DESC"),
    };
    let values: &Params =
        &[&by, &named, &did.as_ref().map(Did::as_str), &filter.since, &filter.until, &after, &i64::from(limit)];
    let entry = |row: &Row| Entry {
        id: row.get("id"),
        created_at: datetime(row.get("created_at")),
        actor: row.get("actor"),
        actor_handle: row.get("actor_handle"),
        operation: row.get("operation"),
        did: row.get("did"),
        handle: row.get("handle"),
        details: row.get("details"),
    };
    let entries: Vec<_> = tx.query(sql, values).await?.iter().map(entry).collect();
    tx.commit().await.map(|()| entries)
}

/// The names of the operations that the log holds. It steps through the index from one to the next.
pub async fn operations(conn: &Conn) -> Result<Vec<String>> {
    let sql = "WITH RECURSIVE seen (operation) AS (
            SELECT min(operation) FROM audit_log
            UNION ALL SELECT (SELECT min(operation) FROM audit_log WHERE operation > seen.operation)
                FROM seen WHERE operation IS NOT NULL)
        SELECT operation FROM seen WHERE operation IS NOT NULL";
    Ok(conn.query(sql, &[]).await?.iter().map(|row| row.get("operation")).collect())
}
