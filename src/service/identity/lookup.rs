//! Anyone's identity as this host sees it. The database answers for our own handles, and the network for the rest.

use std::sync::Arc;

use codec::{AtIdentifier, Did, Handle};
use protocol::document::Document;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Identities,
    handle::{self, points_to},
    publish::hosted_data,
};
use crate::{
    base::{
        db::Reads,
        error::{Kind, Result},
    },
    resolve::{cache::Freshness, did::resolve_did, domain::ask_domain},
    store::account::Account,
};

/// What stands for a handle that does not point back to its DID.
const INVALID_HANDLE: &str = "handle.invalid";

/// The DID of the active account here that has the handle. A handle that is not ours to give is looked up `elsewhere`.
pub async fn resolve_handle(
    identities: &Identities,
    reads: &'static Reads,
    handle: &Handle,
    elsewhere: impl AsyncFnOnce() -> Option<Did>,
) -> Result<Did> {
    let did = match handle::active_did(reads, handle).await? {
        None if !handle::is_hosted(identities.config, handle.as_str()) => elsewhere().await,
        local => local,
    };
    did.ok_or_else(handle::not_found)
}

/// A DID, its document, and its handle if the two point to each other.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub did: Did,
    /// `handle.invalid` if there is none.
    pub handle: Handle,
    pub did_doc: Arc<Document>,
}

impl Identity {
    pub(super) fn new(did: Did, did_doc: Arc<Document>, verified: bool) -> Self {
        let handle = did_doc.handle().filter(|_| verified).cloned();
        Self { did, handle: handle.unwrap_or_else(|| INVALID_HANDLE.parse().expect("its syntax is valid")), did_doc }
    }
}

/// The document of an account here. That of an active one names this host, so nobody has to be asked for it.
pub async fn document_of(identities: &Identities, account: &Account) -> Result<Value> {
    if !account.status.is_active() {
        return Ok(json!(resolve_did(identities.resolver, &account.did, Freshness::Cached).await?));
    }
    let key = account.signing_key(identities.vault)?.public();
    Ok(hosted_data(identities.config, Vec::new(), key, &account.handle).to_document(&account.did))
}

pub async fn resolve_identifier(
    identities: &'static Identities,
    reads: &'static Reads,
    identifier: &AtIdentifier,
    freshness: Freshness,
) -> Result<Did> {
    match identifier {
        AtIdentifier::Did(did) => Ok(did.clone()),
        AtIdentifier::Handle(handle) => {
            let elsewhere = async || ask_domain(identities.resolver, handle, freshness).await.ok();
            resolve_handle(identities, reads, handle, elsewhere).await
        }
    }
}

/// A handle whose domain does not answer counts as invalid.
pub async fn resolve_identity(identities: &Identities, did: Did, freshness: Freshness) -> Result<Identity> {
    let document = resolve_did(identities.resolver, &did, freshness).await?;
    let verified = match handle_verifies(identities, &did, &document, freshness).await {
        Err(error) if error.kind() == Kind::UpstreamFailure => false,
        verified => verified?,
    };
    Ok(Identity::new(did, document, verified))
}

pub(super) async fn handle_verifies(
    identities: &Identities,
    did: &Did,
    document: &Document,
    freshness: Freshness,
) -> Result<bool> {
    match document.handle() {
        Some(handle) => points_to(identities, handle, did, freshness).await,
        None => Ok(false),
    }
}
