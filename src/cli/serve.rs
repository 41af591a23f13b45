//! The two ways to start the server.

use anyhow::Result;

use super::environment::Node;
use crate::{base::db, serve};

pub async fn production(node: Node) -> Result<()> {
    node.check().await?;
    node.check_spool()?;
    db::production::note_use(node.app.db, node.app.config).await?;
    serve::run(node.app, || {}).await
}

pub async fn dev(node: Node) -> Result<()> {
    node.migrate().await?;
    node.check().await?;
    let settings = &node.app.config.server;
    let folder = node.environment.variables.get("ATOLL_DATA_DIRECTORY").cloned().unwrap_or_default();
    serve::run(node.app, || {
        println!("Atoll is running at {}, with its data in {folder}. Try:\n", settings.public_url);
        println!(
            "  curl http://localhost:{}/xrpc/com.atproto.server.createAccount -H 'content-type: application/json' \\\n    \
             -d '{{\"handle\":\"alice.test\",\"email\":\"alice@example.com\",\"password\":\"correct horse battery\"}}'\n",
            settings.port
        );
    })
    .await
}
