//! Repeating the recorded erasures in a restored database. What is newer there than an erasure stays.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use codec::{Cid, Did, Tid};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    Archive, Secrets,
    erasures::{self, Measure},
};
use crate::{
    base::{
        audit::Actor,
        db::columns::stored,
        error::{self, Kind},
    },
    service::{
        moderation::subject::{self, Standing, Subject},
        status,
    },
    store::{
        Stores, account,
        blob::block,
        firehose::deletions::Deletion,
        repo::write::{Op, Request},
    },
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Repeated {
    pub deleted_accounts: u64,
    pub deleted_records: u64,
    /// Takedowns and blocks, and their ends.
    pub measures: u64,
    /// Records that stay because their account is not active. The log names each.
    pub kept_records: u64,
}

/// It needs this process's cores to be running.
pub(super) async fn replay(
    stores: &'static Stores,
    archive: &Archive,
    secrets: &Secrets,
    since: Timestamp,
) -> Result<Repeated> {
    let mut repeated = Repeated::default();
    // Only the last word on each subject counts.
    let mut measures = HashMap::<_, Measure>::new();
    erasures::each_since(archive, secrets, since, async |file| {
        for deletion in file.deletions {
            match deletion {
                Deletion::Records { did, rev, paths } => {
                    delete_records(stores, did, rev, &paths, &mut repeated).await?
                }
                Deletion::Account { did, at } => repeated.deleted_accounts += delete_account(stores, &did, at).await?,
            }
        }
        for measure in file.measures {
            let subject = subject_of(&measure);
            if measures.get(&subject).is_none_or(|known| (known.at, known.id) < (measure.at, measure.id)) {
                measures.insert(subject, measure);
            }
        }
        Ok(())
    })
    .await?;

    let mut measures = Vec::from_iter(measures.into_values());
    measures.sort_unstable_by_key(|measure| (measure.at, measure.id));
    for measure in &measures {
        let sql = "SELECT FROM audit_log WHERE id = $1 AND created_at = $2";
        if stores.db.query_opt(sql, &[&measure.id, &measure.at]).await?.is_some() {
            continue;
        }
        match apply(stores, measure).await {
            Ok(()) => repeated.measures += 1,
            // Its subject is newer than the backup, or has been deleted.
            Err(error) if error.downcast_ref().is_some_and(|it: &error::Error| it.kind() == Kind::NotFound) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(repeated)
}

async fn delete_records(
    stores: &'static Stores,
    did: Did,
    rev: Tid,
    paths: &[String],
    count: &mut Repeated,
) -> Result<()> {
    let Some(account) = account::find(&stores.db.conn().await?, did.as_str()).await? else { return Ok(()) };
    let sql = "SELECT r.path FROM unnest($2::text[]) wanted (path), record_row($1, wanted.path) r WHERE r.rev < $3";
    let mut ops = Vec::new();
    for row in stores.db.query(sql, &[&account.id, &paths, &stored(rev)]).await? {
        let path: &str = row.get("path");
        if account.status.is_active() {
            let (collection, rkey) = path.split_once('/').unwrap_or_default();
            ops.push(Op::set(&collection.parse()?, &rkey.parse()?, None));
        } else {
            tracing::warn!(%did, path, "a deleted record is back, as its account is not active in the backup");
            count.kept_records += 1;
        }
    }
    if !ops.is_empty() {
        count.deleted_records += ops.len() as u64;
        stores.repos.writes.commit(Request { did, session_id: None, swap_commit: None, ops }).await?;
    }
    Ok(())
}

async fn delete_account(stores: &Stores, did: &Did, at: Timestamp) -> Result<u64> {
    let sql = "SELECT FROM accounts WHERE did = $1 AND created_at < $2";
    if stores.db.query_opt(sql, &[&did.as_str(), &at]).await?.is_none() {
        return Ok(0);
    }
    let account = account::get(&stores.db.conn().await?, did.as_str()).await?;
    Ok(status::delete_again(stores, &account).await.map(|()| 1)?)
}

fn subject_of(Measure { operation, did, details, .. }: &Measure) -> String {
    let did = did.as_ref().map_or("", Did::as_str);
    match operation.split('.').collect::<Vec<_>>()[..] {
        [_, "records", _] => format!("record {did} {}", details["path"]),
        [_, "blobs", "purge"] => format!("purge {}", details["cid"]),
        [_, "blobs", _] => format!("blob {did} {}", details["cid"]),
        _ => format!("account {did}"),
    }
}

async fn apply(stores: &'static Stores, Measure { operation, did, details, .. }: &Measure) -> Result<()> {
    let actor = &Actor::Operator;
    let incomplete = || anyhow!("a recorded {operation} is incomplete");
    let text = |name: &str| details[name].as_str();
    let cid = || -> Result<Cid> { Ok(text("cid").ok_or_else(incomplete)?.parse()?) };
    let did = || did.clone().ok_or_else(incomplete);
    let (subject, reference) = match operation.split('.').collect::<Vec<_>>()[..] {
        [_, "blobs", "block"] => return Ok(block::block(stores.db, &cid()?, text("note"), actor).await.map(drop)?),
        [_, "blobs", "purge"] => return Ok(block::purge(stores.blobs, &cid()?, actor).await.map(drop)?),
        [_, "blobs", "unblock"] => {
            if block::find(&stores.db.conn().await?, &cid()?).await?.is_some() {
                block::unblock(stores.db, &cid()?, actor).await?;
            }
            return Ok(());
        }
        [_, "blobs", _] => (Subject::Blob { did: did()?, cid: cid()? }, text("after")),
        [_, "records", _] => {
            let uri = format!("at://{}/{}", did()?, text("path").ok_or_else(incomplete)?).parse()?;
            (Subject::Record { uri, cid: cid()? }, text("after"))
        }
        _ => (Subject::Account { did: did()? }, text("ref")),
    };
    let takedown = subject::Measure { applied: reference.is_some(), reference: reference.map(str::to_owned) };
    Ok(subject::update(stores, &Standing { subject, takedown: Some(takedown), deactivated: None }, actor).await?)
}
