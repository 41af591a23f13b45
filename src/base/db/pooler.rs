//! Notices a pooler that lends a backend for one transaction only. Sessions here hold settings, statements and locks.

use tokio_postgres::{Client, SimpleQueryMessage};

use super::{
    connect::{CONNECT_TIMEOUT, Target},
    errors::{down, silent},
};
use crate::base::error::{Error, Result};

/// Two clients ask twice each who serves them. A pooler that lends its latest backend gives both the same one, and a
/// pooler that takes turns gives one of them two. They set nothing, so the pooler's other clients are not disturbed.
pub(super) async fn refuse_shared_sessions(target: &Target) -> Result<()> {
    let ask = async {
        let (one, other) = futures_util::future::try_join(connect(target), connect(target)).await?;
        Ok([backend(&one).await?, backend(&one).await?, backend(&other).await?, backend(&other).await?])
    };
    let answers: Result<_, tokio_postgres::Error> =
        tokio::time::timeout(target.patience() + CONNECT_TIMEOUT, ask).await.map_err(|_| silent())?;
    let [one, one_again, other, other_again] = answers.map_err(|error| down().caused_by(error))?;
    if one == one_again && other == other_again && one != other {
        return Ok(());
    }
    Err(Error::invalid(
        "DATABASE_URL leads to a pooler in transaction mode, such as PgBouncer, and Atoll needs sessions of its own: \
         name PostgreSQL itself, or a pool with pool_mode = session",
    ))
}

async fn connect(target: &Target) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = target.config.connect(target.tls.clone()).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn backend(client: &Client) -> Result<Option<String>, tokio_postgres::Error> {
    let sql = "SELECT concat_ws(' ', pg_backend_pid(), pg_postmaster_start_time())";
    Ok(client.simple_query(sql).await?.iter().find_map(|reply| match reply {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    }))
}
