//! Quotas and request budgets that one account, network or app has in place of the settings.

mod subject;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;
pub use subject::{Limit, Subject};

use crate::{
    base::{
        audit::{self, Actor},
        config::Config,
        db::{Conn, Db, copies},
        error::{Error, Result},
        ratelimit::{Bucket, Holders, Limiter},
    },
    store::account::{
        self, Account, quota,
        staff::{self, Power},
    },
};

/// Every node holds them all in memory.
const BUDGETS_MAX: i64 = 10_000;

/// Gives the subject these sizes, all or none. `None` leaves a limit to its setting again.
///
/// A quota holds at once. For a budget it waits the second that nodes need to hear of it.
pub async fn set(db: &Db, subject: &Subject, changes: &[(Limit, Option<u64>)], actor: &Actor) -> Result<()> {
    changes.iter().try_for_each(|&(limit, _)| subject.require(limit))?;
    let name = subject.to_string();
    let tx = db.begin().await?;
    staff::permit(&tx, actor, Power::Manage, subject.did()).await?;
    let lock = match subject.account() {
        Some(account) => Some(account::lock(&tx, account.id).await?.0),
        None => None,
    };
    let before = own(&tx, subject).await?;
    let mut budgets_changed = 0;
    for &(limit, size) in changes {
        match (limit, size, lock) {
            (Limit::Quota(quota), _, Some(lock)) => quota::set(lock, quota, size).await?,
            (Limit::Quota(_), _, None) => {}
            (Limit::Budget(bucket), Some(size), _) => {
                let sql = "INSERT INTO own_budgets (subject, bucket, size, account_id) VALUES ($1, $2, $3, $4)
                    ON CONFLICT (subject, bucket) DO UPDATE SET size = $3, version = DEFAULT";
                let size = i64::from(i32::try_from(size).unwrap_or(i32::MAX));
                let account_id = lock.map(|lock| lock.id());
                budgets_changed += tx.execute(sql, &[&name, &bucket.name(), &size, &account_id]).await?;
            }
            (Limit::Budget(bucket), None, _) => {
                let sql = "DELETE FROM own_budgets WHERE subject = $1 AND bucket = $2";
                budgets_changed += tx.execute(sql, &[&name, &bucket.name()]).await?;
            }
        }
    }
    let after = own(&tx, subject).await?;
    if after.len() > before.len() && version(&tx).await?.0 > BUDGETS_MAX {
        return Err(Error::invalid(format!("A host can have {BUDGETS_MAX} such budgets; clear some first")));
    }
    let operation = if changes.iter().any(|(_, size)| size.is_some()) { "set" } else { "clear" };
    let details = json!({ "subject": name, "before": before, "after": after });
    audit::record(&tx, actor, &format!("atoll.limits.{operation}"), subject.did(), details).await?;
    tx.commit().await?;
    if budgets_changed > 0 {
        copies::spread().await;
    }
    Ok(())
}

/// Leaves these limits to the settings again, or all of the subject's if none is named.
pub async fn clear(db: &Db, subject: &Subject, limits: &[Limit], actor: &Actor) -> Result<()> {
    let all = Vec::from_iter(Limit::all().filter(|&limit| subject.can_have(limit)));
    let limits = if limits.is_empty() { &all } else { limits };
    set(db, subject, &Vec::from_iter(limits.iter().map(|&limit| (limit, None))), actor).await
}

/// Sizes by the name of their setting.
pub type Sizes = BTreeMap<String, u64>;

/// What the subject has in place of the settings.
pub async fn own(conn: &Conn, subject: &Subject) -> Result<Sizes> {
    let mut sizes = Sizes::new();
    if let Some(account) = subject.account() {
        sizes.extend(quota::own(conn, account.id).await?.iter().map(|(quota, size)| (quota.as_str().into(), *size)));
    }
    let budgets = budgets(conn, Some(&subject.to_string())).await?;
    sizes.extend(budgets.into_iter().map(|(_, bucket, size)| (bucket.setting(), size.into())));
    Ok(sizes)
}

/// Every subject that has limits of its own, by DID, network or `client_id`.
pub async fn list(conn: &Conn) -> Result<BTreeMap<String, Sizes>> {
    let mut subjects = BTreeMap::<String, Sizes>::new();
    for (did, quota, size) in quota::all_own(conn).await? {
        subjects.entry(did).or_default().insert(quota.as_str().into(), size);
    }
    for (subject, bucket, size) in budgets(conn, None).await? {
        subjects.entry(subject).or_default().insert(bucket.setting(), size.into());
    }
    Ok(subjects)
}

/// One budget as it applies to an account.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    pub name: String,
    /// 0 means no limit.
    pub limit: u32,
    pub window_seconds: u32,
    /// It was set for this account.
    pub own: bool,
    /// `None` if it is counted by address, or in the memory of another process.
    pub used: Option<u32>,
}

/// The budgets that are counted for an account, and any other that it has of its own.
pub async fn budgets_of(config: &Config, db: &Db, limiter: &Limiter, account: &Account) -> Result<Vec<Budget>> {
    let did = account.did.as_str();
    let own = budgets(&db.conn().await?, Some(did)).await?;
    let mut found = Vec::new();
    for &bucket in Bucket::ALL {
        let own = own.iter().find(|own| own.1 == bucket).map(|own| own.2);
        let used = match bucket.holders() {
            Holders::Accounts => limiter.used(bucket, did).await,
            _ if own.is_some() => None,
            _ => continue,
        };
        let (limit, window_seconds) = (own.unwrap_or(bucket.limit(&config.limits)), bucket.window_seconds());
        found.push(Budget { name: bucket.setting(), limit, window_seconds, own: own.is_some(), used });
    }
    Ok(found)
}

/// Brings a node's copy of the budgets up to date.
pub async fn refresh(conn: &Conn, limiter: &Limiter) -> Result<()> {
    let version = version(conn).await?;
    if limiter.own.version() != Some(version) {
        limiter.own.replace(version, budgets(conn, None).await?);
    }
    Ok(())
}

/// How many budgets there are, and a number that changes with any of them.
async fn version(conn: &Conn) -> Result<(i64, i64)> {
    let sql = "SELECT count(*), coalesce(bit_xor(hashint8extended(version, size)), 0) AS digest FROM own_budgets";
    let row = conn.query_one(sql, &[]).await?;
    Ok((row.get("count"), row.get("digest")))
}

/// Skips the buckets that only a later release knows.
async fn budgets(conn: &Conn, only: Option<&str>) -> Result<Vec<(String, Bucket, u32)>> {
    let sql = "SELECT subject, bucket, size FROM own_budgets WHERE $1::text IS NULL OR subject = $1";
    let rows = conn.query(sql, &[&only]).await?;
    let budgets = rows.iter().filter_map(|row| {
        let bucket = Bucket::ALL.iter().find(|bucket| bucket.name() == row.get::<_, &str>("bucket"))?;
        Some((row.get("subject"), *bucket, row.get::<_, i64>("size").try_into().ok()?))
    });
    Ok(budgets.collect())
}
