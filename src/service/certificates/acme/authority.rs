//! Speaking to the authority: the way there, the host's account, and its advice on renewal.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Response;
use http_body_util::{BodyExt, Full};
use instant_acme::{Account, BodyWrapper, BytesResponse, CertificateIdentifier, HttpClient, NewAccount};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use super::{Acme, failure::Failure};
use crate::{
    base::{
        error::Error,
        outbound::{self, Outbound, Request},
    },
    store::certificate::account::{self, Registration},
};

const TIMEOUT: Duration = Duration::from_secs(20);

/// It lasts for one attempt.
#[derive(Clone)]
pub struct Authority {
    outbound: &'static Outbound,
    directory: &'static Url,
    asked_to_wait: Arc<Mutex<Option<Duration>>>,
}

/// When the authority would like a certificate renewed (RFC 9773).
#[derive(Deserialize)]
pub struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Authority {
    pub fn new(acme: &Acme) -> Self {
        Self { outbound: acme.outbound, directory: acme.directory, asked_to_wait: Arc::default() }
    }

    /// The `Retry-After` of its last error.
    pub fn asked_to_wait(&self) -> Option<Duration> {
        *self.asked_to_wait.lock()
    }

    /// Registers on first use, and passes on a change of ATOLL_ACME_EMAIL.
    pub async fn account(&self, acme: &Acme) -> Result<Account, Failure> {
        let db = acme.stores.db;
        let vault = acme.stores.vault;
        let directory = self.directory.as_str();
        let builder = || Account::builder_with_http(Box::new(self.clone()));
        let contact = acme.stores.config.acme.email.as_ref().map(|address| format!("mailto:{address}"));
        let contacts = Vec::from_iter(contact.as_deref());
        let stored = loop {
            if let Some(stored) = account::find(db, vault, directory).await? {
                break stored;
            }
            let new = NewAccount { contact: &contacts, terms_of_service_agreed: true, only_return_existing: false };
            let (_, credentials) = builder().create(&new, directory.to_owned(), None).await?;
            let credentials = serde_json::to_vec(&credentials).map_err(Error::internal)?.into();
            account::add(db, vault, directory, &Registration { credentials, contact: contact.clone() }).await?;
        };
        let credentials = serde_json::from_slice(&stored.credentials).map_err(Error::internal)?;
        let opened = builder().from_credentials(credentials).await?;
        if stored.contact != contact {
            match opened.update_contacts(&contacts).await {
                Ok(()) => account::set_contact(db, directory, contact.as_deref()).await?,
                // A renewal matters more than the address.
                Err(error) => tracing::warn!(%error, "the authority did not take ATOLL_ACME_EMAIL"),
            }
        }
        Ok(opened)
    }

    /// The window and when to ask again, if the authority gives such advice. It takes no account to ask.
    pub async fn advice(&self, id: &CertificateIdentifier<'_>) -> Result<Option<(Window, Option<Duration>)>, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Directory {
            renewal_info: Option<String>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Advice {
            suggested_window: Window,
        }
        let (directory, _) = self.read::<Directory>(self.directory.as_str()).await?;
        let Some(url) = directory.renewal_info else { return Ok(None) };
        let (advice, again_in) = self.read::<Advice>(&format!("{}/{id}", url.trim_end_matches('/'))).await?;
        Ok(Some((advice.suggested_window, again_in)))
    }

    async fn read<T: DeserializeOwned>(&self, url: &str) -> Result<(T, Option<Duration>), Failure> {
        let request = http::Request::get(url).body(Bytes::new()).map_err(Error::internal)?;
        let reply = self.send(request).await.map_err(Failure::Outage)?;
        let unreadable = |error| Failure::Outage(format!("{url} answers {}: {error}", reply.status()));
        Ok((serde_json::from_slice(reply.body()).map_err(unreadable)?, outbound::retry_after(&reply)))
    }

    async fn send(&self, request: http::Request<Bytes>) -> Result<Response<Bytes>, String> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|error| format!("{}: {error}", head.uri))?;
        let origin = url.origin();
        let mut request = Request::new(head.method, url, body).timeout(TIMEOUT);
        for (name, value) in &head.headers {
            request = request.header(name.clone(), value.clone());
        }
        // The operator chose the directory. Any other host that its replies name has to pass the guard.
        if origin == self.directory.origin() {
            request = request.trusted();
        }
        let origin = origin.ascii_serialization();
        let reply = self.outbound.send(request).await.map_err(|error| format!("{origin}: {error}"))?;
        let status = reply.status();
        if outbound::is_passing(status) {
            *self.asked_to_wait.lock() = outbound::retry_after(&reply);
        }
        // Only a refused POST has a problem in its body that the library can read.
        if status.is_server_error() || (status.is_client_error() && !head.headers.contains_key("content-type")) {
            return Err(format!("{origin} answers {status}"));
        }
        Ok(reply)
    }
}

impl HttpClient for Authority {
    fn request(
        &self,
        request: http::Request<BodyWrapper<Bytes>>,
    ) -> BoxFuture<'static, Result<BytesResponse, instant_acme::Error>> {
        let authority = self.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let Ok(body) = body.collect().await;
            let reply = authority.send(http::Request::from_parts(head, body.to_bytes())).await;
            Ok(reply.map_err(|error| instant_acme::Error::Other(error.into()))?.map(Full::new).into())
        })
    }
}
