//! Rules that each node keeps a copy of, because the requests that need them send no statement.

use std::time::Duration;

/// How often a node looks for changes.
pub const REFRESH: Duration = Duration::from_millis(500);

/// Waits until every node that reaches the database has had its turn to read a change.
pub async fn spread() {
    tokio::time::sleep(2 * REFRESH).await;
}
