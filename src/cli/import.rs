//! `atoll import`: taking over another server's data.

use std::{io::Write, path::PathBuf, pin::pin, time::Duration};

use anyhow::{Result, bail};
use codec::Did;

use super::{
    environment::{Node, Sources},
    path,
    progress::Progress,
};
use crate::{
    base::config::env_file,
    dev::Role,
    recovery::takeover::{Completion, Installation, Losses, Settings, Source},
};

const RUNNING: &str = "the reference PDS is still running";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take over a stopped reference PDS without changing it, and print the matching settings as NAME=value lines.
    /// Repeat it to go on after an interruption.
    Reference {
        /// The reference's data folder, which holds `account.sqlite`.
        #[arg(long, value_name = "DATA_DIR", value_parser = path())]
        from: PathBuf,
        /// The reference's environment file [default: pds.env in the data folder].
        #[arg(long, value_name = "FILE", value_parser = path())]
        pds_env: Option<PathBuf>,
        /// Read and check everything, but store nothing. It needs no database.
        #[arg(long)]
        dry_run: bool,
        /// Leave this account behind, even if an earlier run stored it. It may be given several times.
        #[arg(long, value_name = "DID")]
        skip: Vec<Did>,
        /// Go on without the blobs whose bytes are missing or damaged.
        #[arg(long)]
        allow_missing_blobs: bool,
    },
}

impl Command {
    pub async fn run(self, sources: &Sources) -> Result<()> {
        let Self::Reference { from, pds_env, dry_run, skip, allow_missing_blobs } = self;
        let pds_env = pds_env.unwrap_or_else(|| from.join("pds.env"));
        let pds = Installation::new(&from, &pds_env, env_file::read(&pds_env)?)?;
        let settings = Settings::of(&pds)?;
        let source = Source::open(pds)?;
        match (source.is_running(), dry_run) {
            (true, true) => warn(&format!("{RUNNING}, so a fault that is found below may be none")),
            (true, false) => bail!("{RUNNING}; stop it first"),
            (false, _) => {}
        }
        settings.warnings.iter().for_each(|warning| warn(warning));
        let node = if dry_run { None } else { Some(target(sources, &settings).await?) };

        let losses = Losses { accounts: skip, missing_blobs: allow_missing_blobs };
        let (tally, work) = source.take_over(node.as_ref().map(|node| node.app.stores), losses, warn);
        let mut work = pin!(work);
        let progress = Progress::default();
        let outcome = loop {
            match tokio::time::timeout(Duration::from_millis(200), &mut work).await {
                Ok(outcome) => break outcome?,
                Err(_) => progress.show(tally),
            }
        };
        drop(progress);
        match outcome {
            Completion::Checked => eprintln!("atoll: checked {tally}, and stored nothing"),
            Completion::Finished => eprintln!("atoll: took over {tally}"),
            Completion::FinishedBefore => eprintln!("atoll: this PDS has been taken over already"),
        }
        Ok(write!(std::io::stdout(), "{settings}")?)
    }
}

/// In the role of the server, which makes an instance of an empty `--data-dir` and refuses one that is running.
async fn target(sources: &Sources, settings: &Settings) -> Result<Node> {
    let mut environment = sources.environment(Role::Server)?;
    environment.variables = settings.for_takeover().chain(environment.variables).collect();
    let node = environment.open()?;
    node.check_spool()?;
    node.migrate().await?;
    node.check().await.map(|()| node)
}

fn warn(warning: &str) {
    eprintln!("atoll: warning: {warning}");
}
