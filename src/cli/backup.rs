use std::{
    collections::HashMap,
    fmt::Arguments,
    path::{Path, PathBuf},
};

use super::{environment::Sources, print, progress::Progress};
use crate::{
    backup::{self, Backup, Unreadable},
    config::{Key, Setting},
    crypto::Vault,
    dev::{self, Instance, Role},
    error::{Error, Result},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the database and the blobs to a new folder while the server runs. The keys are not included.
    Create {
        /// A folder that is empty, or does not exist yet.
        dir: PathBuf,
        /// Leave out blobs that their store cannot give, instead of failing.
        #[arg(long)]
        skip_unreadable_blobs: bool,
    },
    /// Check that a backup is complete and undamaged. It needs no database and no keys.
    Verify {
        /// The backup.
        dir: PathBuf,
    },
    /// Restore a backup into a database without accounts, or with --data-dir into an empty folder.
    Restore {
        /// The backup.
        dir: PathBuf,
        /// Leave it to `atoll repos announce --all --resign`, which can go at the pace that relays allow.
        #[arg(long)]
        no_announce: bool,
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
                print(&backup.manifest)
            }
            Self::Restore { dir, no_announce } => {
                let backup = Backup::open(&dir)?;
                if let Some(folder) = sources.data_dir.as_deref().filter(|folder| !Instance::exists(folder)) {
                    found_instance(folder, &sources.given()?, &backup)?;
                }
                let node = sources.open(Role::Command)?;
                let restored = backup::restore(node.app, &backup, !no_announce, &progress).await?;
                drop(progress);
                print(&restored)?;
                restored.repositories.require_intact()
            }
        }
    }
}

/// Makes a new instance keep the keys that the restore was given, once they are known to be the right ones.
fn found_instance(folder: &Path, given: &HashMap<String, String>, backup: &Backup) -> Result<()> {
    fn setting<T: Setting>(given: &HashMap<String, String>, name: &str) -> Result<Option<T>> {
        given
            .get(name)
            .map(|text| T::parse(text.trim()))
            .transpose()
            .map_err(|problem| Error::invalid(format!("{name} {problem}")))
    }
    let Some(active) = setting::<Key>(given, "ATOLL_KEY_ENCRYPTION_KEY")? else {
        return Err(Error::invalid(
            "a backup holds no keys: name the old instance's secrets.env with --env-file, or set \
             ATOLL_KEY_ENCRYPTION_KEY",
        ));
    };
    let previous = setting::<Vec<Key>>(given, "ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS")?.unwrap_or_default();
    backup.manifest.check_usable(&Vault::new(&active.0, &Vec::from_iter(previous.iter().map(|key| key.0))))?;
    Ok(Instance::found(folder, &dev::secrets::carry_over(given))?)
}
