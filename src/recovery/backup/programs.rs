//! Runs `pg_dump` and `pg_restore` on the configured database. The connection goes to them in the environment, which
//! other users cannot read, and never on the command line.

use std::{
    ffi::{OsStr, OsString},
    io::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Result, anyhow};
use data_encoding::BASE64_MIME;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio_postgres::config::{Host, SslMode};

use super::versions::{Versions, loads_into};
use crate::base::{
    config::{Config, DatabaseUrl},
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
    _authorities: Option<NamedTempFile>,
}

impl Programs {
    pub async fn of(config: &Config, conn: &Conn) -> Result<Self> {
        Self::new(&config.database.url, server::major_version(conn).await?)
    }

    fn new(url: &DatabaseUrl, server: u32) -> Result<Self> {
        let config = &url.connection;
        let hosts: Vec<_> = config.get_hosts().iter().map(host).collect();
        let ports: Vec<_> = config.get_ports().iter().map(u16::to_string).collect();
        let mode = match config.get_ssl_mode() {
            SslMode::Disable => "disable",
            SslMode::Prefer => "prefer",
            _ => "verify-full",
        };
        let authorities =
            (mode == "verify-full" && url.root_certificates.is_none()).then(system_authorities).transpose()?;
        let roots = url.root_certificates.as_deref().or(authorities.as_ref().map(NamedTempFile::path));
        let variables = [
            ("PGHOST", Some(hosts.join(",").into())),
            ("PGPORT", Some(ports.join(",").into())),
            ("PGUSER", config.get_user().map(OsString::from)),
            ("PGPASSWORD", config.get_password().map(|password| OsStr::from_bytes(password).to_owned())),
            ("PGDATABASE", config.get_dbname().map(OsString::from)),
            ("PGOPTIONS", config.get_options().map(OsString::from)),
            ("PGAPPNAME", Some(config.get_application_name().unwrap_or("atoll").into())),
            ("PGSSLMODE", Some(mode.into())),
            ("PGSSLROOTCERT", roots.map(OsString::from)),
            ("PGTARGETSESSIONATTRS", Some("primary".into())),
            ("PGCONNECT_TIMEOUT", Some("10".into())),
        ];
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(Self { server, variables, _authorities: authorities })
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

    /// Dumps an exported snapshot. Blobs are copied apart, and what unlogged tables hold is meant to be lost.
    pub(super) async fn dump(&self, dumper: &Program, schema: &str, snapshot: &str, to: std::fs::File) -> Result<()> {
        let mut command = self.command(dumper);
        command.args(["--format=custom", "--compress=1", "--no-unlogged-table-data"]).stdout(to);
        command.args(["--exclude-table-data=blob_chunks", "--exclude-table-data=blob_leases"]);
        command.arg(format!("--schema=\"{}\"", schema.replace('"', "\"\""))).arg(format!("--snapshot={snapshot}"));
        // SAFETY: the closure is one system call, which takes no pointer.
        unsafe { command.pre_exec(|| Ok(rustix::process::nice(DUMP_NICENESS).map(drop)?)) };
        run(command).await
    }

    /// Definitions come in one transaction: a dump of 0.1.0 holds a function that every new connection calls, and that
    /// needs its tables.
    pub(super) async fn restore(&self, loader: &Program, schema: &str, dump: &Path) -> Result<()> {
        let definitions = &["--section=pre-data", "--single-transaction"][..];
        for part in [definitions, &["--section=data", "--section=post-data", "--exit-on-error", RESTORE_JOBS]] {
            let mut command = self.command(loader);
            command.args(part).arg(format!("--schema={schema}")).arg(std::path::absolute(dump)?);
            run(command).await?;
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
        // An empty URL leaves everything to the environment.
        command.args(["--dbname=postgresql://", "--no-password"]).args(PORTABLE);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }
}

async fn run(mut command: Command) -> Result<()> {
    let program = command.as_std().get_program().display().to_string();
    let child = command.spawn().map_err(|error| anyhow!("cannot run {program}: {error}"))?;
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

/// Before version 16, libpq trusts only a file that it is given.
fn system_authorities() -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    for certificate in rustls_native_certs::load_native_certs().certs {
        writeln!(file, "-----BEGIN CERTIFICATE-----\n{}-----END CERTIFICATE-----", BASE64_MIME.encode(&certificate))?;
    }
    Ok(file)
}
