//! Takedowns of accounts, records and blobs, by the names that moderation tools use for them.

use codec::{AtUri, Cid, Did};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    base::{
        audit::Actor,
        db::{Conn, Db},
        error::{Error, Kind, Result},
        runtime,
    },
    service::status,
    store::{
        Stores,
        account::{
            self, Account, Requester,
            staff::{self, Power},
            view,
        },
        blob, firehose, repo,
    },
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "$type")]
pub enum Subject {
    #[serde(rename = "com.atproto.admin.defs#repoRef")]
    Account { did: Did },
    /// A takedown is of the URI, whichever version `cid` names.
    #[serde(rename = "com.atproto.repo.strongRef")]
    Record { uri: AtUri, cid: Cid },
    #[serde(rename = "com.atproto.admin.defs#repoBlobRef")]
    Blob { did: Did, cid: Cid },
}

/// `com.atproto.admin.defs#statusAttr`.
#[derive(Serialize, Deserialize)]
pub struct Measure {
    pub applied: bool,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

impl Measure {
    fn from_stored(reference: Option<String>) -> Self {
        Self { applied: reference.is_some(), reference }
    }

    fn to_stored(&self) -> Option<String> {
        self.applied.then(|| reference_or_time(self.reference.as_deref()))
    }
}

/// A takedown without a reference is filed under its time.
pub(super) fn reference_or_time(given: Option<&str>) -> String {
    let given = given.filter(|reference| !reference.is_empty());
    given.map_or_else(|| runtime::datetime(jiff::Timestamp::now()), str::to_owned)
}

/// What holds for a subject, or what is to change about it.
#[derive(Serialize, Deserialize)]
pub struct Standing {
    pub subject: Subject,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takedown: Option<Measure>,
    /// For accounts only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deactivated: Option<Measure>,
}

pub async fn of_account(conn: &Conn, did: Did) -> Result<Standing> {
    let view = view::by_dids(conn, &[did.as_str()]).await?.pop().ok_or_else(not_found)?;
    Ok(Standing {
        subject: Subject::Account { did },
        takedown: Some(Measure::from_stored(view.takedown_ref)),
        deactivated: Some(Measure { applied: view.deactivated_at.is_some(), reference: None }),
    })
}

pub async fn of_record(conn: &Conn, uri: AtUri) -> Result<Standing> {
    let path = path(&uri)?;
    let owner = owner(conn, uri.authority().as_str()).await?;
    let (cid, reference) = repo::record_takedown(conn, owner.id, &path).await?.ok_or_else(not_found)?;
    Ok(Standing {
        subject: Subject::Record { uri, cid },
        takedown: Some(Measure::from_stored(reference)),
        deactivated: None,
    })
}

pub async fn of_blob(conn: &Conn, did: Did, cid: Cid) -> Result<Standing> {
    let reference = blob::takedown(conn, owner(conn, did.as_str()).await?.id, &cid).await?.ok_or_else(not_found)?;
    Ok(Standing {
        subject: Subject::Blob { did, cid },
        takedown: Some(Measure::from_stored(reference)),
        deactivated: None,
    })
}

pub async fn update(stores: &Stores, change: &Standing, actor: &Actor) -> Result<()> {
    let (identifier, content) = match &change.subject {
        Subject::Account { did } => (did.as_str(), None),
        Subject::Record { uri, .. } => (uri.authority().as_str(), Some(Content::Record(path(uri)?))),
        Subject::Blob { did, cid } => (did.as_str(), Some(Content::Blob(*cid))),
    };
    let owner = owner(&stores.db.conn().await?, identifier).await?;
    match (content, &change.takedown) {
        (None, _) => update_account(stores, &owner, change, actor).await,
        (Some(content), Some(takedown)) => {
            update_content(stores.db, &owner, content, takedown.to_stored(), actor).await
        }
        (Some(_), None) => Ok(()),
    }
}

pub async fn set_record_takedown(db: &Db, uri: &AtUri, takedown: &Measure, actor: &Actor) -> Result<()> {
    let content = Content::Record(path(uri)?);
    let owner = owner(&db.conn().await?, uri.authority().as_str()).await?;
    update_content(db, &owner, content, takedown.to_stored(), actor).await
}

enum Content {
    /// By its path.
    Record(String),
    Blob(Cid),
}

async fn update_content(
    db: &Db,
    owner: &Account,
    content: Content,
    after: Option<String>,
    actor: &Actor,
) -> Result<()> {
    let tx = db.begin().await?;
    let (lock, _) = account::lock(&tx, owner.id).await?;
    let (kind, details) = match content {
        Content::Record(path) => {
            let (cid, before) = repo::record_takedown(&tx, owner.id, &path).await?.ok_or_else(not_found)?;
            repo::set_record_takedown(lock, &path, after.as_deref()).await?;
            ("records", json!({ "path": path, "cid": cid, "before": before, "after": after }))
        }
        Content::Blob(cid) => {
            let before = blob::takedown(&tx, owner.id, &cid).await?.ok_or_else(not_found)?;
            blob::set_takedown(lock, &cid, after.as_deref()).await?;
            ("blobs", json!({ "cid": cid, "before": before, "after": after }))
        }
    };
    let operation = format!("atoll.{kind}.{}", if after.is_some() { "takedown" } else { "restore" });
    staff::record(&tx, actor, Power::TakeDown, &operation, Some(&owner.did), details).await?;
    tx.commit().await
}

async fn update_account(stores: &Stores, account: &Account, change: &Standing, actor: &Actor) -> Result<()> {
    let takedown = change.takedown.as_ref().map(Measure::to_stored);
    let deactivated = change.deactivated.as_ref().map(|measure| measure.applied);
    match (&takedown, deactivated) {
        (Some(Some(_)), Some(false)) => {
            return Err(Error::invalid("Cannot activate and takedown an account at the same time"));
        }
        // Tools use an empty change to make relays hear the status again.
        (None, None) => return announce(stores, account, actor).await,
        _ => {}
    }
    // What hides comes before what reveals, so that the account is not public in between.

    if let Some(Some(reference)) = &takedown {
        status::set_takedown(stores, account, Some(reference), actor).await?;
    }
    if deactivated == Some(true) {
        status::deactivate(stores, account, status::Deactivation::default(), Requester::Operator(actor)).await?;
    }
    if takedown == Some(None) {
        status::set_takedown(stores, account, None, actor).await?;
    }
    if deactivated == Some(false) {
        status::activate(stores, account, actor).await?;
    }
    Ok(())
}

async fn announce(stores: &Stores, account: &Account, actor: &Actor) -> Result<()> {
    let tx = stores.db.begin().await?;
    let (_, account) = account::lock(&tx, account.id).await?;
    let details = json!({ "status": account.status });
    staff::record(&tx, actor, Power::TakeDown, "atoll.accounts.announce", Some(&account.did), details).await?;
    firehose::commit(stores.firehose, tx, &[account.status_event()]).await
}

async fn owner(conn: &Conn, identifier: &str) -> Result<Account> {
    account::find(conn, identifier).await?.ok_or_else(not_found)
}

fn path(uri: &AtUri) -> Result<String> {
    let (collection, rkey) =
        uri.collection().zip(uri.rkey()).ok_or_else(|| Error::invalid("The URI must name a record"))?;
    Ok(format!("{collection}/{rkey}"))
}

fn not_found() -> Error {
    Kind::NotFound.because("Subject not found")
}
