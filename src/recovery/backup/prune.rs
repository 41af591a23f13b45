//! Deleting the backups that are no longer wanted, and whatever only they needed. It reads nothing that is encrypted.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    Archive, Backup, Claim, Hold, PARALLEL,
    archive::{BLOB_LIST, DIRECTORY, DUMP, MANIFEST, SUMS, UNFINISHED},
    cipher, erasures,
};
use crate::{
    base::config::backups::{BackupSettings, Parts},
    store::{Stores, repo::cid_key},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    pub kept: Vec<String>,
    pub deleted: Vec<String>,
    pub deleted_blobs: u64,
}

pub async fn prune(stores: &Stores, hold: &Hold, archive: &Archive, dry_run: bool) -> Result<Pruned> {
    let unknown = "nothing is pruned while it is unknown what a backup needs";
    let backups: Vec<_> = archive.all().await?.into_iter().collect::<Result<_>>().context(unknown)?;
    if !archive.claim(stores, Claim::Existing).await? {
        bail!("{} is not known to be this host's; make a backup there first", archive.place.destination);
    }
    let wanted = Parts::ALL.map(|parts| {
        let of_kind = backups.iter().map(|backup| &backup.manifest).filter(|manifest| manifest.parts == parts);
        to_keep(&stores.config.backups, &Vec::from_iter(of_kind.rev().map(|manifest| manifest.created_at)))
    });
    let is_wanted = |backup: &Backup| wanted.iter().any(|times| times.contains(&backup.manifest.created_at));
    let (kept, unwanted): (Vec<_>, Vec<_>) = backups.into_iter().partition(is_wanted);
    let needed = needed_blobs(&kept).await.context(unknown)?;
    if !dry_run {
        for backup in &unwanted {
            remove_files(archive, &backup.folder).await?;
        }
        erasures::forget_before(archive, kept[0].manifest.created_at).await?;
    }

    let mut deleted_blobs = 0;
    for folder in archive.blob_folders().await? {
        let needed = needed.get(&folder).map_or(&[][..], Vec::as_slice);
        for shard in archive.place.children(&folder).await?.iter().filter(|shard| shard.len() == 2) {
            let shard = format!("{folder}{shard}/");
            let mut names = archive.place.children(&shard).await?;
            names.retain(|name| {
                let cid = name.trim_end_matches(cipher::ENDING).parse();
                !cid.is_ok_and(|cid| needed.binary_search(&cid_key(&cid)).is_ok())
            });
            deleted_blobs += names.len() as u64;
            if !dry_run {
                // Without the hold, a new backup might count on these.
                hold.confirm().await?;
                let remove = async |name| archive.place.remove(&format!("{shard}{name}")).await;
                stream::iter(names).map(Ok).try_for_each_concurrent(PARALLEL, remove).await?;
            }
        }
    }
    let ids = |backups: &[Backup]| backups.iter().map(|backup| backup.manifest.id()).collect();
    Ok(Pruned { kept: ids(&kept), deleted: ids(&unwanted), deleted_blobs })
}

/// `times` has the newest first. Days, weeks and months are those of UTC, and one without a backup is not counted.
fn to_keep(settings: &BackupSettings, times: &[Timestamp]) -> HashSet<Timestamp> {
    let periods = [("%F", settings.keep_daily), ("%G-%V", settings.keep_weekly), ("%Y-%m", settings.keep_monthly)];
    let mut kept: HashSet<_> = times.iter().copied().take(settings.keep_last).collect();
    for (format, count) in periods {
        let period = |time: &Timestamp| time.strftime(format).to_string();
        kept.extend(times.chunk_by(|a, b| period(a) == period(b)).take(count).map(|times| times[0]));
    }
    kept
}

/// For each folder of blobs, eight bytes of each digest, in order. Two that share them only keep a blob too many.
async fn needed_blobs(backups: &[Backup<'_>]) -> Result<HashMap<String, Vec<i64>>> {
    let mut needed = HashMap::<_, Vec<_>>::new();
    for backup in backups {
        let keys = needed.entry(backup.manifest.blob_folder()).or_default();
        let known = keys.len();
        for shard in backup.blobs().await? {
            for key in shard?.1.iter().map(|object| cid_key(&object.cid)) {
                if keys[..known].binary_search(&key).is_err() {
                    keys.push(key);
                }
            }
        }
        keys.sort_unstable();
    }
    Ok(needed)
}

/// Removes a backup's own files. Without its checksums it is no backup, so they go first.
pub(super) async fn remove_files(archive: &Archive, folder: &str) -> Result<()> {
    if archive.place.children(folder).await?.iter().any(|name| name == SUMS) {
        archive.place.write(&format!("{folder}{UNFINISHED}"), Vec::new()).await?;
    }
    let names = archive.place.children(folder).await?;
    for own in [SUMS, MANIFEST, DUMP, DIRECTORY, BLOB_LIST, UNFINISHED] {
        for name in names.iter().filter(|name| name.starts_with(own)) {
            archive.place.remove(&format!("{folder}{name}")).await?;
            archive.place.settle(folder).await?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_and_the_last_of_each_day_week_and_month_are_kept() {
        let counts = [("LAST", "2"), ("DAILY", "3"), ("WEEKLY", "3"), ("MONTHLY", "3")];
        let variables = counts.map(|(name, count)| (format!("ATOLL_BACKUP_KEEP_{name}"), count.to_owned()));
        let newest: Timestamp = "2027-01-05T18:00:00Z".parse().unwrap();
        let times = Vec::from_iter((0..400).map(|n| newest - jiff::SignedDuration::from_hours(12 * n)));
        let kept = to_keep(&BackupSettings::alone(&variables.into()).unwrap(), &times);
        let kept = times.iter().filter(|time| kept.contains(time)).map(|time| time.strftime("%m-%d %H").to_string());
        let expected = ["01-05 18", "01-05 06", "01-04 18", "01-03 18", "12-31 18", "12-27 18", "11-30 18"];
        assert_eq!(Vec::from_iter(kept), expected);
    }
}
