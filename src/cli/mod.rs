//! The command line. A command prints JSON on standard output, and explains a failure on standard error.

mod accounts;
mod announce;
mod backup;
mod blobs;
mod blocks;
mod bulk;
mod certificates;
mod doctor;
pub mod environment;
mod events;
mod export;
mod identity;
mod import;
mod init;
mod invites;
mod keys;
mod limits;
mod mail;
mod moderation;
mod progress;
mod relays;
mod repos;
mod revisions;
mod serve;
mod sessions;
mod signup;
mod staff;
mod which;

use std::{
    io::{BufRead, Read, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Error, Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};
use environment::Sources;
use serde::Serialize;
use which::Which;

use crate::{
    app::App,
    base::{
        config::{self, Setting},
        db::{migrations, production},
        runtime,
    },
    dev::Role,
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
    /// Run the server, configured by the environment. This makes its database a production one.
    Serve,
    /// Run a self-contained server on loopback, which needs no settings.
    Dev,
    /// Write the settings of a new host, with fresh secrets, to --env-file or else `atoll.env`. It never overwrites.
    Init {
        /// The name at which the world reaches the host, such as pds.example.com.
        #[arg(long, value_name = "HOST", value_parser = init::hostname)]
        hostname: codec::Handle,
        /// Serve HTTPS on ports 80 and 443 with automatic certificates, and keep blobs on disk. Without it, the
        /// settings are for a reverse proxy on this machine.
        #[arg(long)]
        https: bool,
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
    /// Change the hostname, and update the DIDs of hosted accounts.
    #[command(subcommand)]
    Identity(identity::Command),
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
    /// Block, purge, move, expire and collect blobs.
    Blobs: blobs,
    /// Delete record versions that no revision needs.
    Blocks: blocks,
    /// See how the automatic certificates are doing, or renew one.
    Certificates: certificates,
    /// Trim the firehose's log, or move its sequence forward.
    Events: events,
    /// Make, list and disable invite codes.
    Invites: invites,
    /// Rotate keys while the server runs.
    Keys: keys,
    /// Give one account, network or app its own quotas and rate limits.
    Limits: limits,
    /// Check that mail goes out.
    Mail: mail,
    /// Read the audit log, and take down records.
    Moderation: moderation,
    /// Ask relays to crawl this host, and see how they are doing.
    Relays: relays,
    /// Act on whole repositories.
    Repos: repos,
    /// Drop a repository's old revisions.
    Revisions: revisions,
    /// Delete expired sessions.
    Sessions: sessions,
    /// Say who may open an account.
    Signup: signup,
    /// Say who may use the console, and in which role.
    Staff: staff,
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
            eprintln!("atoll: {error:#}");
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
            // A database that is new, or that 0.1.0 left, has no mark yet to say that it is meant for production.
            Command::Serve if self.sources.given()?.contains_key("DATABASE_URL") => Err(anyhow!(
                "--data-dir would serve DATABASE_URL with development defaults. For a production host, leave it out \
                 and set ATOLL_DATA_DIRECTORY; for development, run `atoll dev`"
            )),
            Command::Serve | Command::Dev => {
                serve::dev(self.sources.with_default_data_dir()?.open(Role::Server)?).await
            }
            Command::Init { hostname, https } => init::run(&hostname, https, self.sources.env_file.as_deref()),
            Command::Doctor => doctor::run(&self.sources).await,
            Command::Import(command) => command.run(&self.sources).await,
            Command::Migrate => {
                let node = self.sources.open(Role::Command)?;
                let applied = node.migrate().await?;
                production::note_use(node.app.db, node.app.config).await?;
                print(&serde_json::json!({ "applied": applied, "version": migrations::LATEST }))
            }
            Command::Backup(command) => command.run(&self.sources).await,
            Command::Identity(command) => command.run(&self.sources).await,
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
    let text = serde_json::to_string_pretty(report)?;
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Parses a path as a setting's is, but keeps a name that is not UTF-8.
fn path() -> impl clap::builder::TypedValueParser<Value = PathBuf> {
    let check = |path: PathBuf| PathBuf::parse(&path.to_string_lossy()).map(|_| path);
    clap::builder::TypedValueParser::try_map(clap::builder::PathBufValueParser::new(), check)
}

/// The write path runs on cores, so a command that writes is for a moment one more node, without a listener.
fn start_cores(app: &'static crate::app::App) -> Result<()> {
    let settings = &app.config.server;
    crate::base::runtime::start_cores(
        settings.io_driver,
        vec![(); settings.thread_count()],
        move |index, ()| async move {
            crate::app::Core::start(app, index);
            std::future::pending().await
        },
    )?;
    Ok(())
}

fn read_line() -> Result<String> {
    Ok(std::io::stdin().lock().take(4096).lines().next().transpose()?.unwrap_or_default())
}

fn time(text: &str) -> crate::base::error::Result<jiff::Timestamp> {
    crate::service::moderation::search::parse_time(text)
}

/// Parses one of an enum's words, which the help lists.
fn word<T: protocol::Words + Copy + Send + Sync + 'static>() -> impl clap::builder::TypedValueParser<Value = T> {
    let words = clap::builder::PossibleValuesParser::new(T::WORDS.iter().map(|(word, _)| *word));
    let meaning = |text: String| T::WORDS.iter().find(|(word, _)| *word == text).expect("clap has checked it").1;
    clap::builder::TypedValueParser::map(words, meaning)
}

/// Parses a `--limit` from 1 to `max`.
fn limit(max: u32) -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(max))
}

/// Parses a retention or grace period, from an hour to a year.
fn period() -> impl clap::builder::TypedValueParser<Value = Duration> {
    |text: &str| config::Unit::Seconds.count(text, Some(&(3600..=31_536_000))).map(Duration::from_secs)
}
