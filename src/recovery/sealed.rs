//! Every secret that the database holds under a key-encryption key: which keys they need, and moving them to a new one.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::{
    base::{
        audit::{self, Actor},
        db::{Conn, Row, key_check},
        vault::Vault,
    },
    service::{identity::rotation_keys::RotationKeys, moving},
    store::{Stores, account::factors::totp, certificate, mail::outbox},
};

const BATCH: usize = 200;

/// A column of sealed values.
pub struct Column {
    pub table: &'static str,
    pub name: &'static str,
    /// The primary key and its type. Every value of it is above `'0'`.
    key: (&'static str, &'static str),
    /// The context of a value is this text, and then this expression on its row `t`.
    context: (&'static str, &'static str),
}

const NOTHING: &str = "''::text";

/// The key check comes first, so that a node which lacks the new key no longer starts once anything needs it.
pub const COLUMNS: [Column; 10] = [
    Column { table: "host", name: "key_check", key: ("only_row", "bool"), context: (key_check::CONTEXT, NOTHING) },
    Column {
        table: "plc_rotation_keys",
        name: "sealed",
        key: ("only_row", "bool"),
        context: (RotationKeys::SEAL_CONTEXT, NOTHING),
    },
    Column { table: "reserved_keys", name: "sealed_key", key: ("public_key", "text"), context: ("", "t.public_key") },
    Column { table: "plc_operations", name: "signing_key", key: ("account_id", "bigint"), context: ("", OWNER) },
    Column { table: "accounts", name: "signing_key", key: ("id", "bigint"), context: ("", "t.did") },
    Column {
        table: "certificates",
        name: "sealed_key",
        key: ("id", "bigint"),
        context: (certificate::SEAL_CONTEXT, "t.name"),
    },
    Column {
        table: "acme_accounts",
        name: "credentials",
        key: ("id", "bigint"),
        context: (certificate::account::SEAL_CONTEXT, "t.directory"),
    },
    Column { table: "moves", name: "tokens", key: ("id", "bigint"), context: (moving::SEAL_CONTEXT, "t.did") },
    Column {
        table: "second_factors",
        name: "totp_secret",
        key: ("account_id", "bigint"),
        context: (totp::SEAL_CONTEXT, OWNER),
    },
    Column { table: "mail_outbox", name: "letter", key: ("id", "bigint"), context: (outbox::SEAL_CONTEXT, NOTHING) },
];

const OWNER: &str = "(SELECT did FROM accounts WHERE id = t.account_id)";

impl Column {
    /// Selects each row's key as text, its value, and its part of the context.
    fn select(&self) -> String {
        let Self { table, name, key: (key, _), context: (_, context) } = self;
        format!(
            "SELECT t.{key}::text AS key, t.{name} AS sealed, {context} AS context
             FROM {table} t WHERE t.{name} IS NOT NULL"
        )
    }

    fn context(&self, row: &Row) -> String {
        [self.context.0, row.get("context")].concat()
    }

    /// Returns how many values it changed, and the last key unless the column has no more.
    async fn rewrap_batch(&self, stores: &Stores, after: &str) -> Result<(u64, Option<String>)> {
        let Self { table, name, key: (key, kind), .. } = self;
        let page = format!("{} AND t.{key} > $1::text::{kind} ORDER BY t.{key} LIMIT {BATCH}", self.select());
        let rows = stores.db.query(&page, &[&after]).await?;
        let (mut keys, mut old, mut new) = (Vec::<&str>::new(), Vec::<&[u8]>::new(), Vec::new());
        for row in &rows {
            if let Some(sealed) = stores.vault.rewrap(row.get("sealed"), &self.context(row)) {
                keys.push(row.get("key"));
                old.push(row.get("sealed"));
                new.push(sealed);
            }
        }
        // A value that changed meanwhile is left as it is.
        let swap = format!(
            "UPDATE {table} t SET {name} = s.after FROM unnest($1::text[], $2::bytea[], $3::bytea[]) s (id, before, after)
             WHERE t.{key} = s.id::{kind} AND t.{name} = s.before"
        );
        let changed = if keys.is_empty() { 0 } else { stores.db.execute(&swap, &[&keys, &old, &new]).await? };
        Ok((changed, rows.get(BATCH - 1).map(|last| last.get("key"))))
    }
}

/// How many secrets each key-encryption key seals.
#[derive(Default, Serialize)]
pub struct Census {
    /// By the key's fingerprint.
    pub sealed: BTreeMap<String, u64>,
    /// Those that none of this process's keys opens, by column.
    pub unreadable: BTreeMap<String, u64>,
}

impl Census {
    /// It reads whole tables, so `conn` needs a long statement timeout.
    pub async fn take(vault: &Vault, conn: &Conn) -> Result<Self> {
        let mut census = Self::default();
        for column in &COLUMNS {
            conn.each(&column.select(), &[], |row| {
                *match vault.sealer(row.get("sealed"), &column.context(row)) {
                    Some(key) => census.sealed.entry(key.to_owned()).or_default(),
                    None => census.unreadable.entry(format!("{}.{}", column.table, column.name)).or_default(),
                } += 1;
                Ok(())
            })
            .await?;
        }
        Ok(census)
    }

    /// How many are not under `key`.
    pub fn besides(&self, key: &str) -> u64 {
        let others = self.sealed.iter().filter(|(other, _)| *other != key);
        others.chain(&self.unreadable).map(|(_, count)| count).sum()
    }
}

/// Seals under the active key whatever a previous one seals, in short batches. Returns how many values that was.
pub async fn rewrap(stores: &Stores, progress: impl Fn(u64)) -> Result<u64> {
    let (operation, key, mut total) = ("atoll.keys.rewrap", stores.vault.active(), 0);
    audit::record_alone(stores.db, &Actor::Operator, operation, json!({ "phase": "attempt", "key": key })).await?;
    for column in &COLUMNS {
        let mut cursor = Some("0".to_owned());
        while let Some(after) = cursor {
            let (changed, last) = column.rewrap_batch(stores, &after).await?;
            (total, cursor) = (total + changed, last);
            progress(total);
        }
    }
    let details = json!({ "phase": "completion", "key": key, "rewrapped": total });
    audit::record_alone(stores.db, &Actor::Operator, operation, details).await?;
    Ok(total)
}
