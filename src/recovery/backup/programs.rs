//! Runs `pg_dump` and `pg_restore` on the configured database. The connection goes to them in the environment, which
//! other users cannot read, and never on the command line.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File, Permissions},
    io::Write,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use data_encoding::BASE64_MIME;
use futures_util::{Stream, TryStreamExt, stream};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio_postgres::config::{ChannelBinding, Host, SslMode, SslNegotiation, TargetSessionAttrs};

use super::{
    place::chunks_of,
    versions::{Versions, loads_into},
};
use crate::base::{
    config::{Config, DatabaseUrl, Verification, backups::Parts},
    db::{Conn, installed, server},
};

/// Roles, grants and tablespaces are the target's own business.
const PORTABLE: [&str; 4] = ["--no-owner", "--no-privileges", "--no-tablespaces", "--no-comments"];
const RESTORE_JOBS: &str = "--jobs=4";
/// Compressing a dump takes a core. On a busy machine it gets what requests leave, and the database keeps its pace.
const DUMP_NICENESS: i32 = 10;

/// One of the programs, in a version that suits the server.
pub struct Program {
    pub path: PathBuf,
    pub version: u32,
}

pub struct Programs {
    /// The server's major version.
    pub server: u32,
    variables: Vec<(&'static str, OsString)>,
    /// The settings that libpq has no variables for, as a URL.
    socket_settings: String,
    /// The programs' home folder, so that no `~/.postgresql` or `~/.pgpass` has a say.
    _home: TempDir,
}

impl Programs {
    pub async fn of(config: &Config, conn: &Conn) -> Result<Self> {
        Self::new(&config.database.url, server::major_version(conn).await?)
    }

    fn new(url: &DatabaseUrl, server: u32) -> Result<Self> {
        let config = &url.connection;
        let hosts: Vec<_> = config.get_hosts().iter().map(host).collect();
        let ports: Vec<_> = config.get_ports().iter().map(u16::to_string).collect();
        let addresses: Vec<_> = config.get_hostaddrs().iter().map(ToString::to_string).collect();
        let mode = match url.verification {
            _ if config.get_ssl_mode() == SslMode::Prefer => "prefer",
            Verification::Nothing => "disable",
            Verification::Authority => "verify-ca",
            Verification::AuthorityAndName => "verify-full",
        };
        let home = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        let roots = match &url.root_certificates {
            _ if url.verification == Verification::Nothing => None,
            Some(file) => Some(file.clone()),
            None => Some(system_authorities(home.path())?),
        };
        let client = url.client_certificate.as_ref();
        let key = client.map(|client| private_copy(&client.key, home.path())).transpose()?;
        let binding = match config.get_channel_binding() {
            ChannelBinding::Disable => "disable",
            ChannelBinding::Require => "require",
            _ => "prefer",
        };
        let wants_standby = config.get_target_session_attrs() == TargetSessionAttrs::ReadOnly;
        let variables = [
            ("PGHOST", Some(hosts.join(",").into())),
            ("HOME", Some(home.path().into())),
            ("PGHOSTADDR", (!addresses.is_empty()).then(|| addresses.join(",").into())),
            ("PGPORT", Some(ports.join(",").into())),
            ("PGUSER", config.get_user().map(OsString::from)),
            ("PGPASSWORD", config.get_password().map(|password| OsStr::from_bytes(password).to_owned())),
            ("PGDATABASE", config.get_dbname().map(OsString::from)),
            ("PGOPTIONS", config.get_options().map(OsString::from)),
            ("PGAPPNAME", config.get_application_name().map(OsString::from)),
            ("PGSSLMODE", Some(mode.into())),
            ("PGSSLROOTCERT", roots.map(OsString::from)),
            ("PGSSLCERT", client.map(|client| client.chain.clone().into())),
            ("PGSSLKEY", key.map(OsString::from)),
            ("PGSSLSNI", (!url.sends_name).then(|| "0".into())),
            ("PGSSLNEGOTIATION", (config.get_ssl_negotiation() == SslNegotiation::Direct).then(|| "direct".into())),
            ("PGCHANNELBINDING", Some(binding.into())),
            ("PGGSSENCMODE", Some("disable".into())),
            ("PGTARGETSESSIONATTRS", Some(if wants_standby { "read-only" } else { "primary" }.into())),
            ("PGCONNECT_TIMEOUT", Some(url.connect_timeout.as_secs().max(10).to_string().into())),
        ];
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(Self { server, variables, socket_settings: socket_settings(config), _home: home })
    }

    /// A `pg_dump` that reads this server, and whose dump this server can load again.
    pub fn dumper(&self) -> Result<Program> {
        self.find("pg_dump", self.server)
    }

    /// A `pg_restore` that reads a dump of these versions, and loads it into this server.
    pub fn loader(&self, dump: Versions) -> Result<Program> {
        match dump.obstacle(self.server) {
            Some(obstacle) => Err(anyhow!(obstacle)),
            None => self.find("pg_restore", dump.pg_dump),
        }
    }

