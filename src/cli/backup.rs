use std::{collections::HashMap, fmt::Arguments, path::PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::{Value, json};

use super::{
    environment::{Node, Sources},
    path, print,
    progress::Progress,
    start_cores, word,
};
use crate::{
    base::{
        config::{
            Key, Setting,
            backups::{BackupSettings, Destination, Parts},
            secrets,
        },
        vault::Vault,
    },
    dev::{Instance, Role},
    recovery::backup::{
        self, Archive, Claim, Hold, Manifest, Plan, Restore, Secrets, ShowProgress, Unreadable, erasures,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Back up the database and the blobs that are new, while the server runs. The keys are not included.
    Create {
        #[command(flatten)]
        place: DestinationArg,
        /// What to back up [default: ATOLL_BACKUP_PARTS].
        #[arg(long, value_parser = word::<Parts>())]
        parts: Option<Parts>,
        /// Leave out blobs that their store cannot give, instead of failing.
        #[arg(long)]
        skip_unreadable_blobs: bool,
        /// Take the place over from another copy of this database, which is gone for good.
        #[arg(long)]
        adopt: bool,
    },
    /// List the backups, the oldest first. It needs no database and no keys.
    List(DestinationArg),
    /// Check that the backups are complete and undamaged. It needs no database.
    Verify {
        #[command(flatten)]
        which: Which,
        /// Read only this share of the blobs, and look for the rest. 0 needs no secret key.
        #[arg(long, value_name = "PERCENT", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
        #[arg(value_parser = percent)]
        sample: Option<f64>,
    },
    /// Delete the backups that ATOLL_BACKUP_KEEP_* do not keep, and the blobs that only they need.
    Prune {
        #[command(flatten)]
        place: DestinationArg,
        /// Only say what would go.
        #[arg(long)]
        dry_run: bool,
    },
    /// Record the latest deletions and takedowns beside the backups, as the nodes do each minute.
    Sync(DestinationArg),
    /// Restore a backup into a database without accounts, or with --data-dir into an empty folder.
    /// Repeat it to go on after an interruption.
    Restore {
        #[command(flatten)]
        which: Which,
        /// Go on without the ATOLL_PLC_ROTATION_KEY that the backup was taken with, which has been replaced or lost.
        #[arg(long)]
        other_rotation_key: bool,
        /// Give up the blobs that the backup cannot give, instead of failing.
        #[arg(long)]
        skip_unreadable_blobs: bool,
    },
}

#[derive(clap::Args)]
pub struct DestinationArg {
    /// A folder, or s3://bucket/prefix [default: ATOLL_BACKUP_DESTINATION].
    #[arg(value_parser = destination())]
    destination: Option<Destination>,
}

impl DestinationArg {
    fn or_scheduled(&self, settings: &BackupSettings) -> Result<Destination> {
        let unnamed = || anyhow!("name a folder or s3://bucket/prefix, or set ATOLL_BACKUP_DESTINATION");
        self.destination.clone().or_else(|| settings.destination.clone()).ok_or_else(unnamed)
    }

    fn without_host(&self, sources: &Sources) -> Result<Archive> {
        let settings = BackupSettings::alone(&sources.given()?)?;
        Ok(Archive::alone(&settings, self.or_scheduled(&settings)?))
    }

    async fn with_host(&self, sources: &Sources) -> Result<(Node, Archive)> {
        let node = sources.open(Role::Command)?;
        node.check().await?;
        let archive = Archive::of_host(node.app.config, self.or_scheduled(&node.app.config.backups)?);
        Ok((node, archive))
    }
}

#[derive(clap::Args)]
pub struct Which {
    #[command(flatten)]
    place: DestinationArg,
    /// The backup, as `list` names it. Without it, `verify` takes all and `restore` the newest.
    #[arg(long)]
    id: Option<String>,
    /// The file with the secret key of an encrypted backup, as `age-keygen` wrote it.
    #[arg(long, value_name = "FILE", value_parser = path())]
    identity: Option<PathBuf>,
}

impl Which {
    fn secrets(&self) -> Result<Secrets> {
        self.identity.as_deref().map_or_else(|| Ok(Secrets::default()), Secrets::read)
    }
}

fn destination() -> impl TypedValueParser<Value = Destination> {
    PathBufValueParser::new()
        .try_map(|path| path.to_str().map_or_else(|| Destination::folder(&path), Destination::parse))
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|percent| (0.0..=100.0).contains(percent)).ok_or("it must be a number from 0 to 100")
}

fn unreadable(skip: bool) -> Unreadable {
    if skip { Unreadable::Skip } else { Unreadable::Fail }
}

async fn hold(node: &Node) -> Result<Hold> {
    Hold::take(node.app).await?.ok_or_else(|| anyhow!("another backup is running"))
}

fn described(manifest: &Manifest) -> Value {
    let mut described = json!(manifest);
    described["id"] = manifest.id().into();
    described
}

/// What a command prints, and whether it has failed all the same.
type Reported = (Value, Result<()>);

impl Command {
    pub async fn run(self, sources: &Sources) -> Result<()> {
        let line = Progress::default();
        let (output, verdict) = self.perform(sources, &move |text: Arguments| line.show(text)).await?;
        print(&output).and(verdict)
    }

    async fn perform(self, sources: &Sources, progress: ShowProgress<'_>) -> Result<Reported> {
        let output = match self {
            Self::Create { place, parts, skip_unreadable_blobs, adopt } => {
                let (node, archive) = place.with_host(sources).await?;
                let plan = Plan {
                    parts: parts.unwrap_or(node.app.config.backups.parts),
                    unreadable: unreadable(skip_unreadable_blobs),
                    claim: if adopt { Claim::Adopt } else { Claim::Any },
                };
                described(&backup::create(node.app, &hold(&node).await?, &archive, plan, progress).await?)
            }
            Self::List(place) => {
                let archive = place.without_host(sources)?;
                let backups = archive.all().await?.into_iter().map(|backup| match backup {
                    Ok(backup) => described(&backup.manifest),
                    Err(error) => json!({ "problem": format!("{error:#}") }),
                });
                json!({ "backups": Vec::from_iter(backups) })
            }
            Self::Verify { which, sample } => return verify(sources, &which, sample.unwrap_or(100.0), progress).await,
            Self::Prune { place, dry_run } => {
                let (node, archive) = place.with_host(sources).await?;
                json!(backup::prune(node.app, &hold(&node).await?, &archive, dry_run).await?)
            }
            Self::Sync(place) => {
                let (node, archive) = place.with_host(sources).await?;
                let recorded = erasures::record(node.app, &archive).await?;
                json!({ "recorded": recorded.ok_or_else(|| anyhow!("this host has made no backup there"))? })
            }
            Self::Restore { which, other_rotation_key, skip_unreadable_blobs } => {
                return restore(sources, &which, other_rotation_key, unreadable(skip_unreadable_blobs), progress).await;
            }
        };
        Ok((output, Ok(())))
    }
}

/// Describes the newest of those that it checked.
async fn verify(sources: &Sources, which: &Which, percent: f64, progress: ShowProgress<'_>) -> Result<Reported> {
    let archive = which.place.without_host(sources)?;
    let backups = match &which.id {
        Some(id) => vec![archive.find(Some(id)).await?],
        None => archive.all().await?.into_iter().collect::<Result<_>>()?,
    };
    let read = backup::verify(&backups, &which.secrets()?, percent, progress).await?;
    let newest = &backups[backups.len() - 1];
    let (mut output, versions) = (described(&newest.manifest), newest.versions()?);
    output["postgres"] = json!(versions);
    output["checked"] = json!({ "backups": backups.len(), "blobsRead": read });
    let obstacle = versions.and_then(|versions| versions.obstacle(versions.server));
    Ok((output, obstacle.map_or(Ok(()), |why| Err(anyhow!("every file is intact, but {why}, which it came from")))))
}

async fn restore(
    sources: &Sources,
    which: &Which,
    other_rotation_key: bool,
    unreadable: Unreadable,
    progress: ShowProgress<'_>,
) -> Result<Reported> {
    let (secrets, archive) = (&which.secrets()?, which.place.without_host(sources)?);
    let manifest = archive.find(which.id.as_deref()).await?.manifest;
    let new_instance = sources.data_dir.as_deref().filter(|folder| !Instance::exists(folder));
    let own = sources.data_dir.as_deref().filter(|_| new_instance.is_none()).map(Instance::secrets);
    let variables = own.transpose()?.unwrap_or_default().into_iter().chain(sources.given()?).collect();
    check_keys(&manifest, &variables, other_rotation_key)?;
    if let Some(folder) = new_instance {
        Instance::found(folder, &secrets::carry_over(&variables))?;
    }
    let node = sources.open(Role::Command)?;
    node.check_spool()?;
    let app = node.app;
    let archive = Archive::of_host(app.config, which.place.or_scheduled(&app.config.backups)?);
    let restore = Restore {
        identities: app.identities,
        backup: &archive.find(Some(&manifest.id())).await?,
        secrets,
        unreadable,
        progress,
        start_cores: &|| start_cores(app),
        ready: &|| eprintln!("atoll: the database is back, so the nodes can start; keep this running for the rest"),
    };
    let restored = restore.run().await?;
    Ok((json!(restored), restored.repositories.require_intact()))
}

/// It reads the settings itself, so that no instance is made with the wrong keys.
fn check_keys(manifest: &Manifest, variables: &HashMap<String, String>, other_rotation_key: bool) -> Result<()> {
    fn list<T: Setting>(variables: &HashMap<String, String>, names: [&str; 2]) -> Result<Vec<T>> {
        let mut keys = Vec::new();
        for name in names {
            if let Some(text) = variables.get(name) {
                keys.extend(Vec::<T>::parse(text).map_err(|problem| anyhow!("{name} {problem}"))?);
            }
        }
        Ok(keys)
    }
    let keys = list::<Key>(variables, ["ATOLL_KEY_ENCRYPTION_KEY", "ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS"])?;
    let Some((active, previous)) = keys.split_first() else {
        bail!(
            "a backup holds no keys: name the old host's settings or secrets.env with --env-file, or set \
             ATOLL_KEY_ENCRYPTION_KEY"
        );
    };
    manifest.check_usable(&Vault::new(&active.0, &Vec::from_iter(previous.iter().map(|key| key.0))))?;
    if other_rotation_key {
        return Ok(());
    }
    manifest.check_rotation_key(&list(variables, ["ATOLL_PLC_ROTATION_KEY", "ATOLL_PREVIOUS_PLC_ROTATION_KEYS"])?)
}
