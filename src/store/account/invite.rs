//! Invite codes: those that an operator makes, and those that an account earns with age.

use codec::Did;
use protocol::crypto::random;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Account, Accounts,
    staff::{self, Power},
};
use crate::base::{
    audit::Actor,
    config::Config,
    db::{Conn, Db, Row, Tx, column},
    error::{Error, Kind, Result},
    runtime::datetime,
};

pub const USES_MAX: u32 = 10_000;
pub const BATCH_MAX: usize = 10_000;
/// Stands in for a DID where a code is the operator's.
const ADMIN: &str = "admin";
/// Stands in for the DID of a deleted account, on the codes with which others came in.
const DELETED: &str = "deleted";

/// What `Invite::from` reads, with the newest `$uses` of each code's uses.
macro_rules! select {
    ($rest:literal) => {
        select!($rest, "ALL")
    };
    ($rest:literal, $uses:literal) => {
        concat!(
            "SELECT c.id, c.code, c.available, c.used, c.disabled, c.for_account, c.created_by, c.created_at,
                u.used_by, u.used_at
            FROM invite_codes c, LATERAL (
                SELECT coalesce(array_agg(used_by), '{}') AS used_by, coalesce(array_agg(used_at), '{}') AS used_at
                FROM (SELECT used_by, used_at FROM invite_uses WHERE code = c.code ORDER BY used_at DESC, used_by LIMIT ",
            $uses,
            ") newest) u WHERE ",
            $rest
        )
    };
}

/// Serialises as `com.atproto.server.defs#inviteCode`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Invite {
    #[serde(skip)]
    id: i64,
    pub code: String,
    /// How many accounts it admits in all.
    pub available: i32,
    #[serde(skip)]
    used: i32,
    pub disabled: bool,
    pub for_account: String,
    pub created_by: String,
    pub created_at: String,
    pub uses: Vec<Use>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Use {
    pub used_by: String,
    pub used_at: String,
}

impl From<Row> for Invite {
    fn from(row: Row) -> Self {
        let uses = row.get::<_, Vec<String>>("used_by").into_iter().zip(row.get::<_, Vec<_>>("used_at"));
        Self {
            id: row.get("id"),
            code: row.get("code"),
            available: row.get("available"),
            used: row.get("used"),
            disabled: row.get("disabled"),
            for_account: row.get("for_account"),
            created_by: row.get("created_by"),
            created_at: datetime(row.get("created_at")),
            uses: uses.map(|(used_by, at)| Use { used_by, used_at: datetime(at) }).collect(),
        }
    }
}

impl Invite {
    pub fn is_used_up(&self) -> bool {
        self.used >= self.available
    }
}

/// The codes that were made for one account, or for `admin`.
#[derive(Serialize)]
pub struct Issued {
    pub account: String,
    pub codes: Vec<String>,
}

/// Makes `count` codes for each of `owners`, or for nobody in particular if there are none.
pub async fn create(accounts: &Accounts, owners: &[Did], count: u32, uses: u32, actor: &Actor) -> Result<Vec<Issued>> {
    let owners = if owners.is_empty() { vec![ADMIN] } else { owners.iter().map(Did::as_str).collect() };
    if !(1..=USES_MAX).contains(&uses) {
        return Err(Error::invalid(format!("useCount must be from 1 to {USES_MAX}")));
    }
    if !(1..=BATCH_MAX).contains(&(count as usize * owners.len())) {
        return Err(Error::invalid(format!("One request can make from 1 to {BATCH_MAX} codes")));
    }
    let tx = accounts.db.begin().await?;
    let mut issued = Vec::new();
    for owner in owners {
        let codes = insert(accounts.config, &tx, owner, ADMIN, count.into(), uses as i32, false).await?;
        let details = json!({ "count": count, "uses": uses });
        staff::record(&tx, actor, Power::Invite, "atoll.invites.create", owner.parse().ok().as_ref(), details).await?;
        issued.push(Issued { account: owner.to_owned(), codes });
    }
    tx.commit().await?;
    Ok(issued)
}

async fn insert(
    config: &Config,
    tx: &Tx,
    owner: &str,
    maker: &str,
    count: i64,
    uses: i32,
    disabled: bool,
) -> Result<Vec<String>> {
    let prefix = config.server.public_url.host().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let codes: Vec<_> = (0..count).map(|_| format!("{prefix}-{}", random::code(2, 5).to_lowercase())).collect();
    let sql = "INSERT INTO invite_codes (code, for_account, created_by, available, disabled)
        SELECT unnest($1::text[]), $2, $3, $4, $5";
    tx.execute(sql, &[&codes, &owner, &maker, &uses, &disabled]).await?;
    Ok(codes)
}

/// Makes the codes that an account has earned and not yet been given.
pub async fn collect_earned(accounts: &Accounts, account: &Account) -> Result<()> {
    let settings = &accounts.config.accounts;
    let did = account.did.as_str();
    if !super::admission::mode::known(accounts).asks_for_invites || settings.invite_interval.is_zero() {
        return Ok(());
    }
    let tx = accounts.db.begin().await?;
    super::lock(&tx, account.id).await?;
    let sql = "SELECT a.invites_disabled, least(
            floor(extract(epoch FROM now() - a.created_at))::int8 / $2 - count(c.id),
            $3 - count(c.id) FILTER (WHERE NOT c.disabled AND c.used < c.available)) AS count
        FROM accounts a LEFT JOIN invite_codes c ON c.for_account = a.did AND c.created_by = a.did
        WHERE a.id = $1 GROUP BY a.id";
    let interval = settings.invite_interval.as_secs() as i64;
    let due = tx.query_one(sql, &[&account.id, &interval, &i64::from(settings.invite_max_open)]).await?;
    // While its invites are off they are made disabled, so that it does not save them up.
    insert(accounts.config, &tx, did, did, due.get("count"), 1, due.get("invites_disabled")).await?;
    tx.commit().await
}

/// Every code that belongs to one of `dids`, the oldest first.
pub async fn owned_by(conn: &Conn, dids: &[&str]) -> Result<Vec<Invite>> {
    let sql = select!("for_account = ANY($1) ORDER BY id");
    Ok(conn.query(sql, &[&dids]).await?.into_iter().map(Into::into).collect())
}

/// Each with its newest 100 uses. An account's view repeats them, so a page of views would otherwise hold a million.
pub async fn by_codes(conn: &Conn, codes: &[&str]) -> Result<Vec<Invite>> {
    let sql = select!("code = ANY($1)", "100");
    Ok(conn.query(sql, &[&codes]).await?.into_iter().map(Into::into).collect())
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    #[default]
    Recent,
    Usage,
}

/// Serialises as the output of `admin.getInviteCodes`.
#[derive(Serialize)]
pub struct Page {
    pub codes: Vec<Invite>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

pub async fn page(conn: &Conn, sort: Sort, cursor: Option<&str>, limit: i64) -> Result<Page> {
    let parse = |cursor: &str| cursor.split_once("::").and_then(|(used, id)| used.parse().ok().zip(id.parse().ok()));
    let after = cursor.map_or(Some((i32::MAX, i64::MAX)), parse);
    let (used, id) = after.ok_or_else(|| Error::invalid("Malformed cursor"))?;
    let rows = match sort {
        Sort::Recent => conn.query(select!("id < $1 ORDER BY id DESC LIMIT $2"), &[&id, &limit]).await?,
        Sort::Usage => {
            let sql = select!("(used, id) < ($1, $2) ORDER BY used DESC, id DESC LIMIT $3");
            conn.query(sql, &[&used, &id, &limit]).await?
        }
    };
    let codes: Vec<Invite> = rows.into_iter().map(Into::into).collect();
    Ok(Page { cursor: codes.last().map(|last| format!("{}::{}", last.used, last.id)), codes })
}

/// Disables these codes, and all that belong to these accounts. Says how many were not disabled before.
pub async fn disable(db: &Db, codes: &[&str], owners: &[&str], actor: &Actor) -> Result<u64> {
    if owners.contains(&ADMIN) {
        return Err(Error::invalid("cannot disable admin invite codes"));
    }
    let tx = db.begin().await?;
    let disabled = disable_in(&tx, codes, owners).await?;
    if matches!(actor, Actor::Staff(_)) {
        let sql = "SELECT for_account FROM invite_codes WHERE code = ANY ($1) UNION SELECT unnest($2::text[])";
        for row in tx.query(sql, &[&column(codes, |code| normalize(code)), &owners]).await? {
            staff::permit(&tx, actor, Power::Block, row.get::<_, &str>("for_account").parse().ok().as_ref()).await?;
        }
    }
    let details = json!({ "accounts": owners, "disabled": disabled });
    staff::record(&tx, actor, Power::Block, "atoll.invites.disable", None, details).await?;
    tx.commit().await.map(|()| disabled)
}

pub async fn disable_in(tx: &Tx, codes: &[&str], owners: &[&str]) -> Result<u64> {
    let codes: Vec<_> = codes.iter().copied().map(normalize).collect();
    let sql =
        "UPDATE invite_codes SET disabled = true WHERE (code = ANY($1) OR for_account = ANY($2)) AND NOT disabled";
    tx.execute(sql, &[&codes, &owners]).await
}

/// Takes a deleted account's DID out of its own codes, which must be disabled, and out of the code that admitted it.
pub async fn forget(tx: &Tx, did: &str) -> Result<()> {
    let disown =
        "UPDATE invite_codes SET for_account = $2, created_by = CASE created_by WHEN $1 THEN $2 ELSE created_by END
        WHERE for_account = $1 AND disabled RETURNING code";
    // Clients take the uses from `available` to see what is left, so both fall, and no use is given back.
    let unlist = "WITH gone AS (DELETE FROM invite_uses WHERE used_by = $1 RETURNING code)
        UPDATE invite_codes SET used = used - 1, available = available - 1
        WHERE code = ANY (ARRAY(SELECT code FROM gone)) RETURNING code";
    let own = tx.query(disown, &[&did, &DELETED]).await?;
    let used = tx.query(unlist, &[&did]).await?;
    let codes: Vec<&str> = own.iter().chain(&used).map(|row| row.get(0)).collect();
    // A code that a living account earned stays, or it would be earned again.
    let sql = "DELETE FROM invite_codes c WHERE code = ANY ($1) AND (for_account = $2 OR created_by = $3 AND used >= available)
        AND NOT EXISTS (SELECT FROM invite_uses WHERE code = c.code OFFSET 0)";
    tx.execute(sql, &[&codes, &DELETED, &ADMIN]).await.map(drop)
}

/// Up to `limit` deleted accounts that `forget` has yet to be called for. It reads every code and use.
pub async fn unforgotten(tx: &Tx, limit: u32) -> Result<Vec<String>> {
    let sql = "SELECT did FROM (
            SELECT for_account FROM invite_codes WHERE disabled AND for_account LIKE 'did:%'
            UNION SELECT used_by FROM invite_uses
        ) named (did) WHERE NOT EXISTS (SELECT FROM accounts WHERE did = named.did) LIMIT $1";
    Ok(tx.query(sql, &[&i64::from(limit)]).await?.iter().map(|row| row.get(0)).collect())
}

/// Stops or resumes an account's earning of invites. The codes that it has stay as they are.
pub async fn set_disabled_for(
    db: &Db,
    account: &Account,
    disabled: bool,
    note: Option<&str>,
    actor: &Actor,
) -> Result<()> {
    let tx = db.begin().await?;
    let sql = "UPDATE accounts SET invites_disabled = $2, invite_note = $3 WHERE id = $1";
    tx.execute(sql, &[&account.id, &disabled, &note]).await?;
    let details = json!({ "disabled": disabled, "note": note });
    staff::record(&tx, actor, Power::Block, "atoll.accounts.invites", Some(&account.did), details).await?;
    tx.commit().await
}

/// A code as it is stored.
pub fn normalize(code: &str) -> String {
    code.trim().to_lowercase()
}

/// The code that a sign-up offers, as it is stored.
pub fn parse(offered: Option<&str>) -> Result<String> {
    let code = offered.map(normalize).filter(|code| !code.is_empty());
    code.ok_or_else(|| Kind::InvalidInviteCode.because("No invite code provided"))
}

/// An early answer, before the work of a sign-up. `spend` decides.
pub async fn check(conn: &Conn, code: &str) -> Result<()> {
    let sql = "SELECT FROM invite_codes WHERE code = $1 AND used < available AND NOT disabled";
    conn.query_opt(sql, &[&code]).await?.map(drop).ok_or_else(unavailable)
}

pub async fn spend(tx: &Tx, code: &str, did: &Did) -> Result<()> {
    let sql = "WITH spent AS (
            UPDATE invite_codes c SET used = used + 1 WHERE code = $1 AND used < available AND NOT disabled
                AND NOT EXISTS (SELECT FROM accounts WHERE did = c.for_account AND status = 'takendown')
            RETURNING code)
        INSERT INTO invite_uses (code, used_by) SELECT code, $2 FROM spent ON CONFLICT DO NOTHING";
    if tx.execute(sql, &[&code, &did.as_str()]).await? == 1 { Ok(()) } else { Err(unavailable()) }
}

pub async fn refund(tx: &Tx, code: &str, did: &str) -> Result<()> {
    let sql = "WITH undone AS (DELETE FROM invite_uses WHERE code = $1 AND used_by = $2 RETURNING code)
        UPDATE invite_codes SET used = used - 1 WHERE code IN (SELECT code FROM undone)";
    tx.execute(sql, &[&code, &did]).await.map(drop)
}

fn unavailable() -> Error {
    Kind::InvalidInviteCode.because("Provided invite code not available")
}
