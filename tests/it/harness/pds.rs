//! The server under test.

use std::{
    collections::BTreeMap,
    ops::Deref,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::Arc,
};

use rustix::process::Signal;
use tempfile::TempDir;

use super::{Client, Database, Link, Output, Process, Sql, atoll, eventually_some, free_port, run, scratch, tls};

pub const ADMIN_PASSWORD: &str = "test-admin-password-0123456789abcdef";

const SECRETS: [(&str, &str); 4] = [
    ("ATOLL_KEY_ENCRYPTION_KEY", "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="),
    ("ATOLL_SESSION_SIGNING_KEY", "AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI="),
    ("ATOLL_OAUTH_NONCE_SECRET", "AwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwM="),
    ("SECRET_KEY_BASE", "BAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQ="),
];

/// A server that has not started yet.
#[must_use]
pub struct Builder(Pds);

impl Builder {
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.0.set(name, value);
        self
    }

    pub fn env_unless_set(self, name: &str, value: impl ToString) -> Self {
        if self.0.variables.contains_key(name) { self } else { self.env(name, value) }
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.0.unset(name);
        self
    }

    /// `atoll serve` at `https://pds.example.com`, still kept off the public network. Sign-up needs a directory: give
    /// it another server's `plc_url()`.
    pub fn production(mut self) -> Self {
        self.0.production = true;
        let directory = self.0.dir.display().to_string();
        self.env("ATOLL_PUBLIC_URL", "https://pds.example.com")
            .env("ATOLL_PDS_DID", "did:web:pds.example.com")
            .env("ATOLL_LISTEN_IP", "127.0.0.1")
            .env("ATOLL_AVAILABLE_USER_DOMAINS", ".pds.example.com")
            .env("ATOLL_DATA_DIRECTORY", directory)
            .env("ATOLL_SHUTDOWN_DELAY_SECONDS", 0)
            .env("ATOLL_PLC_DIRECTORY_URL", format!("http://localhost:{}", free_port()))
            .env("ATOLL_OUTBOUND_LOOPBACK", true)
            .env("ATOLL_OUTBOUND_PUBLIC", false)
    }

    /// For a port that another program has been told already.
    pub fn port(mut self, port: u16) -> Self {
        (self.0.port, self.0.client) = (port, Client::new(&format!("http://localhost:{port}")));
        self.env("PORT", port)
    }

    /// Puts a `Link` between the server and its database.
    pub fn linked(mut self) -> Self {
        let link = Link::to_socket(self.0.database().socket());
        let url = format!("postgres://atoll@127.0.0.1:{}/{}?sslmode=disable", link.port, self.0.database().name);
        self.0.link = Some(link);
        self.env("DATABASE_URL", url)
    }

    /// Keeps the instance in `dir`, which must outlive it.
    pub fn data_dir(mut self, dir: &Path) -> Self {
        self.0.dir = dir.to_owned();
        self
    }

    /// The URL that the server will have.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    #[track_caller]
    pub fn start(mut self) -> Pds {
        if self.0.production {
            self.0.cli(&["migrate"]).succeeds();
        }
        self.0.start_again();
        self.0
    }

    /// The server without its process, for commands or a start that must fail.
    pub fn stopped(self) -> Pds {
        self.0
    }
}

/// A server with a database of its own. It is also an anonymous `Client`.
pub struct Pds {
    process: Option<Process>,
    earlier_logs: String,
    client: Client,
    pub port: u16,
    /// The data folder.
    pub dir: PathBuf,
    production: bool,
    variables: BTreeMap<String, String>,
    link: Option<Link>,
    database: Option<Arc<Database>>,
    _scratch: TempDir,
}

