//! One node at a time works on a name. If that node dies, its lease runs out and another takes over.

use std::time::Duration;

use jiff::Timestamp;

use super::{Entry, Pair, SEAL_CONTEXT, Term, entry_columns};
use crate::base::{db::Db, error::Result, vault::Vault};

const LENGTH: Duration = Duration::from_secs(30);

pub struct Lease {
    db: &'static Db,
    id: i64,
    number: i64,
    pub entry: Entry,
    /// The chain in use, and the authority that issued it.
    pub current: Option<(String, String)>,
    pub outages: i32,
    pub refusals: i32,
}

impl Lease {
    /// Gives nothing unless the name is due and free.
    pub async fn take(db: &'static Db, name: &str) -> Result<Option<Self>> {
        let sql = concat!(
            "UPDATE certificates SET lease = lease + 1, leased_until = now() + make_interval(secs => $2),
                 challenge_token = NULL, challenge_answer = NULL
             WHERE name = $1 AND due_at <= now() AND leased_until <= now()
             RETURNING id, lease, chain, directory, outages, refusals, ",
            entry_columns!()
        );
        Ok(db.query_opt(sql, &[&name, &LENGTH.as_secs_f64()]).await?.map(|row| Self {
            db,
            id: row.get("id"),
            number: row.get("lease"),
            entry: Entry::from_row(&row),
            current: row.get::<_, Option<_>>("chain").zip(row.get("directory")),
            outages: row.get("outages"),
            refusals: row.get("refusals"),
        }))
    }

    /// Extends the lease again and again. It returns only if another node has taken over, or the name is gone.
    pub async fn keep(&self) {
        let sql =
            "UPDATE certificates SET leased_until = now() + make_interval(secs => $3) WHERE id = $1 AND lease = $2";
        loop {
            tokio::time::sleep(LENGTH / 4).await;
            if let Ok(0) = self.db.execute(sql, &[&self.id, &self.number, &LENGTH.as_secs_f64()]).await {
                return;
            }
        }
    }

    /// Lets every node answer a challenge.
    pub async fn publish(&self, token: &str, answer: &str) -> Result<()> {
        let sql = "UPDATE certificates SET challenge_token = $3, challenge_answer = $4 WHERE id = $1 AND lease = $2";
        self.db.execute(sql, &[&self.id, &self.number, &token, &answer]).await.map(drop)
    }

    /// Stores a new certificate, and ends the lease. A certificate is worth keeping even if the lease has run out.
    pub async fn issued(&self, vault: &Vault, pair: &Pair, directory: &str, term: Term) -> Result<()> {
        let sql =
            "UPDATE certificates SET chain = $2, sealed_key = $3, directory = $4, issued_at = $5, expires_at = $6,
                       renew_at = $7, due_at = now(), outages = 0, refusals = 0, last_error = NULL,
                       lease = lease + 1, leased_until = '-infinity'
                   WHERE id = $1";
        let sealed = vault.seal(&pair.key, &[SEAL_CONTEXT, &self.entry.name].concat());
        let Term { issued_at, expires_at, renew_at } = &term;
        self.db.execute(sql, &[&self.id, &pair.chain, &sealed, &directory, issued_at, expires_at, renew_at]).await?;
        Ok(())
    }

    /// Ends the lease with no order. A renewal that was asked for meanwhile stands.
    pub async fn postpone(&self, renew_at: Timestamp, due_at: Timestamp) -> Result<()> {
        let sql = "UPDATE certificates SET leased_until = '-infinity',
                       renew_at = CASE WHEN due_at = $5 THEN $3 ELSE renew_at END,
                       due_at = CASE WHEN due_at = $5 THEN $4 ELSE due_at END
                   WHERE id = $1 AND lease = $2";
        self.db.execute(sql, &[&self.id, &self.number, &renew_at, &due_at, &self.entry.due_at]).await.map(drop)
    }

    /// Ends the lease, storing its counts of failures. The certificate in use stays.
    pub async fn failed(&self, error: &str, pause: Duration) -> Result<()> {
        let sql = "UPDATE certificates SET leased_until = '-infinity', outages = $3, refusals = $4, last_error = $5,
                       due_at = now() + make_interval(secs => $6)
                   WHERE id = $1 AND lease = $2";
        // The text may be a hook's or the authority's, and PostgreSQL stores no NUL.
        let error = error.replace('\0', "");
        let seconds = pause.as_secs_f64();
        self.db.execute(sql, &[&self.id, &self.number, &self.outages, &self.refusals, &error, &seconds]).await.map(drop)
    }
}
