//! What the database holds. Each store alone writes its tables, and its SQL lies beside its Rust.

pub mod account;
pub mod blob;
pub mod certificate;
pub mod firehose;
pub mod mail;
pub mod repo;
pub mod schema;
pub mod space;

use account::Accounts;
use blob::Blobs;
use firehose::Firehose;
use mail::Mailer;
use repo::Repos;

use crate::base::{
    config::Config,
    db::Db,
    error::Result,
    runtime::{Spool, forever},
    vault::Vault,
};

/// Every store, for the work that spans them. A store itself never sees this.
pub struct Stores {
    pub config: &'static Config,
    pub db: &'static Db,
    pub vault: &'static Vault,
    pub accounts: &'static Accounts,
    pub firehose: &'static Firehose,
    pub mailer: &'static Mailer,
    pub blobs: &'static Blobs,
    pub repos: &'static Repos,
}

impl Stores {
    /// Connects to nothing yet.
    pub fn new(config: &'static Config) -> Result<Self> {
        let db = forever(Db::new(&config.database, config.operations.read_only, schema::functions())?);
        let previous_keys: Vec<_> = config.keys.previous_encryption.iter().map(|key| key.0).collect();
        let vault = forever(Vault::new(&config.keys.encryption.0, &previous_keys));
        let spool_directory = space::spool_directory(config);
        let spool = forever(Spool::new(spool_directory, config.server.spool_max_bytes));
        let firehose = forever(Firehose::new(&config.firehose, db));
        let mailer = forever(Mailer::new(config, db, vault)?);
        Ok(Self {
            config,
            db,
            vault,
            firehose,
            accounts: forever(Accounts::new(config, db, vault, mailer)),
            mailer,
            blobs: forever(Blobs::new(config, db, spool)),
            repos: forever(Repos::new(config, vault, spool, firehose)),
        })
    }
}
