//! What became of a browser's forms, so that one which is sent twice does its work once, on whichever node.

use std::time::Duration;

use crate::base::{
    db::{Db, delete_expired},
    error::{Error, Result},
};

const LIFETIME: Duration = Duration::from_secs(5 * 60);
const POLL: Duration = Duration::from_millis(100);
/// Together a minute, which outlasts a slow mail server or PLC directory.
const POLLS_MAX: u32 = 600;

/// Gives the form's result if it was sent before, and waits for that if the work is still under way. With `None`, the
/// work is the caller's, who must then [`finish`].
pub async fn claim(db: &Db, id: &str, place: &str) -> Result<Option<String>> {
    let insert =
        "INSERT INTO form_results AS r (id, place, expires_at) VALUES ($1, $2, now() + make_interval(secs => $3))
         ON CONFLICT (id) DO UPDATE SET sealed = NULL, expires_at = excluded.expires_at WHERE r.expires_at < now()";
    for _ in 0..POLLS_MAX {
        if db.execute(insert, &[&id, &place, &LIFETIME.as_secs_f64()]).await? == 1 {
            return Ok(None);
        }
        let row = db.query_opt("SELECT sealed FROM form_results WHERE id = $1", &[&id]).await?;
        if let Some(sealed) = row.and_then(|row| row.get("sealed")) {
            return Ok(Some(sealed));
        }
        tokio::time::sleep(POLL).await;
    }
    Err(Error::unavailable(
        "This form was sent before and has not finished. Check whether it worked before you repeat it.",
    ))
}

/// `place` is now the page that shows the result.
pub async fn finish(db: &Db, id: &str, place: &str, sealed: &str) -> Result<()> {
    let sql =
        "UPDATE form_results SET place = $2, sealed = $3, expires_at = now() + make_interval(secs => $4) WHERE id = $1";
    db.execute(sql, &[&id, &place, &sealed, &LIFETIME.as_secs_f64()]).await.map(drop)
}

/// The result, unless a later form on the same page may have made it untrue.
pub async fn if_latest(db: &Db, id: &str) -> Result<Option<String>> {
    let sql = "SELECT sealed FROM form_results r WHERE id = $1 AND expires_at > now()
               AND NOT EXISTS (SELECT FROM form_results WHERE place = r.place AND expires_at > r.expires_at)";
    Ok(db.query_opt(sql, &[&id]).await?.and_then(|row| row.get("sealed")))
}

pub(super) const PRUNE: &str = delete_expired!("form_results", "id");
