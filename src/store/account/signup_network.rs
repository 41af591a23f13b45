//! Where recent accounts signed up from, by which a wave of them is found.

use std::{net::IpAddr, time::Duration};

use jiff::Timestamp;

use crate::base::{
    db::{AccountId, Conn, Db, Tx, delete_expired},
    error::Result,
};

const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

pub async fn note(tx: &Tx, id: AccountId, client: IpAddr) -> Result<()> {
    let sql = "INSERT INTO signup_networks (account_id, network, expires_at)
        VALUES ($1, network(set_masklen($2::inet, CASE family($2) WHEN 4 THEN 32 ELSE 64 END)), $3)";
    tx.execute(sql, &[&id, &client, &(Timestamp::now() + KEPT_FOR)]).await.map(drop)
}

pub async fn of(conn: &Conn, id: AccountId) -> Result<Option<String>> {
    let sql = "SELECT text(network) AS network FROM signup_networks WHERE account_id = $1 AND expires_at > now()";
    Ok(conn.query_opt(sql, &[&id]).await?.map(|row| row.get("network")))
}

pub async fn prune(db: &Db, limit: u32) -> Result<u64> {
    db.execute(delete_expired!("signup_networks", "account_id"), &[&i64::from(limit)]).await
}
