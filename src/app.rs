//! The state that the domain's modules share: one `App` for the process, and one `Core` for each serving thread.
//!
//! Both live as long as the process, so they are passed as `&'static` and nothing counts references to them.

use std::{
    ops::Deref,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::{
    account, blob,
    config::Config,
    crypto::{Vault, jwt},
    db::{Db, Reads},
    error::Result,
    firehose::Firehose,
    identity,
    lexicon::{self, Lexicons},
    mail::Mailer,
    oauth::Oauth,
    outbound::{self, Outbound},
    proxy,
    ratelimit::Limiter,
    repo::{import::Importer, read::Readers, write},
    runtime::{Pool, Spool},
    schema,
};

pub struct App {
    pub config: &'static Config,
    pub db: &'static Db,
    pub vault: Vault,
    /// Signs and verifies the tokens that this server issues to itself.
    pub tokens: jwt::Secret,
    /// Where passwords are hashed.
    pub passwords: Pool,
    /// Where request bodies are decompressed.
    pub decoding: Pool,
    pub mail: Mailer,
    pub limiter: Limiter,
    pub spool: Spool,
    pub blobs: blob::Stores,
    pub outbound: Outbound,

    pub firehose: Firehose,
    pub writes: write::Inboxes,
    pub imports: Importer,
    pub identity: identity::Resolver,
    pub lexicons: Lexicons,
    pub published_lexicons: lexicon::network::Network,
    pub oauth: Oauth,
    pub readers: Readers,

    stopping: AtomicBool,
}

impl App {
    /// Connects to nothing yet. It must be called within the Tokio runtime.
    pub fn new(config: Config) -> Result<&'static Self> {
        let config: &Config = Box::leak(Box::new(config));
        let db: &Db = Box::leak(Box::new(Db::new(&config.database, config.operations.read_only, schema::functions())?));
        let previous_keys: Vec<_> = config.keys.previous_encryption.iter().map(|key| key.0).collect();
        let mut previous_session_keys: Vec<_> = config.keys.previous_session.iter().map(|key| &key.0[..]).collect();
        previous_session_keys.extend(config.keys.reference_jwt.as_deref().map(str::as_bytes));
        let spool_directory = config.server.data_directory.clone().unwrap_or_else(|| "/var/tmp".into());
        let policy = outbound::Policy { public: config.outbound.public, loopback: config.outbound.loopback };
        Ok(Box::leak(Box::new(Self {
            config,
            db,
            vault: Vault::new(&config.keys.encryption.0, &previous_keys),
            tokens: jwt::Secret::new(&&config.keys.session.0[..], &previous_session_keys),
            passwords: account::password::pool(config.server.thread_count()),
            decoding: Pool::new("compressed requests", config.server.thread_count().div_ceil(2), 256),
            mail: Mailer::new(config)?,
            limiter: Limiter::new(&config.limits, db)?,
            spool: Spool::new(spool_directory, config.server.spool_max_bytes),
            blobs: blob::Stores::new(config),
            outbound: Outbound::new(policy, &config.outbound.name_servers, &outbound::tls::client_config()),

            firehose: Firehose::new(&config.firehose),
            imports: Importer::new(config),
            writes: write::Inboxes::new(config.server.thread_count()),
            identity: identity::Resolver::new(config),
            lexicons: Lexicons::load(config.lexicons.directory.as_deref())?,
            published_lexicons: lexicon::network::Network::new(config),
            oauth: Oauth::new(config),
            readers: Readers::new(config.database.pool_size),

            stopping: AtomicBool::new(false),
        })))
    }

    /// Fails readiness from now on.
    pub fn begin_stopping(&self) {
        self.stopping.store(true, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }
}

pub struct Core {
    pub app: &'static App,
    /// From 0, below `config.server.thread_count()`.
    pub index: usize,
    pub reads: Reads,
    pub upstreams: proxy::Pool,
}

impl Core {
    /// Makes the current thread, which `runtime::start_cores` started, a core, and starts the tasks that live on it.
    pub fn start(app: &'static App, index: usize) -> &'static Self {
        let core: &Self = Box::leak(Box::new(Self {
            app,
            index,
            reads: Reads::new(app.db),
            upstreams: proxy::Pool::new(app.config),
        }));
        let services = write::Services {
            db: app.db,
            reads: &core.reads,
            vault: &app.vault,
            firehose: &app.firehose,
            settings: &app.config.repos,
        };
        crate::runtime::spawn(app.writes.serve(index, services));
        if index == 0 {
            crate::runtime::spawn(crate::firehose::follow(app));
        }
        core
    }
}

impl Deref for Core {
    type Target = App;

    fn deref(&self) -> &App {
        self.app
    }
}
