//! The Bluesky app's private settings. They are kept as the client wrote them, outside the repository.

use std::borrow::Cow;

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::base::{
    db::{AccountId, Conn, Db, Lookup, Reads},
    error::{Error, Result},
};

const NAMESPACE: &str = "app.bsky";
/// Holds the birth date, which only the main password may see or set.
const PERSONAL: &str = "app.bsky.actor.defs#personalDetailsPref";
/// Derived from the birth date, for every session.
const DECLARED_AGE: &str = "app.bsky.actor.defs#declaredAgePref";

#[derive(Deserialize)]
struct Tagged<'a> {
    #[serde(rename = "$type", borrow)]
    kind: Cow<'a, str>,
}

fn kind_of(entry: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str::<Tagged>(entry).ok().filter(|_| entry.starts_with('{')).map(|tagged| tagged.kind)
}

fn is_personal(entry: &str) -> bool {
    kind_of(entry).is_some_and(|kind| kind == PERSONAL)
}

static ENTRIES: Lookup<(AccountId,)> = Lookup::of_up_to(
    256 * 1024,
    "SELECT k.n, p.entries, p.personal FROM unnest($1::int8[]) WITH ORDINALITY k(id, n),
     LATERAL (SELECT entries, personal FROM preferences WHERE account_id = k.id ORDER BY generation DESC LIMIT 1) p",
);

/// The preferences as a JSON array. `personal` says whether the caller may see the birth date.
pub async fn get(reads: &'static Reads, account_id: AccountId, personal: bool) -> Result<String> {
    let rows = reads.lookup(&ENTRIES, (account_id,)).await?;
    let (mut shown, private): (Vec<&str>, Vec<&str>) =
        rows.first().map(|row| (row.get(1), row.get(2))).unwrap_or_default();
    shown.retain(|entry| personal || !private.contains(entry));
    let age = private.into_iter().find_map(declared_age);
    shown.extend(age.as_deref());
    Ok(format!("[{}]", shown.join(",")))
}

/// Each of them as it was stored, the birth date too.
pub async fn all(db: &Db, account_id: AccountId) -> Result<Vec<String>> {
    let sql = "SELECT entries FROM preferences WHERE account_id = $1 ORDER BY generation DESC LIMIT 1";
    Ok(db.query_opt(sql, &[&account_id]).await?.map(|row| row.get("entries")).unwrap_or_default())
}

fn declared_age(details: &str) -> Option<String> {
    let details: serde_json::Value = serde_json::from_str(details).ok()?;
    let text = details["birthDate"].as_str()?;
    let day = |time: Timestamp| time.to_zoned(TimeZone::UTC).date();
    let born: Date = text.parse().map(day).or_else(|_| text.parse()).ok()?;
    let age = day(Timestamp::now()).since((jiff::Unit::Year, born)).ok()?.get_years();
    let pref =
        json!({ "$type": DECLARED_AGE, "isOverAge13": age >= 13, "isOverAge16": age >= 16, "isOverAge18": age >= 18 });
    Some(pref.to_string())
}

/// Replaces them all, but for the birth date unless the caller may see it.
pub async fn put(db: &Db, account_id: AccountId, offered: &[&RawValue], personal: bool) -> Result<()> {
    let mut entries = Vec::with_capacity(offered.len());
    for entry in offered.iter().map(|entry| entry.get()) {
        let kind = kind_of(entry).ok_or_else(|| Error::invalid("Preference is missing a $type"))?;
        if !kind.strip_prefix(NAMESPACE).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) {
            return Err(Error::invalid(format!("Some preferences are not in the {NAMESPACE} namespace")));
        } else if kind == PERSONAL && !personal {
            return Err(Error::invalid(format!("Do not have authorization to set preferences: {PERSONAL}")));
        } else if kind != DECLARED_AGE {
            entries.push(entry);
        }
    }
    store(&db.conn().await?, account_id, &entries, personal).await
}

/// Without `personal`, the stored personal entries stay, in front.
pub(super) async fn store(conn: &Conn, account_id: AccountId, entries: &[&str], personal: bool) -> Result<()> {
    let private: Option<Vec<_>> = personal.then(|| entries.iter().filter(|entry| is_personal(entry)).collect());
    let sql = "SELECT store_preferences($1, $2, $3)";
    conn.execute(sql, &[&account_id, &entries, &private]).await.map(drop)
}