impl Pds {
    /// `atoll dev` with two threads.
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        let database = Database::create();
        let mut builder = Self::on(&database.url());
        builder.0.database = Some(Arc::new(database));
        builder
    }

    /// A server on a database that the test runs itself.
    pub fn on(url: &str) -> Builder {
        let builder = SECRETS
            .iter()
            .fold(Self::private().env("DATABASE_URL", url), |builder, (name, value)| builder.env(name, value));
        // Tests delete by command and look at once. No worker may get there first, however slow the machine.
        builder.env("ATOLL_BLOB_DELETE_DELAY_SECONDS", 0).env("ATOLL_WORKER_START_DELAY_SECONDS", 3600)
    }

    /// `atoll dev` with its own cluster and generated keys, as a user would run it. It takes longer to start.
    pub fn private() -> Builder {
        let (port, scratch) = (free_port(), scratch());
        let pds = Self {
            process: None,
            earlier_logs: String::new(),
            client: Client::new(&format!("http://localhost:{port}")),
            port,
            dir: scratch.path().to_owned(),
            production: false,
            variables: BTreeMap::new(),
            link: None,
            database: None,
            _scratch: scratch,
        };
        let builder = Builder(pds).env("PORT", port).env("ATOLL_THREADS", 2);
        builder.env("ATOLL_ADMIN_PASSWORD", ADMIN_PASSWORD).env("SSL_CERT_FILE", tls::authority().display())
    }

    /// Another node of the same host: the same database, settings, public URL and PLC directory.
    pub fn node(&self) -> Builder {
        let mut node = Self::private().0;
        (node.variables, node.database) = (self.variables.clone(), self.database.clone());
        node.production = self.production;
        let shared = [("ATOLL_PUBLIC_URL", self.url.clone()), ("ATOLL_DATA_DIRECTORY", self.dir.display().to_string())];
        for (name, value) in shared {
            node.variables.entry(name.to_owned()).or_insert(value);
        }
        if let Some(database) = &self.database {
            node.set("DATABASE_URL", database.url());
        }
        let port = node.port;
        Builder(node).env("PORT", port).env("ATOLL_PLC_DIRECTORY_URL", self.plc_url())
    }

    /// Sets a variable for later starts and commands.
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.variables.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.remove(name);
        self
    }

    pub fn variable(&self, name: &str) -> &str {
        &self.variables[name]
    }

    pub fn admin(&self) -> Client {
        self.with_basic("admin", self.variable("ATOLL_ADMIN_PASSWORD"))
    }

    pub fn plc_url(&self) -> String {
        self.variables.get("ATOLL_PLC_DIRECTORY_URL").cloned().unwrap_or_else(|| self.url.clone())
    }

    pub fn plc(&self) -> Client {
        Client::new(&self.plc_url())
    }

    pub fn database(&self) -> &Database {
        self.database.as_ref().expect("a private instance has its own cluster")
    }

    /// A new session on the server's database, past any link.
    pub fn sql(&self) -> Sql {
        self.database().sql()
    }

    pub fn link(&self) -> &Link {
        self.link.as_ref().expect("the server was not built with `linked`")
    }

    /// Runs a command with the server's settings.
    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Output {
        run(self.command(args), "")
    }

    /// The same command, to change before `run` or `Process::spawn`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = atoll();
        command.envs(&self.variables).args(args);
        if !self.production {
            command.arg("--data-dir").arg(&self.dir);
        }
        command
    }

    /// The server's state inside the test process, for what cannot be provoked from outside.
    pub fn app(&self) -> &'static atoll::app::App {
        let directory = ("ATOLL_DATA_DIRECTORY".to_owned(), self.dir.display().to_string());
        let variables = [directory].into_iter().chain(self.variables.clone()).collect();
        let _tokio = super::RUNTIME.enter();
        atoll::app::App::new(atoll::base::config::Config::load(atoll::base::config::Mode::Dev, variables).unwrap())
            .unwrap()
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the server is not running")
    }

    /// All that the server has printed, across restarts.
    pub fn log(&self) -> String {
        self.earlier_logs.clone() + &self.process.as_ref().map(Process::log).unwrap_or_default()
    }

    /// Waits for a line of the log that contains `words`.
    #[track_caller]
    pub fn wait_for_log(&self, words: &str) -> String {
        eventually_some(format!("{words:?} in the log"), || {
            self.log().lines().find(|line| line.contains(words)).map(str::to_owned)
        })
    }

    /// Sends SIGTERM, and expects a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.process().signal(Signal::TERM);
        let status = self.wait();
        assert!(status.success(), "the server ended with {status}:\n{}", self.log());
    }

    /// Names the tables and indexes of which over 2,000 rows were read. A backend reports that only when it exits.
    pub fn stop_and_list_scans(&mut self) -> Vec<String> {
        self.stop();
        let sql = self.sql();
        let others = "pg_stat_activity WHERE datname = current_database() AND application_name = 'atoll'";
        super::eventually("the backends to exit", || sql.count(others) == 0);
        let scanned = "
            SELECT ARRAY(SELECT relname::text FROM pg_stat_user_tables WHERE seq_tup_read > 2000 UNION ALL
                SELECT indexrelname FROM pg_stat_user_indexes WHERE idx_tup_read > 2000)";
        sql.value(scanned, &[])
    }

    #[track_caller]
    pub fn kill(&mut self) {
        self.process().signal(Signal::KILL);
        self.wait();
    }

    /// Waits for the server to exit.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        let mut process = self.process.take().expect("the server is not running");
        let status = process.wait();
        self.earlier_logs += &process.log();
        status
    }

    /// Starts the server on the same port and data, stopping it first if it runs.
    #[track_caller]
    pub fn restart(&mut self) {
        if self.process.is_some() {
            self.stop();
        }
        self.start_again();
    }

    /// Expects the server to refuse to start, with `reason` in its message.
    #[track_caller]
    pub fn refuses_to_start(&self, reason: &str) -> String {
        run(self.server_command(), "").fails(reason).stderr.clone()
    }

    #[track_caller]
    fn start_again(&mut self) {
        let command = self.server_command();
        let process = self.process.insert(Process::spawn(command));
        let health = self.client.get("/xrpc/_health");
        process.wait_until(|| health.try_send().is_ok_and(|response| response.status == 200));
    }

    fn server_command(&self) -> Command {
        self.command(&[if self.production { "serve" } else { "dev" }])
    }
}

impl Deref for Pds {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Pds {
    fn drop(&mut self) {
        let log = self.log();
        assert!(std::thread::panicking() || !log.contains("panicked at"), "the server panicked:\n{log}");
    }
}
