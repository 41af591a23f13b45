//! OAuth as the AT Protocol profiles it: the authorization server, and the checks of the resource server.

pub mod access;
pub mod adopt;
pub mod browser;
pub mod client;
pub mod dpop;
pub mod form_result;
pub mod grant;
pub mod permission_set;
pub mod request;
pub mod token;
pub mod upkeep;

use access::ParsedScopes;
use client::Clients;
use dpop::Nonces;
use protocol::crypto::sha256;

use crate::{
    base::{
        config::Config,
        db::Db,
        error::{Kind, Result},
        outbound::Outbound,
    },
    resolve::lexicon::LexiconResolver,
    store::account::Accounts,
};

/// What OAuth uses, and what one node keeps in memory. None of that has to agree with another node's.
pub struct Oauth {
    pub config: &'static Config,
    pub db: &'static Db,
    pub outbound: &'static Outbound,
    pub accounts: &'static Accounts,
    pub lexicons: &'static LexiconResolver,
    nonces: Option<Nonces>,
    clients: Clients,
    scopes: ParsedScopes,
}

impl Oauth {
    pub fn new(accounts: &'static Accounts, lexicons: &'static LexiconResolver) -> Self {
        let config = accounts.config;
        let for_dev = || config.is_dev().then(|| sha256(&[b"nonces ", config.keys.cookie.as_bytes()].concat()));
        let secret = config.oauth.nonce_secret.map(|key| key.0).or_else(for_dev);
        Self {
            config,
            db: accounts.db,
            outbound: lexicons.outbound,
            accounts,
            lexicons,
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
