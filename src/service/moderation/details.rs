//! All that staff may see of one account. None of it signs anyone in.

use codec::Tid;
use jiff::Timestamp;
use serde::Serialize;

use super::search::{self, Found};
use crate::{
    base::{audit::Actor, error::Result},
    service::oauth::grant,
    store::{
        Stores,
        account::{
            self, Account,
            app_password::{self, AppPassword},
            factors::{
                Factors,
                passkey::{self, Passkey},
            },
            quota::{self, Quota},
            refusal::{self, Refusal},
            session, signup_network,
            staff::{self, Power},
        },
        blob,
        mail::history::{self, Mailed},
        repo,
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(flatten)]
    pub account: Found,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signup_network: Option<String>,
    pub repo: Repo,
    pub blobs: blob::Usage,
    pub quotas: Quotas,
    pub sessions: Vec<Session>,
    pub app_passwords: Vec<AppPassword>,
    pub factors: Factors,
    pub passkeys: Vec<Passkey>,
    pub mail: Vec<Mailed>,
    pub refusals: Vec<Refusal>,
}

#[derive(Serialize)]
pub struct Repo {
    pub rev: Tid,
    pub records: i64,
    pub blocks: i64,
    pub bytes: i64,
}

/// The most that `repo` and `blobs` may count.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quotas {
    pub repo_blocks: u64,
    pub repo_bytes: u64,
    pub blob_count: u64,
    pub blob_bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub kind: session::Kind,
    /// The name of its app password, or its OAuth `client_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    pub created_at: Timestamp,
    pub refreshed_at: Timestamp,
}

pub async fn of(stores: &Stores, account: &Account, actor: &Actor) -> Result<Details> {
    let (conn, config, id) = (stores.db.conn().await?, stores.config, account.id);
    staff::permit(&conn, actor, Power::Look, None).await?;
    let found = search::by_ids(&conn, &[id]).await?.pop().ok_or_else(account::not_found)?;
    let repo::Summary { rev, records, blocks, bytes, .. } = repo::summary(&conn, id).await?;
    let quotas = quota::Quotas::of(config, &conn, id).await?;
    let grants = grant::list(&conn, id).await?;
    let shown = |session: session::Session| {
        let grant = grants.iter().find(|grant| grant.session_id == session.id);
        Session {
            kind: session.kind,
            app: grant.map(|grant| grant.client_id.clone()).or(session.app_password),
            created_at: session.created_at,
            refreshed_at: grant.map_or(session.refreshed_at, |grant| grant.refreshed_at),
        }
    };
    Ok(Details {
        account: found,
        signup_network: signup_network::of(&conn, id).await?,
        repo: Repo { rev, records, blocks, bytes },
        blobs: blob::usage(&conn, id).await?,
        quotas: Quotas {
            repo_blocks: quotas.get(Quota::RepoBlocks),
            repo_bytes: quotas.get(Quota::RepoBytes),
            blob_count: quotas.get(Quota::BlobCount),
            blob_bytes: quotas.get(Quota::BlobBytes),
        },
        sessions: session::list(&conn, id).await?.into_iter().map(shown).collect(),
        app_passwords: app_password::list(&conn, id).await?,
        factors: Factors::of(&conn, id).await?,
        passkeys: passkey::list(&conn, id).await?,
        mail: history::recent(&conn, id).await?,
        refusals: refusal::recent(&conn, id).await?,
    })
}