    /// Of the copies from version `oldest` on that suit the server, the one nearest to its version.
    fn find(&self, name: &str, oldest: u32) -> Result<Program> {
        // Debian's wrapper picks a version by the connection's variables, so it is asked with them.
        let copies: Vec<_> = installed::copies(name, |path| self.with_connection(path)).collect();
        let suitable = copies.iter().filter(|&&(version, _)| version >= oldest && loads_into(version, self.server));
        if let Some((version, path)) = suitable.min_by_key(|(version, _)| version.abs_diff(self.server)) {
            return Ok(Program { path: path.clone(), version: *version });
        }
        let found: String = copies.iter().map(|(version, path)| format!("; {} is {version}", path.display())).collect();
        let server = self.server;
        let wanted = oldest.max(self.server);
        Err(anyhow!(
            "no {name} here suits PostgreSQL {server}{found}. Install that of version {wanted} \
             (`apt install postgresql-client-{wanted}`), or put it on PATH"
        ))
    }

    /// Dumps an exported snapshot. What unlogged tables hold is meant to be lost.
    pub(super) fn dump(
        &self,
        dumper: &Program,
        schema: &str,
        snapshot: &str,
        parts: Parts,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let mut command = self.command(dumper);
        command.args(["--format=custom", "--compress=1", "--no-unlogged-table-data"]).stdout(Stdio::piped());
        command.arg("--exclude-table-data=blob_leases");
        // A whole backup copies them apart.
        command.args((parts == Parts::All).then_some("--exclude-table-data=blob_chunks"));
        command.arg(format!("--schema=\"{}\"", schema.replace('"', "\"\""))).arg(format!("--snapshot={snapshot}"));
        // SAFETY: the closure is one system call, which takes no pointer.
        unsafe { command.pre_exec(|| Ok(rustix::process::nice(DUMP_NICENESS).map(drop)?)) };
        let mut child = start(command, dumper)?;
        let output = chunks_of(child.stdout.take().expect("it is piped")).err_into();
        // It is awaited beside the output, so that the program never waits for a reader of its errors.
        let end = stream::once(finish(child, dumper.path.clone())).try_filter_map(async |()| Ok(None));
        Ok(stream::select(output, end))
    }

    /// Definitions come in one transaction, so that no connection finds a function without its tables.
    pub(super) async fn restore(&self, loader: &Program, schema: &str, dump: &Path) -> Result<()> {
        let definitions = &["--section=pre-data", "--single-transaction"][..];
        for part in [definitions, &["--section=data", "--section=post-data", "--exit-on-error", RESTORE_JOBS]] {
            let mut command = self.command(loader);
            command.args(part).arg(format!("--schema={schema}")).arg(std::path::absolute(dump)?);
            finish(start(command, loader)?, loader.path.clone()).await?;
        }
        Ok(())
    }

    fn with_connection(&self, program: &Path) -> std::process::Command {
        let mut command = std::process::Command::new(program);
        let passed = ["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(passed).envs(self.variables.iter().cloned());
        command
    }

    fn command(&self, program: &Program) -> Command {
        let mut command = Command::from(self.with_connection(&program.path));
        command.arg(format!("--dbname={}", self.socket_settings)).arg("--no-password").args(PORTABLE);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }
}

fn start(mut command: Command, program: &Program) -> Result<Child> {
    command.spawn().map_err(|error| anyhow!("cannot run {}: {error}", program.path.display()))
}

async fn finish(child: Child, program: PathBuf) -> Result<()> {
    let program = program.display();
    let output = child.wait_with_output().await?;
    if output.status.success() {
        return Ok(());
    }
    Err(anyhow!("{program} failed ({}): {}", output.status, String::from_utf8_lossy(&output.stderr).trim()))
}

fn host(host: &Host) -> String {
    match host {
        Host::Tcp(name) => name.clone(),
        // A private cluster's socket is named through a descriptor of this process.
        Host::Unix(path) => {
            path.to_string_lossy().replacen("/proc/self/", &format!("/proc/{}/", std::process::id()), 1)
        }
    }
}

/// It has no `tcp_user_timeout`, which would end a restore whose server is too busy to read.
fn socket_settings(config: &tokio_postgres::Config) -> String {
    let settings = [
        ("keepalives", Some(config.get_keepalives().into())),
        ("keepalives_idle", Some(config.get_keepalives_idle().as_secs())),
        ("keepalives_interval", config.get_keepalives_interval().map(|interval| interval.as_secs())),
        ("keepalives_count", config.get_keepalives_retries().map(u64::from)),
    ];
    let pairs: Vec<_> = settings.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?))).collect();
    format!("postgresql://?{}", pairs.join("&"))
}

/// libpq refuses a key that others can read, as is usual for a container's secrets.
fn private_copy(key: &Path, home: &Path) -> Result<PathBuf> {
    let copy = home.join("client.key");
    fs::copy(key, &copy)?;
    fs::set_permissions(&copy, Permissions::from_mode(0o600))?;
    Ok(copy)
}

/// Before version 16, libpq trusts only a file that it is given.
fn system_authorities(home: &Path) -> Result<PathBuf> {
    let path = home.join("authorities.pem");
    let mut file = File::create(&path)?;
    for certificate in rustls_native_certs::load_native_certs().certs {
        writeln!(file, "-----BEGIN CERTIFICATE-----\n{}-----END CERTIFICATE-----", BASE64_MIME.encode(&certificate))?;
    }
    Ok(path)
}
