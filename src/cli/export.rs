//! `accounts export`: an account's archive, saved as a file.

use std::{
    io::Write,
    path::{Path, PathBuf},
    pin::pin,
};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use serde_json::json;

use super::{print, progress::Progress};
use crate::{
    app::App,
    base::audit::Actor,
    service::archive,
    store::account::{Account, Requester},
};

/// The file gets its name only once it is whole, and only its owner may read it.
pub async fn save(app: &'static App, account: &Account, path: PathBuf) -> Result<()> {
    ensure!(!path.exists(), "{} exists already; name a new file", path.display());
    let failed = || format!("cannot write {}", path.display());
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().prefix("atoll-").suffix(".part").tempfile_in(folder).with_context(failed)?;
    let mut chunks = pin!(archive::export(app, account, Requester::Operator(&Actor::Operator)).await?);
    let (line, mut bytes) = (Progress::default(), 0);
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).with_context(failed)?;
        bytes += chunk.len();
        line.show(format_args!("{} MiB", bytes >> 20));
    }
    drop(line);
    file.as_file().sync_all().with_context(failed)?;
    file.persist_noclobber(&path).map_err(|failure| failure.error).with_context(failed)?;
    print(&json!({ "did": account.did, "handle": account.handle, "file": path.to_string_lossy(), "bytes": bytes }))
}
