//! Runs `pg_dump` and `pg_restore` on the configured database. The connection goes to them in the environment, which
//! other users cannot read, and never on the command line.

use std::{
    ffi::{OsStr, OsString},
    io::Write,
    os::unix::ffi::OsStrExt,
    path::Path,
    process::Stdio,
};

use data_encoding::BASE64_MIME;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio_postgres::config::{Host, SslMode};

use crate::{
    config::DatabaseUrl,
    error::{Error, Result},
};

/// Roles, grants and tablespaces are the target's own business.
const PORTABLE: [&str; 4] = ["--no-owner", "--no-privileges", "--no-tablespaces", "--no-comments"];
const RESTORE_JOBS: &str = "--jobs=4";
/// Compressing a dump takes a core. On a busy machine it gets what requests leave, and the database keeps its pace.
const DUMP_NICENESS: i32 = 10;

pub(super) struct Programs {
    variables: Vec<(&'static str, OsString)>,
    _authorities: Option<NamedTempFile>,
}

impl Programs {
    pub fn new(url: &DatabaseUrl) -> Result<Self> {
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
        Ok(Self { variables, _authorities: authorities })
    }

    /// Dumps an exported snapshot. Blobs are copied apart, and what unlogged tables hold is meant to be lost.
    pub async fn dump(&self, schema: &str, snapshot: &str, to: std::fs::File) -> Result<()> {
        let mut command = self.command("pg_dump");
        command.args(["--format=custom", "--compress=1", "--no-unlogged-table-data"]).stdout(to);
        command.args(["--exclude-table-data=blob_chunks", "--exclude-table-data=blob_leases"]);
        command.arg(format!("--schema=\"{}\"", schema.replace('"', "\"\""))).arg(format!("--snapshot={snapshot}"));
        // SAFETY: the closure is one system call, which takes no pointer.
        unsafe { command.pre_exec(|| Ok(rustix::process::nice(DUMP_NICENESS).map(drop)?)) };
        run(command).await
    }

    /// Definitions come in one transaction: a dump of 0.1.0 holds a function that every new connection calls, and that
    /// needs its tables.
    pub async fn restore(&self, schema: &str, dump: &Path) -> Result<()> {
        let definitions = &["--section=pre-data", "--single-transaction"][..];
        for part in [definitions, &["--section=data", "--section=post-data", "--exit-on-error", RESTORE_JOBS]] {
            let mut command = self.command("pg_restore");
            command.args(part).arg(format!("--schema={schema}")).arg(std::path::absolute(dump)?);
            run(command).await?;
        }
        Ok(())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let passed = ["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(passed).envs(self.variables.iter().cloned());
        // An empty URL leaves everything to the environment.
        command.args(["--dbname=postgresql://", "--no-password"]).args(PORTABLE);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }
}

async fn run(mut command: Command) -> Result<()> {
    let program = command.as_std().get_program().display().to_string();
    let advice = "install PostgreSQL's client programs, of the server's major version";
    let child = command.spawn().map_err(|error| Error::invalid(format!("cannot run {program} ({error}): {advice}")))?;
    let output = child.wait_with_output().await?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{program} failed ({}): {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    )))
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
