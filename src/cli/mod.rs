//! The command line. A command prints JSON on standard output, and explains a failure on standard error.

mod accounts;
mod announce;
mod backup;
mod blobs;
mod blocks;
mod doctor;
pub mod environment;
mod events;
mod identity;
mod import;
mod init;
mod invites;
mod keys;
mod mail;
mod moderation;
mod progress;
mod relays;
mod repos;
mod revisions;
mod serve;
mod sessions;

use std::{io::Write, process::ExitCode, time::Duration};

use clap::{CommandFactory, Parser, Subcommand};
use environment::Sources;
use serde::Serialize;

use crate::{
    app::App,
    db::migrations,
    dev::Role,
    error::{Error, Result},
    runtime,
};

/// An AT Protocol Personal Data Server.
#[derive(Parser)]
#[command(name = "atoll", version)]
pub struct Cli {
    #[command(flatten)]
    sources: Sources,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server, configured by the environment.
    Serve,
    /// Run a self-contained server on loopback, which needs no settings.
    Dev,
    /// Write the settings of a new host, with fresh secrets, to --env-file or else `atoll.env`. It never overwrites.
    Init {
        /// The name at which the world reaches the host, such as pds.example.com.
        #[arg(long, value_name = "HOST", value_parser = init::hostname)]
        hostname: codec::Handle,
    },
    /// Check the settings, database, keys, blob store, mail, DNS and relays, and say how to mend each.
    Doctor,
    /// Take over the data of another server.
    #[command(subcommand)]
    Import(import::Command),
    /// Bring the database's schema up to date.
    Migrate,
    /// Back up the database and the blobs, or restore them.
    #[command(subcommand)]
    Backup(backup::Command),
    /// Print a completion script for a shell.
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Operation(Operation),
}

macro_rules! operations {
    ($(#[doc = $help:literal] $group:ident: $module:ident,)+) => {
        /// Commands that act on a migrated database.
        #[derive(Subcommand)]
        enum Operation {$(
            #[doc = $help]
            #[command(subcommand)]
            $group($module::Command),
        )+}

        impl Operation {
            async fn run(self, app: &'static App) -> Result<()> {
                match self { $(Self::$group(command) => command.run(app).await),+ }
            }
        }
    };
}

operations! {
    /// Look at and moderate accounts.
    Accounts: accounts,
    /// Move, expire and collect blobs.
    Blobs: blobs,
    /// Delete record versions that no revision needs.
    Blocks: blocks,
    /// Trim the firehose's log, or move its sequence forward.
    Events: events,
    /// Update the DIDs of hosted accounts.
    Identity: identity,
    /// Make invite codes.
    Invites: invites,
    /// Rotate keys while the server runs.
    Keys: keys,
    /// Check that mail goes out.
    Mail: mail,
    /// Read the audit log.
    Moderation: moderation,
    /// Ask relays to crawl this host, and see how they are doing.
    Relays: relays,
    /// Act on whole repositories.
    Repos: repos,
    /// Drop a repository's old revisions.
    Revisions: revisions,
    /// Delete expired sessions.
    Sessions: sessions,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = runtime::background().map_err(Error::from).and_then(|tokio| {
        let outcome = tokio.block_on(cli.run());
        // Cores and workers still use the runtime; the process's exit ends them all.
        std::mem::forget(tokio);
        outcome
    });
    outcome.map_or_else(
        |error| {
            eprintln!("atoll: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

impl Cli {
    async fn run(self) -> Result<()> {
        match self.command {
            Command::Serve if self.sources.data_dir.is_none() => {
                serve::production(self.sources.open(Role::Server)?).await
            }
            Command::Serve | Command::Dev => {
                serve::dev(self.sources.with_default_data_dir()?.open(Role::Server)?).await
            }
            Command::Init { hostname } => init::run(&hostname, self.sources.env_file.as_deref()),
            Command::Doctor => doctor::run(&self.sources).await,
            Command::Import(command) => command.run(&self.sources).await,
            Command::Migrate => {
                let node = self.sources.open(Role::Command)?;
                let applied = migrations::migrate(node.app.db).await?;
                print(&serde_json::json!({ "applied": applied, "version": migrations::LATEST }))
            }
            Command::Backup(command) => command.run(&self.sources).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "atoll", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
            Command::Operation(operation) => {
                let node = self.sources.open(Role::Command)?;
                node.check().await?;
                operation.run(node.app).await
            }
        }
    }
}

fn print(report: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(report).map_err(Error::internal)?;
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Parses a `--limit` from 1 to `max`.
fn limit(max: u32) -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(max))
}

/// Parses a retention or grace period, from an hour to a year.
fn period() -> impl clap::builder::TypedValueParser<Value = Duration> {
    |text: &str| crate::config::Unit::Seconds.count(text, Some(&(3600..=31_536_000))).map(Duration::from_secs)
}
