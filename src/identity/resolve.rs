//! From a DID to its document, and from a handle to its DID.

use std::sync::Arc;

use bytes::Bytes;
use codec::{AtIdentifier, Did, Handle};
use http::{Method, Response, StatusCode};
use parking_lot::Mutex;
use serde::Serialize;
use url::Url;

use super::{Document, cache::Lookups, directory::Directory, handle, plc};
use crate::{
    account,
    app::{App, Core},
    config::Config,
    error::{Error, Kind, Result},
    outbound::{self, Request},
};

const DOCUMENT_CACHE_BYTES: usize = 64 << 20;
const HANDLE_CACHE_BYTES: usize = 16 << 20;
const DIRECTORY_FILE: &str = "plc.jsonl";
const WELL_KNOWN_BYTES_MAX: usize = 4096;
const WELL_KNOWN_REDIRECTS: usize = 3;

/// What stands for a handle that does not point back to its DID.
const INVALID_HANDLE: &str = "handle.invalid";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// A recent answer will do, and an older one while the source is down.
    Cached,
    Fresh,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Unresolved {
    #[error("DID not found")]
    NotFound,
    #[error("The DID has been deactivated")]
    Deactivated,
    #[error("Could not resolve the DID: {0}")]
    Invalid(String),
    /// Nothing was learnt, and asking again may help.
    #[error("Could not resolve the identity: {0}")]
    Unavailable(String),
}

impl Unresolved {
    /// For a reply that is not the document.
    pub fn of_status(status: StatusCode) -> Self {
        let why = format!("its host answered {status}");
        if is_passing(status) { Self::Unavailable(why) } else { Self::Invalid(why) }
    }
}

impl From<outbound::Error> for Unresolved {
    fn from(error: outbound::Error) -> Self {
        if error.is_transient() { Self::Unavailable(error.to_string()) } else { Self::Invalid(error.to_string()) }
    }
}

impl From<Unresolved> for Error {
    fn from(unresolved: Unresolved) -> Self {
        let kind = match unresolved {
            Unresolved::NotFound | Unresolved::Invalid(_) => Kind::DidNotFound,
            Unresolved::Deactivated => Kind::DidDeactivated,
            Unresolved::Unavailable(_) => Kind::UpstreamFailure,
        };
        kind.because(unresolved.to_string())
    }
}

/// A node's memory of what it has resolved. Hosted handles are never in it: the database answers for those.
pub struct Resolver {
    documents: Lookups<Did, Arc<Document>>,
    handles: Lookups<Handle, Did>,
    /// Under `atoll dev`, unless another directory is configured.
    own_directory: Option<Arc<Mutex<Directory>>>,
}

/// Where an instance that is its own PLC directory keeps the operations.
pub fn own_directory_file(config: &Config) -> Option<std::path::PathBuf> {
    let folder = config.server.data_directory.as_ref().filter(|_| config.identity.plc_directory.is_none());
    folder.map(|folder| folder.join(DIRECTORY_FILE))
}

impl Resolver {
    pub fn new(config: &Config) -> Self {
        let settings = &config.identity;
        Self {
            own_directory: own_directory_file(config).map(|file| Arc::new(Mutex::new(Directory::new(&file)))),
            documents: Lookups::new("did_documents", settings.did_cache_ttl, DOCUMENT_CACHE_BYTES, |document| {
                document.weight()
            }),
            handles: Lookups::new("handles", settings.handle_cache_ttl, HANDLE_CACHE_BYTES, |did| did.as_str().len()),
        }
    }

    /// What the server's own PLC directory answers; none if it has none.
    pub async fn ask_own_directory(&self, method: Method, path: String, body: Bytes) -> Option<Response<Bytes>> {
        let directory = self.own_directory.clone()?;
        let (status, body) =
            tokio::task::spawn_blocking(move || directory.lock().answer(&method, &path, &body)).await.ok()?;
        Response::builder().status(status).body(body.to_string().into()).ok()
    }

    /// For when the DID's document is known to have changed.
    pub fn forget(&self, did: &Did) {
        self.documents.forget(did);
    }
}

/// Fails with `DidNotFound`, `DidDeactivated` or, if the source is down, `UpstreamFailure`.
pub async fn resolve_did(app: &App, did: &Did, freshness: Freshness) -> Result<Arc<Document>> {
    Ok(app.identity.documents.get(did, freshness, || fetch_document(app, did)).await?)
}

async fn fetch_document(app: &App, did: &Did) -> Result<Arc<Document>, Unresolved> {
    let invalid = |why: &str| Unresolved::Invalid(why.to_owned());
    let body = match did.method() {
        "plc" => plc::client::document(app, did).await?,
        "web" => {
            let url = web_url(did).ok_or_else(|| invalid("a did:web must name a host and nothing more"))?;
            document_body(app.outbound.send(Request::get(url)).await?)?
        }
        _ => return Err(invalid("only did:plc and did:web are supported")),
    };
    Document::parse(did, &body).map(Arc::new).ok_or_else(|| invalid("the reply is not this DID's document"))
}

