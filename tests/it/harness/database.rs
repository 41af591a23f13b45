//! One PostgreSQL cluster for the test process, and a fresh database in it for whoever asks.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use atoll::dev::{Cluster, Instance, Role};
use tokio_postgres::{
    NoTls, Row,
    types::{FromSqlOwned, ToSql},
};

use super::{RUNTIME, TIMEOUT, eventually, process::root, run};

/// Never dropped: PostgreSQL shuts down when this process ends. Tests kill Atoll, not this cluster, so it needs no fsync.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let connections = format!("max_connections={}", 200 + 60 * cores);
    let parameters = ["fsync=off", "full_page_writes=off", "shared_buffers=256MB", "min_wal_size=32MB", &connections];
    Instance::open(&root().join("cluster"), Role::Server).unwrap().postgres_with(&parameters).unwrap()
});

/// A cluster of the test's own, and its URL. Without fsync, it may be stopped and copied but must not lose power.
pub fn start_postgres(folder: &Path, parameters: &[&str]) -> (Cluster, String) {
    let parameters = [&["fsync=off", "shared_buffers=32MB", "wal_keep_size=128MB"], parameters].concat();
    let cluster = Instance::open(folder, Role::Server).unwrap().postgres_with(&parameters).unwrap();
    (cluster, socket_url(&folder.join("postgres"), "postgres"))
}

/// Copies the running cluster at `url` into `folder`, for [`start_postgres`].
pub fn base_backup(url: &str, folder: &Path) {
    let programs: String = Sql::connect(url).value("SELECT setting FROM pg_config WHERE name = 'BINDIR'", &[]);
    let mut copy = Command::new(format!("{programs}/pg_basebackup"));
    copy.args(["--checkpoint=fast", "--no-sync", "--dbname", url, "--pgdata"]).arg(folder.join("postgres/data"));
    run(copy, "").succeeds();
}

pub fn socket_url(folder: &Path, database: &str) -> String {
    format!("postgres://atoll@{}/{database}", folder.to_str().unwrap().replace('/', "%2F"))
}

/// An empty database, dropped with this value.
pub struct Database {
    pub name: String,
}

impl Database {
    pub fn create() -> Self {
        Self::from_template("template0")
    }

    /// Nothing may be connected to this one.
    pub fn duplicate(&self) -> Self {
        Self::from_template(&self.name)
    }

    fn from_template(template: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Sql::connect(&CLUSTER.url()).execute(&format!("CREATE DATABASE {name} TEMPLATE {template}"));
        Self { name }
    }

    pub fn url(&self) -> String {
        socket_url(&socket_folder(), &self.name)
    }

    pub fn sql(&self) -> Sql {
        Sql::connect(&self.url())
    }

    pub(super) fn socket(&self) -> PathBuf {
        socket_folder().join(".s.PGSQL.5432")
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let statement = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        RUNTIME.spawn(async move { connect(&CLUSTER.url()).await?.batch_execute(&statement).await });
    }
}

fn socket_folder() -> PathBuf {
    root().join("cluster/postgres")
}

async fn connect(url: &str) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    client.batch_execute(&atoll::store::schema::functions().choose()).await?;
    Ok(client)
}

type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// One session. A transaction begun with `execute("BEGIN; ...")` holds its locks until `COMMIT` or the drop.
pub struct Sql(tokio_postgres::Client);

impl Sql {
    #[track_caller]
    pub fn connect(url: &str) -> Self {
        Self(finish("connect", connect(url)))
    }

    /// Runs one statement or several.
    #[track_caller]
    pub fn execute(&self, statements: &str) {
        finish(statements, self.0.batch_execute(statements));
    }

    #[track_caller]
    pub fn query(&self, statement: &str, params: Params) -> Vec<Row> {
        finish(statement, self.0.query(statement, params))
    }

    /// The names and types of the columns that a statement would return, or why PostgreSQL refuses it.
    pub fn describe(&self, statement: &str) -> Result<Vec<String>, String> {
        let prepared = RUNTIME.block_on(self.0.prepare(statement));
        let prepared =
            prepared.map_err(|error| error.as_db_error().expect("the session ended").message().to_owned())?;
        Ok(prepared.columns().iter().map(|column| format!("{} {}", column.name(), column.type_())).collect())
    }

    /// The first column of the only row.
    #[track_caller]
    pub fn value<T: FromSqlOwned>(&self, statement: &str, params: Params) -> T {
        finish(statement, self.0.query_one(statement, params)).get(0)
    }

    /// Counts rows, as in `count("sessions WHERE expires_at < now()")`.
    #[track_caller]
    pub fn count(&self, from: &str) -> i64 {
        self.value(&format!("SELECT count(*) FROM {from}"), &[])
    }

    /// Waits until another session waits for a lock that this one holds.
    #[track_caller]
    pub fn wait_until_blocking(&self) {
        eventually("a session to wait for our lock", || {
            self.count("pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))") > 0
        });
    }
}

#[track_caller]
fn finish<T>(what: &str, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> T {
    match RUNTIME.block_on(async { tokio::time::timeout(TIMEOUT, work).await }) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => panic!("{what}: {error:?}"),
        Err(_) => panic!("{what}: timed out"),
    }
}
