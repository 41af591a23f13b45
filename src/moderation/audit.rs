//! The audit log. An entry commits with the change that it describes, or neither does.

use codec::Did;
use serde_json::Value;

use crate::{app::App, db::Tx, error::Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Actor {
    /// The command line.
    Operator,
    /// An endpoint, under the admin password.
    Admin,
    /// An endpoint, under this moderation service's token.
    Service(Did),
    Worker,
}

impl Actor {
    fn as_str(&self) -> &str {
        match self {
            Self::Operator => "operator",
            Self::Admin => "admin",
            Self::Service(did) => did.as_str(),
            Self::Worker => "worker",
        }
    }
}

/// Returns the entry's id. Without a `did` the entry is server-wide. `details` holds no secret and no content.
pub async fn record(tx: &Tx, actor: &Actor, operation: &str, did: Option<&Did>, details: Value) -> Result<i64> {
    let sql = "INSERT INTO audit_log (actor, operation, did, details) VALUES ($1, $2, $3, $4) RETURNING id";
    Ok(tx.query_one(sql, &[&actor.as_str(), &operation, &did.map(Did::as_str), &details]).await?.get(0))
}

/// A server-wide entry that commits by itself, for work that no transaction can hold.
pub async fn record_alone(app: &App, actor: &Actor, operation: &str, details: Value) -> Result<i64> {
    let tx = app.db.begin().await?;
    let id = record(&tx, actor, operation, None, details).await?;
    tx.commit().await.map(|()| id)
}