/// Where the document of a `did:web` lives.
pub(super) fn web_url(did: &Did) -> Option<Url> {
    let name = did.as_str().strip_prefix("did:web:")?.to_ascii_lowercase();
    let (host, port) = name.split_once("%3a").unwrap_or((&name, ""));
    let plain = host.bytes().all(|c| c.is_ascii_alphanumeric() || b".-".contains(&c));
    let scheme = if host == "localhost" { "http" } else { "https" };
    let url = Url::parse(&format!("{scheme}://{host}:{port}/.well-known/did.json")).ok();
    url.filter(|_| plain && port.bytes().all(|c| c.is_ascii_digit()))
}

/// What a reply from the directory, or from the host of a `did:web`, says about the DID.
pub(super) fn document_body(reply: Response<Bytes>) -> Result<Bytes, Unresolved> {
    match reply.status() {
        StatusCode::OK => Ok(reply.into_body()),
        StatusCode::NOT_FOUND => Err(Unresolved::NotFound),
        StatusCode::GONE => Err(Unresolved::Deactivated),
        status => Err(Unresolved::of_status(status)),
    }
}

fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

/// The DID of the active account here that has the handle, or else whatever the handle's domain says.
async fn resolve_handle(core: &'static Core, handle: &Handle, freshness: Freshness) -> Result<Option<Did>> {
    match handle::active_did(core, handle).await? {
        None if !handle::is_hosted(core, handle.as_str()) => Ok(ask_domain(core, handle, freshness).await.ok()),
        local => Ok(local),
    }
}

/// Whether the world sees the handle point to `did`; unlike [`resolve_handle`], this takes no account's word for it.
pub(super) async fn points_to(app: &App, handle: &Handle, did: &Did, freshness: Freshness) -> Result<bool> {
    if handle::is_hosted(app, handle.as_str()) {
        let holder = account::find(&app.db.conn().await?, handle.as_str()).await?;
        return Ok(holder.is_some_and(|holder| holder.did == *did && holder.status.is_active()));
    }
    match ask_domain(app, handle, freshness).await {
        Err(error @ Unresolved::Unavailable(_)) => Err(error.into()),
        answer => Ok(answer.is_ok_and(|answer| answer == *did)),
    }
}

/// The DID that a handle which is not hosted here points to.
pub async fn ask_domain(app: &App, handle: &Handle, freshness: Freshness) -> Result<Did, Unresolved> {
    if handle::is_unusable_name(handle.as_str()) {
        return Err(Unresolved::NotFound);
    }
    app.identity.handles.get(handle, freshness, || fetch_handle(app, handle)).await
}

async fn fetch_handle(app: &App, handle: &Handle) -> Result<Did, Unresolved> {
    let records = app.outbound.txt(&format!("_atproto.{handle}")).await;
    let mut claimed = records.iter().flatten().filter_map(|text| text.trim().strip_prefix("did=")?.parse::<Did>().ok());
    if let Some(did) = claimed.next() {
        return if claimed.all(|other| other == did) { Ok(did) } else { Err(Unresolved::NotFound) };
    }
    match (well_known(app, handle).await, records) {
        (Err(_), Err(error)) if error.is_transient() => Err(Unresolved::Unavailable(error.to_string())),
        (answer, _) => answer,
    }
}

async fn well_known(app: &App, handle: &Handle) -> Result<Did, Unresolved> {
    let url = Url::parse(&format!("https://{handle}{}", handle::DID_PATH)).map_err(|_| Unresolved::NotFound)?;
    let request = Request::get(url).max_bytes(WELL_KNOWN_BYTES_MAX).redirects(WELL_KNOWN_REDIRECTS);
    match app.outbound.send(request).await {
        Ok(reply) if reply.status().is_success() => {
            let text = String::from_utf8_lossy(reply.body());
            let line = text.trim_start_matches('\u{feff}').trim().lines().next().unwrap_or_default();
            line.trim().parse().map_err(|_| Unresolved::NotFound)
        }
        Ok(reply) if is_passing(reply.status()) => {
            Err(Unresolved::Unavailable(format!("{handle}: {}", reply.status())))
        }
        Err(error @ outbound::Error::TimedOut) => Err(Unresolved::Unavailable(format!("{handle}: {error}"))),
        // Most domains have no web server, so a refused connection is an answer.
        _ => Err(Unresolved::NotFound),
    }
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

pub async fn resolve_identifier(core: &'static Core, identifier: &AtIdentifier, freshness: Freshness) -> Result<Did> {
    match identifier {
        AtIdentifier::Did(did) => Ok(did.clone()),
        AtIdentifier::Handle(handle) => resolve_handle(core, handle, freshness).await?.ok_or_else(handle::not_found),
    }
}

/// A handle whose domain does not answer counts as invalid.
pub async fn resolve_identity(app: &App, did: Did, freshness: Freshness) -> Result<Identity> {
    let document = resolve_did(app, &did, freshness).await?;
    let verified = match handle_verifies(app, &did, &document, freshness).await {
        Err(error) if error.kind() == Kind::UpstreamFailure => false,
        verified => verified?,
    };
    Ok(Identity::new(did, document, verified))
}

pub(super) async fn handle_verifies(app: &App, did: &Did, document: &Document, freshness: Freshness) -> Result<bool> {
    match document.handle() {
        Some(handle) => points_to(app, handle, did, freshness).await,
        None => Ok(false),
    }
}
