//! Keeps the orders for handles within Let's Encrypt's limits, with room left for the host's own names.

use crate::base::{
    db::{AccountId, AdvisoryLock, Db},
    error::Result,
};

/// The authority allows 300.
const PER_THREE_HOURS: i64 = 250;
/// One account must not spend the host's whole week by changing its handle.
const NEW_PER_ACCOUNT: i64 = 5;

#[derive(Debug, thiserror::Error)]
pub enum Limit {
    #[error("{PER_THREE_HOURS} orders were placed in three hours, which is near the authority's limit")]
    Recent,
    #[error("ATOLL_ACME_HANDLES_PER_WEEK is used up; a wildcard certificate would cover any number of handles")]
    Host,
    #[error("this account has had certificates for {NEW_PER_ACCOUNT} handles in seven days")]
    Account,
}

/// An order that counts.
pub struct Placed(i64);

pub async fn admit(db: &Db, account: AccountId, is_new: bool, new_per_week: u32) -> Result<Result<Placed, Limit>> {
    let tx = db.begin().await?;
    tx.execute("SELECT pg_advisory_xact_lock($1)", &[&(AdvisoryLock::CertificateOrders as i64)]).await?;
    tx.execute("DELETE FROM acme_orders WHERE placed_at < now() - interval '7 days'", &[]).await?;
    let sql = "SELECT count(*) FILTER (WHERE placed_at > now() - interval '3 hours') AS recent,
                   count(*) FILTER (WHERE is_new) AS host, count(*) FILTER (WHERE is_new AND account_id = $1) AS own
               FROM acme_orders";
    let counts = tx.query_one(sql, &[&account]).await?;
    let reached = |column: &str, limit: i64| counts.get::<_, i64>(column) >= limit;
    if is_new && reached("host", new_per_week.into()) {
        return Ok(Err(Limit::Host));
    } else if is_new && reached("own", NEW_PER_ACCOUNT) {
        return Ok(Err(Limit::Account));
    } else if reached("recent", PER_THREE_HOURS) {
        return Ok(Err(Limit::Recent));
    }
    let sql = "INSERT INTO acme_orders (account_id, is_new) VALUES ($1, $2) RETURNING id";
    let placed = Placed(tx.query_one(sql, &[&account, &is_new]).await?.get("id"));
    tx.commit().await.map(|()| Ok(placed))
}

impl Placed {
    /// The weekly limits count only certificates that were issued.
    pub async fn came_to_nothing(self, db: &Db) -> Result<()> {
        db.execute("UPDATE acme_orders SET is_new = false WHERE id = $1", &[&self.0]).await.map(drop)
    }
}
