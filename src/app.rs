//! Puts the layers together: one `App` for the process, and one `Core` for each serving thread.
//!
//! Only endpoints, pages, workers and commands know these. They hand each function below them the part that it uses.

use std::{
    ops::Deref,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::{
    base::{
        config::Config,
        db::Reads,
        error::Result,
        fair::memory,
        outbound::{self, Outbound},
        ratelimit::Limiter,
        runtime::{self, Pool, forever},
    },
    resolve::{Resolver, lexicon::LexiconResolver},
    service::{
        certificates::Certificates, identity::Identities, moving::Moves, oauth::Oauth, proxy::Proxy, relay::Relaying,
    },
    store::{Stores, firehose, repo::write},
};

pub struct App {
    pub stores: &'static Stores,
    pub outbound: &'static Outbound,
    pub resolver: &'static Resolver,
    pub lexicons: &'static LexiconResolver,
    pub identities: &'static Identities,
    pub moves: &'static Moves,
    pub oauth: &'static Oauth,
    pub relaying: &'static Relaying,
    pub certificates: &'static Certificates,
    pub limiter: Limiter,
    /// Where request bodies are decompressed.
    pub decoding: Pool,
    /// Where large replies are compressed.
    pub compressing: Pool,
    stopping: AtomicBool,
}

impl App {
    /// Connects to nothing yet. It must be called within the Tokio runtime.
    pub fn new(config: Config) -> Result<&'static Self> {
        let config = forever(config);
        memory::set_budget(config.server.memory_budget_bytes);
        let stores = forever(Stores::new(config)?);
        let policy = outbound::Policy { public: config.outbound.public, loopback: config.outbound.loopback };
        let outbound = forever(Outbound::new(policy, &config.outbound.name_servers, &outbound::tls::client_config()));
        let resolver = forever(Resolver::new(config, outbound));
        let lexicons = forever(LexiconResolver::new(resolver)?);
        let identities = forever(Identities { stores, resolver });
        Ok(forever(Self {
            stores,
            outbound,
            resolver,
            lexicons,
            identities,
            moves: forever(Moves::new(identities)),
            oauth: forever(Oauth::new(stores.accounts, lexicons)),
            relaying: forever(Relaying { stores, outbound }),
            certificates: forever(Certificates::new(stores, outbound)),
            limiter: Limiter::new(&config.limits, stores.db)?,
            decoding: Pool::new("compressed requests", config.server.thread_count().div_ceil(2), 256),
            compressing: Pool::new("compressed replies", config.server.thread_count().div_ceil(2), 4096),
            stopping: AtomicBool::new(false),
        }))
    }

    /// Fails readiness from now on.
    pub fn begin_stopping(&self) {
        self.stopping.store(true, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }
}

impl Deref for App {
    type Target = Stores;

    fn deref(&self) -> &Stores {
        self.stores
    }
}

pub struct Core {
    pub app: &'static App,
    /// The core's own connection for hot look-ups.
    pub reads: &'static Reads,
    pub proxy: &'static Proxy,
}

impl Core {
    /// Makes the current thread, which `runtime::start_cores` started, a core, and starts the tasks that live on it.
    /// `index` counts the cores from 0.
    pub fn start(app: &'static App, index: usize) -> &'static Self {
        let reads = forever(Reads::new(app.db));
        let services = write::Services {
            db: app.db,
            reads,
            vault: app.vault,
            firehose: app.firehose,
            settings: &app.config.repos,
        };
        runtime::spawn(app.repos.writes.serve(index, services));
        runtime::spawn(runtime::purge_memory());
        if index == 0 {
            runtime::spawn(firehose::follow(app.firehose));
        }
        forever(Self { app, reads, proxy: forever(Proxy::new(app.resolver, app.vault, reads)) })
    }
}

impl Deref for Core {
    type Target = App;

    fn deref(&self) -> &App {
        self.app
    }
}
