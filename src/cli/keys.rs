use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::json;

use super::{Which, print, progress::Progress};
use crate::{
    app::App,
    recovery::sealed::{self, Census},
    service::identity::{bulk::Tally, rotate},
};

const CENSUS_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Count the secrets that each key-encryption key seals.
    Status,
    /// Seal every secret under ATOLL_KEY_ENCRYPTION_KEY while the server runs. Repeat it after an interruption.
    Rewrap,
    /// Give an account a new signing key, and publish it. Repeat it after an interruption.
    RotateSigning(Which),
    /// Put ATOLL_PLC_ROTATION_KEY in the place of the server's earlier keys in every DID. Repeat it after an interruption.
    RotatePlc {
        /// If that setting is unset, use the key that the server has stored.
        #[arg(long)]
        keep_key: bool,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let line = Progress::default();
        match self {
            Self::Status => {
                let Census { sealed, unreadable } = census(app).await?;
                let active = app.vault.active();
                let previous = Vec::from_iter(app.vault.fingerprints().skip(1));
                print(&json!({ "active": active, "previous": previous, "sealed": sealed, "unreadable": unreadable }))
            }
            Self::Rewrap => {
                let rewrapped = sealed::rewrap(app, move |count| line.show(format_args!("{count} rewrapped"))).await?;
                let census = census(app).await?;
                let remaining = census.besides(app.vault.active());
                print(&json!({ "rewrapped": rewrapped, "remaining": remaining, "unreadable": census.unreadable }))?;
                match remaining {
                    0 => Ok(()),
                    _ => Err(anyhow!(
                        "{remaining} secrets are still under another key: give every node and this command the same \
                         keys, and repeat it"
                    )),
                }
            }
            Self::RotateSigning(which) => {
                let account = which.find(app).await?;
                print(&rotate::signing_key(app.identities, &account).await?)
            }
            Self::RotatePlc { keep_key: false } if app.config.identity.rotation_key.is_none() => Err(anyhow!(
                "there is no new key: make one with `openssl rand -base64 32`, keep a copy elsewhere, and give it to \
                 every node and this command as ATOLL_PLC_ROTATION_KEY"
            )),
            Self::RotatePlc { .. } => {
                let progress = move |so_far: &Tally| line.show(format_args!("{} DIDs", so_far.total()));
                let rotated = rotate::plc_key(app.identities, progress).await?;
                print(&rotated)?;
                rotated.tally.require_complete()
            }
        }
    }
}

async fn census(app: &App) -> Result<Census> {
    let tx = app.db.snapshot(CENSUS_TIMEOUT).await?;
    let census = Census::take(app.vault, &tx).await?;
    tx.commit().await?;
    Ok(census)
}
