use std::{collections::HashMap, fmt::Arguments, path::PathBuf};

use anyhow::{Result, anyhow, bail};

use super::{environment::Sources, path, print, progress::Progress};
use crate::{
    base::{
        config::{Key, Setting, secrets},
        vault::Vault,
    },
    dev::{Instance, Role},
    recovery::backup::{self, Backup, Manifest, Unreadable},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the database and the blobs to a new folder while the server runs. The keys are not included.
    Create {
        /// A folder that is empty, or does not exist yet.
        #[arg(value_parser = path())]
        dir: PathBuf,
        /// Leave out blobs that their store cannot give, instead of failing.
        #[arg(long)]
        skip_unreadable_blobs: bool,
    },
    /// Check that a backup is complete and undamaged. It needs no database and no keys.
    Verify {
        /// The backup.
        #[arg(value_parser = path())]
        dir: PathBuf,
    },
    /// Restore a backup into a database without accounts, or with --data-dir into an empty folder.
    Restore {
        /// The backup.
        #[arg(value_parser = path())]
        dir: PathBuf,
        /// Go on without the ATOLL_PLC_ROTATION_KEY that the backup was taken with, which has been replaced or lost.
        #[arg(long)]
        other_rotation_key: bool,
    },
}

impl Command {
    pub async fn run(self, sources: &Sources) -> Result<()> {
        let line = Progress::default();
        let progress = move |text: Arguments| line.show(text);
        match self {
            Self::Create { dir, skip_unreadable_blobs } => {
                let node = sources.open(Role::Command)?;
                node.check().await?;
                let unreadable = if skip_unreadable_blobs { Unreadable::Skip } else { Unreadable::Fail };
                let manifest = backup::create(node.app, &dir, unreadable, &progress).await?;
                drop(progress);
                print(&manifest)
            }
            Self::Verify { dir } => {
                let backup = Backup::open(&dir)?;
                backup.verify(&progress).await?;
                drop(progress);
                let versions = backup.versions()?;
                print(&Manifest { postgres: Some(versions), ..backup.manifest })?;
                let unfit = |obstacle| anyhow!("every file is intact, but {obstacle}, which it came from");
                versions.obstacle(versions.server).map_or(Ok(()), |obstacle| Err(unfit(obstacle)))
            }
            Self::Restore { dir, other_rotation_key } => {
                let backup = Backup::open(&dir)?;
                let given = sources.given()?;
                let new_instance = sources.data_dir.as_deref().filter(|folder| !Instance::exists(folder));
                let own = sources.data_dir.as_deref().filter(|_| new_instance.is_none()).map(Instance::secrets);
                let variables = own.transpose()?.unwrap_or_default().into_iter().chain(given).collect();
                check_keys(&backup.manifest, &variables, other_rotation_key)?;
                if let Some(folder) = new_instance {
                    Instance::found(folder, &secrets::carry_over(&variables))?;
                }
                let node = sources.open(Role::Command)?;
                node.check_spool()?;
                let restored = backup::restore(node.app.identities, &backup, &progress).await?;
                drop(progress);
                print(&restored)?;
                restored.repositories.require_intact()
            }
        }
    }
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
