//! OAuth as the AT Protocol profiles it: the authorization server, and the checks of the resource server.

pub mod access;
pub mod adopt;
pub mod browser;
pub mod client;
pub mod dpop;
pub mod grant;
mod jwk;
pub mod once;
pub mod permission_set;
pub mod request;
mod scope;
pub mod token;
pub mod upkeep;

pub use scope::{AccountAttribute, Permission, RepoAction, Scope, Scopes, is_chat};

use self::{access::ParsedScopes, client::Clients, dpop::Nonces};
use crate::{
    config::Config,
    crypto::sha256,
    error::{Kind, Result},
};

/// What one node keeps in memory. None of it has to agree with another node's.
pub struct Oauth {
    nonces: Option<Nonces>,
    clients: Clients,
    scopes: ParsedScopes,
}

impl Oauth {
    pub fn new(config: &Config) -> Self {
        let for_dev = || config.is_dev().then(|| sha256(&[b"nonces ", config.keys.cookie.as_bytes()].concat()));
        let secret = config.oauth.nonce_secret.map(|key| key.0).or_else(for_dev);
        Self {
            nonces: secret.map(|secret| Nonces::new(&secret)),
            clients: client::cache(),
            scopes: ParsedScopes::default(),
        }
    }

    /// Fails while OAuth is off.
    pub fn nonces(&self) -> Result<&Nonces> {
        let off =
            || Kind::ServiceUnavailable.because("OAuth is off on this server: ATOLL_OAUTH_NONCE_SECRET is not set");
        self.nonces.as_ref().ok_or_else(off)
    }
}

/// How codes, cookies and refresh tokens are stored.
fn hash(secret: &str) -> Vec<u8> {
    sha256(secret.as_bytes()).to_vec()
}
