//! The week's notice that an operator gets before new defaults delete what release 0.1.0 kept.

use jiff::Timestamp;

use super::{Conn, Tx};
use crate::base::{
    config::{Config, upkeep::Switch},
    error::Result,
};

/// When the notice would end if it began now. A database that 0.1.0 made got its first 11 migrations before the
/// twelfth. Any other got them all in one transaction, and has no row here.
macro_rules! new_end {
    () => {
        "SELECT now() + interval '7 days' FROM schema_migrations old, schema_migrations new
         WHERE old.version = 11 AND new.version = 12 AND old.applied_at <> new.applied_at"
    };
}

/// Starts the week, unless it has started before or the database needs none.
pub async fn begin_notice(conn: &Conn) -> Result<()> {
    let sql = concat!("INSERT INTO upgrade_notice (ends_at) ", new_end!(), " ON CONFLICT DO NOTHING");
    conn.execute(sql, &[]).await.map(drop)
}

/// The time until which a worker with this switch must delete nothing, if that is still to come.
pub async fn waits_until(conn: &Conn, switch: Switch) -> Result<Option<Timestamp>> {
    if switch != Switch::Auto {
        return Ok(None);
    }
    let sql = concat!(
        "SELECT ends_at FROM coalesce((SELECT ends_at FROM upgrade_notice), (",
        new_end!(),
        ")) ends_at WHERE ends_at > now()"
    );
    Ok(conn.query_opt(sql, &[]).await?.map(|row| row.get(0)))
}

/// What the log and `doctor` say during the week.
pub struct Notice {
    pub what_goes: String,
    pub how_to_keep: String,
}

pub async fn notice(conn: &Conn, config: &Config) -> Result<Option<Notice>> {
    let waiting = config.chores().into_iter().filter(|chore| chore.switch == Switch::Auto);
    let list: Vec<_> = waiting.map(|chore| format!("{} ({})", chore.deletes, chore.variable)).collect();
    let end = waits_until(conn, Switch::Auto).await?.filter(|_| !list.is_empty());
    Ok(end.map(|end| Notice {
        what_goes: format!(
            "This database is from Atoll 0.1.0, which by default deleted nothing. From {} workers will delete: {}.",
            end.strftime("%Y-%m-%d %H:%M UTC"),
            list.join("; ")
        ),
        how_to_keep: "To keep any of these, set its variable to false before then. Set it to true to start now.".into(),
    }))
}

/// Whether traces of accounts that 0.1.0 deleted may be left. If so, no other node sweeps until `tx` ends.
pub async fn claim_sweep(tx: &Tx) -> Result<bool> {
    Ok(tx.query_opt("SELECT FROM upgrade_notice WHERE NOT swept FOR UPDATE SKIP LOCKED", &[]).await?.is_some())
}

pub async fn finish_sweep(tx: &Tx) -> Result<()> {
    tx.execute("UPDATE upgrade_notice SET swept = true", &[]).await.map(drop)
}
