//! Mail domains, handles and networks that an operator has shut out.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::{
    base::{
        audit::{self, Actor},
        config::{Choice, Setting},
        db::{Conn, Db, Row},
        error::{Error, Result},
        ratelimit,
    },
    store::account::staff::{self, Power},
};

const NAME_MAX_BYTES: usize = 253;

protocol::words! {
    pub enum Kind {
        /// With its subdomains.
        EmailDomain = "email-domain",
        /// A whole handle or its first label, in which `*` stands for any text.
        Handle = "handle",
        Network = "network",
    }
}

impl Choice for Kind {}

/// What is blocked, in the one form in which it is stored.
#[derive(Clone, Serialize)]
pub struct Target {
    kind: Kind,
    value: String,
}

impl Target {
    pub fn parse(kind: Kind, text: &str) -> Result<Self> {
        let text = text.trim().trim_start_matches('@');
        let value = match kind {
            Kind::EmailDomain => domain(text.trim_start_matches("*.").trim_start_matches('.'))
                .filter(|domain| is_name(domain, b"-._"))
                .ok_or_else(|| Error::invalid("A mail domain is what follows the @, such as example.com"))?,
            Kind::Handle if is_name(text, b"-.*") => text.to_ascii_lowercase(),
            Kind::Handle => {
                return Err(Error::invalid("A handle has letters or digits, and may have hyphens, dots and *"));
            }
            Kind::Network => ratelimit::parse_network(text)?.to_string(),
        };
        Ok(Self { kind, value })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn value(&self) -> &str {
        &self.value
    }
}

fn is_name(text: &str, others: &[u8]) -> bool {
    text.len() <= NAME_MAX_BYTES
        && text.bytes().any(|byte| byte.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
}

/// In lower case and ASCII, so that another spelling of a domain does not pass.
pub(super) fn domain(text: &str) -> Option<String> {
    Some(url::Host::parse(text).ok()?.to_string().trim_end_matches('.').to_owned())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    #[serde(flatten)]
    pub target: Target,
    pub note: Option<String>,
    pub blocked_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

impl Block {
    fn from_row(row: &Row) -> Result<Self> {
        let target = Target { kind: Kind::parse(row.get("kind")).map_err(Error::internal)?, value: row.get("value") };
        Ok(Self { target, note: row.get("note"), blocked_at: row.get("blocked_at"), expires_at: row.get("expires_at") })
    }
}

/// Blocking something again replaces its note and expiry. Accounts that exist are not touched.
pub async fn add(
    db: &Db,
    target: &Target,
    note: Option<&str>,
    lasts: Option<Duration>,
    actor: &Actor,
) -> Result<Block> {
    let note = audit::note(note)?;
    let tx = db.begin().await?;
    staff::permit(&tx, actor, Power::Block, None).await?;
    tx.execute("DELETE FROM signup_blocks WHERE expires_at <= now()", &[]).await?;
    let sql = "INSERT INTO signup_blocks (kind, value, note, expires_at)
        VALUES ($1, $2, $3, now() + make_interval(secs => $4))
        ON CONFLICT (kind, value) DO UPDATE SET note = $3, expires_at = excluded.expires_at
        RETURNING kind, value, note, blocked_at, expires_at";
    let seconds = lasts.map(|time| time.as_secs_f64());
    let block = Block::from_row(&tx.query_one(sql, &[&target.kind.as_str(), &target.value, &note, &seconds]).await?)?;
    audit::record(&tx, actor, "atoll.signup.block", None, json!(block)).await?;
    tx.commit().await.map(|()| block)
}

pub async fn remove(db: &Db, target: &Target, actor: &Actor) -> Result<()> {
    let tx = db.begin().await?;
    staff::permit(&tx, actor, Power::Block, None).await?;
    let sql = "DELETE FROM signup_blocks WHERE kind = $1 AND value = $2";
    if tx.execute(sql, &[&target.kind.as_str(), &target.value]).await? == 0 {
        return Err(Error::invalid(format!("There is no block of {}", target.value)));
    }
    audit::record(&tx, actor, "atoll.signup.unblock", None, json!(target)).await?;
    tx.commit().await
}

/// Those in force, the newest first.
pub async fn list(conn: &Conn) -> Result<Vec<Block>> {
    let sql = "SELECT kind, value, note, blocked_at, expires_at FROM signup_blocks
        WHERE (expires_at <= now()) IS NOT TRUE ORDER BY blocked_at DESC";
    conn.query(sql, &[]).await?.iter().map(Block::from_row).collect()
}

pub(super) async fn covers(conn: &Conn, kind: Kind, text: &str) -> Result<bool> {
    let sql = "SELECT FROM signup_blocks WHERE kind = $1 AND (expires_at <= now()) IS NOT TRUE AND CASE kind
            WHEN 'email-domain' THEN right('.' || $2::text, length(value) + 1) = '.' || value
            WHEN 'handle' THEN CASE WHEN strpos(value, '.') > 0 THEN $2 ELSE split_part($2, '.', 1) END
                LIKE replace(value, '*', '%')
            ELSE (CASE kind WHEN 'network' THEN $2 END)::inet <<= value::inet
        END LIMIT 1";
    Ok(conn.query_opt(sql, &[&kind.as_str(), &text]).await?.is_some())
}
