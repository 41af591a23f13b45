//! What the network says about anyone: DID documents, handles and published lexicons. Nothing here runs SQL.

pub mod cache;
pub mod did;
pub mod directory;
pub mod domain;
pub mod lexicon;
pub mod plc;
pub mod service_token;
pub mod unresolved;

use std::sync::Arc;

use bytes::Bytes;
use cache::Lookups;
use codec::{Did, Handle};
use directory::Directory;
use http::{Method, Response};
use parking_lot::Mutex;
use protocol::document::Document;

use crate::base::{config::Config, outbound::Outbound};

const DOCUMENT_CACHE_BYTES: usize = 64 << 20;
const HANDLE_CACHE_BYTES: usize = 16 << 20;
const DIRECTORY_FILE: &str = "plc.jsonl";

/// A node's memory of what it has resolved. Hosted handles are never in it: the database answers for those.
pub struct Resolver {
    pub config: &'static Config,
    pub outbound: &'static Outbound,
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
    pub fn new(config: &'static Config, outbound: &'static Outbound) -> Self {
        let settings = &config.identity;
        Self {
            config,
            outbound,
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
