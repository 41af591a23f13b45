use std::{collections::HashMap, net::IpAddr, path::PathBuf, time::Duration};

use codec::Did;
use protocol::client_address::Networks;

use super::{DatabaseUrl, Key, Mode, Origin, Reader, Secret, Setting, values::Choice};

protocol::words! { pub enum IoDriver { Auto = "auto", Uring = "uring", Epoll = "epoll" } }
protocol::words! { pub enum LogFormat { Json = "json", Text = "text" } }

impl Choice for IoDriver {}
impl Choice for LogFormat {}

const DEFAULT_PORT: &str = "4000";

settings! {
    /// Server
    pub struct ServerSettings {
        /// The origin at which the world reaches this host. Under `atoll dev` it is `http://localhost:PORT`.
        public_url: Origin = "ATOLL_PUBLIC_URL";
        /// The public URL before `atoll identity move`. While it is set, that name is served too and stays the OAuth
        /// issuer, so that apps keep their sessions.
        former_url: Option<Origin> = "ATOLL_FORMER_PUBLIC_URL";
        /// A bare hostname, which stands for `ATOLL_PUBLIC_URL=https://HOST`.
        bare_host: Option<String> = "PHX_HOST";
        /// The server's own DID and the audience of its tokens. Under `atoll dev` it is the `did:web` of the public URL.
        did: Did = "ATOLL_PDS_DID";
        /// The port for plain HTTP.
        port: u16 = "PORT", default "4000", in 1..=65535;
        /// The addresses to listen on. `::` takes IPv4 as well. IPv6 addresses are passed over on a host without IPv6.
        listen: Vec<IpAddr> = "ATOLL_LISTEN_IP", default "::", dev "127.0.0.1,::1";
        /// Reverse proxies whose `X-Forwarded-For` is believed: up to 128 addresses or CIDR networks.
        trusted_proxies: Networks = "ATOLL_TRUSTED_PROXY_CIDRS";
        /// Threads that serve requests. Unset, there is one for each core.
        threads: Option<usize> = "ATOLL_THREADS", in 1..=1024;
        /// `uring`, `epoll`, or `auto` for io_uring where the kernel allows it.
        io_driver: IoDriver = "ATOLL_IO_DRIVER", default "auto";
        /// Open client connections per node. At the limit, idle ones are closed to make room.
        max_connections: usize = "ATOLL_MAX_CONNECTIONS", default "50000", in 1..=10_000_000;
        /// How long a connection may stay idle between requests. Keep it above the reverse proxy's own limit.
        idle_timeout: Duration = "ATOLL_IDLE_TIMEOUT_SECONDS", default "130", in 1..=3600;
        /// How long a client may take over a request's headers, or stall while it sends a body or reads a reply.
        /// One that stays below 8 KiB a second uses this time up too.
        client_timeout: Duration = "ATOLL_CLIENT_TIMEOUT_SECONDS", default "30", in 1..=3600;
        /// How long the server goes on accepting after SIGTERM while readiness fails, so that a balancer can notice.
        shutdown_delay: Duration = "ATOLL_SHUTDOWN_DELAY_SECONDS", default "2", dev "0", in 0..=300;
        /// The folder for what the server keeps on disk. Under `atoll dev` it is the data folder.
        data_directory: Option<PathBuf> = "ATOLL_DATA_DIRECTORY";
        /// Memory for requests and replies in transit, of which one client gets up to three quarters. Caches and
        /// connections come on top.
        memory_budget_bytes: u64 = "ATOLL_MEMORY_BUDGET_BYTES", default "268435456", in 16 << 20..=1 << 40;
        /// Disk space for uploads, imports and exports in transit, in the data folder or else `/var/tmp`. One client
        /// gets up to three quarters.
        spool_max_bytes: u64 = "ATOLL_SPOOL_MAX_BYTES", default "17179869184";
    }
    check |server: &ServerSettings, reader: &mut Reader| {
        if server.listen.is_empty() {
            reader.refuse("ATOLL_LISTEN_IP", "needs a value");
        }
    };
}

settings! {
    /// Database
    pub struct DatabaseSettings {
        /// PostgreSQL 15 or later: `postgres://user:password@host/name`, or `postgres:///name?host=/socket/folder`.
        /// It is read [as `psql` reads it](postgresql.md), but other machines are reached over verified TLS unless it
        /// says otherwise. With several hosts, the primary is used.
        url: DatabaseUrl = "DATABASE_URL";
        /// Pooled connections per node. Each thread holds a few more of its own.
        pool_size: usize = "POOL_SIZE", default "10", in 2..=1000;
    }
}

