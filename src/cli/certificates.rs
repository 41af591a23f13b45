use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::print;
use crate::{
    app::App,
    base::audit::{self, Actor},
    service::certificates::acme::status,
    store::certificate,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each name, its expiry, the last error and any DNS record that is missing.
    Status,
    /// Have a running node order a name's certificate now, without waiting for its time or for the next retry.
    Renew {
        /// As `status` shows it, such as pds.example.com or '*.example.com'.
        name: String,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let acme = app.certificates.acme();
        let acme =
            acme.context("certificates are automatic only with ATOLL_HTTPS_PORT and no ATOLL_TLS_CERTIFICATE")?;
        match self {
            Self::Status => {
                print(&json!({ "authority": acme.directory.as_str(), "certificates": status::report(acme).await? }))
            }
            Self::Renew { name } => {
                let name = name.to_ascii_lowercase();
                ensure!(
                    acme.plan.kind(&name).is_some() && certificate::renew_now(app.db, &name).await?,
                    "{name} is not a name that this host renews; `atoll certificates status` lists them"
                );
                audit::record_alone(app.db, &Actor::Operator, "atoll.certificates.renew", json!({})).await?;
                print(&json!({ "renewing": name }))
            }
        }
    }
}
