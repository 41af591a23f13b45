//! `atoll import`: taking over another server's data.

use std::{
    io::Write,
    path::{Path, PathBuf},
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use codec::Did;

use super::{
    environment::{Node, Sources},
    path,
    progress::Progress,
};
use crate::{
    base::config::env_file,
    dev::Role,
    recovery::takeover::{Completion, Goal, Installation, Losses, Settings, Source},
};

const DATA_DIRECTORY: &str = "ATOLL_DATA_DIRECTORY";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take over a reference PDS without changing it. Each run copies what has changed since the last.
    /// The run that finishes prints the matching settings as NAME=value lines, unless --env-file has them.
    Reference {
        /// The reference's data folder, which holds `account.sqlite`.
        #[arg(long, value_name = "DATA_DIR", value_parser = path())]
        from: PathBuf,
        /// The reference's environment file [default: pds.env in the data folder].
        #[arg(long, value_name = "FILE", value_parser = path())]
        pds_env: Option<PathBuf>,
        /// Only put the matching settings into the file that --env-file names.
        #[arg(long, group = "mode")]
        write_settings: bool,
        /// Read and check everything, estimate time and disk, and store nothing. It needs no database.
        #[arg(long, group = "mode")]
        dry_run: bool,
        /// Copy while the reference runs. A run without this, with the reference stopped, finishes.
        #[arg(long, group = "mode")]
        live: bool,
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
        let Self::Reference { from, pds_env, write_settings, dry_run, live, skip, allow_missing_blobs } = self;
        let pds_env = pds_env.unwrap_or_else(|| from.join("pds.env"));
        let pds = Installation::new(&from, &pds_env, env_file::read(&pds_env)?)?;
        if write_settings {
            let file =
                sources.env_file.as_ref().ok_or_else(|| anyhow!("name Atoll's settings file with --env-file"))?;
            return rewrite(&pds, file);
        }
        let mut given = sources.given()?;
        given.extend(sources.data_dir.iter().map(|folder| (DATA_DIRECTORY.into(), folder.display().to_string())));
        let settings = Settings::of(&pds, &given)?;
        let source = Source::open(pds)?;
        if source.is_running() && !dry_run && !live {
            bail!("the reference PDS is still running; stop it first, or copy meanwhile with --live");
        }
        settings.warnings.iter().for_each(|warning| warn(warning));
        let node = if dry_run { None } else { Some(target(sources, &settings).await?) };
        let goal = match &node {
            None => Goal::Check,
            Some(node) if live => Goal::Copy(node.app.stores),
            Some(node) => Goal::Finish(node.app.stores),
        };

        let started = Instant::now();
        let (tally, work) = source.take_over(goal, Losses { accounts: skip, missing_blobs: allow_missing_blobs }, warn);
        let mut work = pin!(work);
        let progress = Progress::default();
        let outcome = loop {
            match tokio::time::timeout(Duration::from_millis(200), &mut work).await {
                Ok(outcome) => break outcome?,
                Err(_) => progress.show(tally),
            }
        };
        drop(progress);
        let seconds = started.elapsed().as_secs_f64();
        match outcome {
            Completion::Checked => eprintln!("atoll: checked {tally}, and stored nothing\natoll: {}", tally.estimate()),
            Completion::Copied => eprintln!("atoll: in {seconds:.1} s, copied {tally}"),
            Completion::Finished => eprintln!("atoll: in {seconds:.1} s, took over {tally}"),
            Completion::FinishedBefore => eprintln!("atoll: this PDS has been taken over already"),
        }
        // They hold secrets, so they are not shown to an operator who has them.
        let in_file = sources.env_file.as_deref().map(env_file::read).transpose()?.unwrap_or_default();
        let has_them = ["ATOLL_REFERENCE_JWT_SECRET", "ATOLL_PLC_ROTATION_KEY"].into_iter().all(|secret| {
            settings.lines.iter().all(|(name, value)| name != secret || in_file.get(name) == Some(value))
        });
        if !live && !has_them {
            write!(std::io::stdout(), "{settings}")?;
        }
        Ok(())
    }
}

fn rewrite(pds: &Installation, file: &Path) -> Result<()> {
    let mut given = env_file::read(file)?;
    // `atoll init` may have chosen the disk, but a bucket is the operator's own choice.
    given.retain(|name, value| !value.is_empty() && (name != "ATOLL_BLOB_STORAGE" || value.eq_ignore_ascii_case("s3")));
    let folder = given.entry(DATA_DIRECTORY.into()).or_insert_with(|| "/var/lib/atoll".into()).clone();
    let mut settings = Settings::of(pds, &given)?;
    settings.lines.push((DATA_DIRECTORY.into(), folder));
    settings.warnings.iter().for_each(|warning| warn(warning));
    env_file::rewrite(file, &settings.lines)?;
    eprintln!("atoll: {} now has the reference's settings and keys; keep a copy of it elsewhere", file.display());
    Ok(())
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