settings! {
    /// Secrets
    pub struct KeySettings {
        /// Seals signing keys in the database. Back it up: without it they are lost. 32 bytes in base64.
        encryption: Key = "ATOLL_KEY_ENCRYPTION_KEY";
        /// Up to four earlier values of that key, used only to open.
        previous_encryption: Vec<Key> = "ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS";
        /// Signs session tokens. 32 bytes in base64.
        session: Key = "ATOLL_SESSION_SIGNING_KEY";
        /// Up to four earlier values of that key, used only to verify.
        previous_session: Vec<Key> = "ATOLL_PREVIOUS_SESSION_SIGNING_KEYS";
        /// The `PDS_JWT_SECRET` of a reference PDS that was taken over, used only to verify. Remove it after 90 days.
        reference_jwt: Option<String> = "ATOLL_REFERENCE_JWT_SECRET";
        /// Protects browser cookies and forms. At least 32 characters.
        cookie: Secret = "SECRET_KEY_BASE";
        /// The password of the user `admin`, 32 characters or more. Unset, operator endpoints answer 503.
        admin_password: Option<Secret> = "ATOLL_ADMIN_PASSWORD";
        /// A second password for `admin` that can only read `/metrics`.
        metrics_password: Option<Secret> = "ATOLL_METRICS_PASSWORD";
    }
    check |keys: &KeySettings, reader: &mut Reader| {
        let lists = [
            ("ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS", &keys.previous_encryption),
            ("ATOLL_PREVIOUS_SESSION_SIGNING_KEYS", &keys.previous_session),
        ];
        for (name, _) in lists.iter().filter(|(_, list)| list.len() > 4) {
            reader.refuse(name, "may hold at most four keys");
        }
    };
}

settings! {
    /// Operations
    pub struct OperationSettings {
        /// Refuses every POST and starts no worker, for maintenance.
        read_only: bool = "ATOLL_READ_ONLY", default "false";
        /// Serves `GET /metrics`.
        metrics_enabled: bool = "ATOLL_METRICS_ENABLED", default "false";
        /// Samples queues in the database every ten seconds while metrics are on.
        metrics_database_polling: bool = "ATOLL_METRICS_DATABASE_POLLING_ENABLED", default "true";
        /// How many full batches a worker may do in one run, within its deadline. Unset, it does as many as fit.
        worker_max_batches: Option<u32> = "ATOLL_WORKER_MAX_BATCHES", in 1..=1_000_000;
        /// How long maintenance workers wait before their first run.
        worker_start_delay: Duration = "ATOLL_WORKER_START_DELAY_SECONDS", default "60", in 0..=3600;
        /// `error`, `warn`, `info`, `debug` (which logs each request) or `trace`.
        log_level: tracing::Level = "ATOLL_LOG_LEVEL", default "info";
        /// `json` or `text`, on standard error.
        log_format: LogFormat = "ATOLL_LOG_FORMAT", default "json", dev "text";
    }
}

impl ServerSettings {
    /// OAuth apps end a session whose issuer has changed.
    pub fn issuer(&self) -> &Origin {
        self.former_url.as_ref().unwrap_or(&self.public_url)
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        std::iter::once(&self.public_url).chain(&self.former_url)
    }

    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }
}

/// Fills in the defaults that depend on other settings.
pub(super) fn derive_defaults(mode: Mode, variables: &mut HashMap<String, String>) {
    let given = |name: &str| variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
    let local = || format!("http://localhost:{}", given("PORT").unwrap_or(DEFAULT_PORT));
    let url = (given("ATOLL_PUBLIC_URL").map(str::to_owned))
        .or_else(|| given("PHX_HOST").map(|host| format!("https://{host}")))
        .or_else(|| (mode == Mode::Dev).then(local));
    let Some(url) = url else { return };
    if let (Mode::Dev, None, Ok(origin)) = (mode, given("ATOLL_PDS_DID"), Origin::parse(&url)) {
        variables.insert("ATOLL_PDS_DID".into(), format!("did:web:{}", origin.authority().replace(':', "%3A")));
    }
    variables.insert("ATOLL_PUBLIC_URL".into(), url);
}
