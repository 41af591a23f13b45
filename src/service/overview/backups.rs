//! When a backup last succeeded.

use jiff::{SignedDuration, Timestamp};

use crate::{
    base::{db::Conn, error::Result},
    service::diagnosis::Diagnosis,
};

/// A daily backup may miss one turn.
const AGE_MAX: SignedDuration = SignedDuration::from_hours(48);

pub async fn note(conn: &Conn, taken_at: Timestamp) -> Result<()> {
    let sql = "INSERT INTO last_backup (taken_at) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET taken_at = $1";
    conn.execute(sql, &[&taken_at]).await.map(drop)
}

pub async fn last(conn: &Conn) -> Result<Option<Timestamp>> {
    Ok(conn.query_opt("SELECT taken_at FROM last_backup", &[]).await?.map(|row| row.get("taken_at")))
}

/// Only a warning, as the host may be backed up by other means.
pub async fn check(conn: &Conn) -> Result<Diagnosis> {
    let fix = "Set ATOLL_BACKUP_DESTINATION or run `atoll backup create` daily, unless you back up by other means.";
    let Some(taken_at) = last(conn).await? else { return Ok(Diagnosis::warning("No backup has been made.", fix)) };
    let said = format!("The last one is of {}.", taken_at.strftime("%-d %b %Y, %H:%M UTC"));
    let is_old = taken_at.duration_until(Timestamp::now()) > AGE_MAX;
    Ok(if is_old { Diagnosis::warning(said, fix) } else { Diagnosis::ok(said) })
}
