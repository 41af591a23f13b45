//! The operator's side of a running `atoll dev`: its commands and its database.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::Result;
use crate::http::lossy;

pub struct Instance {
    pub binary: PathBuf,
    pub dir: PathBuf,
    /// Those that the server was started with.
    pub variables: Vec<(OsString, OsString)>,
    /// Until it answered, with the start of PostgreSQL.
    pub started_in: Duration,
}

impl Instance {
    /// `program`, with the server's settings.
    pub fn beside(&self, program: impl Into<OsString>) -> Command {
        let mut command = Command::new(program.into());
        command.env_remove("DATABASE_URL").envs(self.variables.iter().cloned()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.beside(&self.binary);
        command.arg("--data-dir").arg(&self.dir).args(arguments);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        output(self.command(arguments)).await
    }

    /// One of PostgreSQL's programs, pointed at the database.
    pub fn client(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(["-U", "atoll", "-d", "postgres", "-p", "5432", "-h"]).arg(self.dir.join("postgres"));
        command.args(arguments);
        command
    }

    /// The rows, a line each, with `|` between columns.
    pub async fn sql(&self, statement: &str) -> Result<String> {
        output(self.client("psql", &["-XqAt", "-c", statement])).await
    }

    pub async fn number(&self, statement: &str) -> Result<f64> {
        Ok(self.sql(statement).await?.trim().parse()?)
    }
}

/// The address of the cluster in an instance's folder, whose path must be absolute.
pub fn database_url(dir: &Path) -> String {
    format!("postgres://atoll@{}/postgres", dir.join("postgres").display().to_string().replace('/', "%2F"))
}

/// What a command prints, if it succeeds. Load goes on meanwhile.
pub async fn output(mut command: Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = tokio::task::spawn_blocking(move || command.output()).await?;
    match output.map_err(|error| format!("cannot run {program}: {error}"))? {
        output if output.status.success() => Ok(lossy(&output.stdout)),
        output => Err(format!("{program} failed: {}", lossy(output.stderr.trim_ascii())).into()),
    }
}
