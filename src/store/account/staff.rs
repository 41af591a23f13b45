//! The accounts that help to run this host, and the one check of who may do what to whom.

use codec::Did;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Account, Status};
use crate::base::{
    audit::{self, Actor},
    db::{AccountId, Conn, Db, Tx},
    error::{Error, Kind, Result},
};

protocol::words! {
    /// Each role may do all that those before it may.
    #[derive(PartialOrd, Ord, postgres_types::FromSql)]
    #[postgres(name = "text", allow_mismatch, rename_all = "snake_case")]
    pub enum Role {
        Support = "support",
        Moderator = "moderator",
        Owner = "owner",
    }
}

/// What a role may be allowed to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Look,
    ResendMail,
    Invite,
    /// Take down or restore accounts, records and blobs.
    TakeDown,
    /// Block or unblock blobs and sign-ups, and disable invites.
    Block,
    /// Everything else, such as deleting, exporting, and changing credentials, limits or staff.
    Manage,
}

impl Role {
    pub fn may(self, power: Power) -> bool {
        self >= match power {
            Power::Look | Power::ResendMail | Power::Invite => Self::Support,
            Power::TakeDown | Power::Block => Self::Moderator,
            Power::Manage => Self::Owner,
        }
    }
}

/// The role in which an account can act now. One that is deactivated or taken down has none.
pub async fn role(conn: &Conn, did: &Did) -> Result<Option<Role>> {
    Ok(member(conn, did).await?.filter(|member| member.status.is_active()).map(|member| member.role))
}

/// Refuses staff whose role lacks `power`, or is lower than that of the account they act `on`. Roles are read afresh.
/// Any other actor has proved its right already, and costs no statement.
pub async fn permit(conn: &Conn, actor: &Actor, power: Power, on: Option<&Did>) -> Result<()> {
    let Actor::Staff(did) = actor else { return Ok(()) };
    let own = role(conn, did).await?.ok_or_else(|| Kind::Forbidden.because("You are not staff of this server"))?;
    if !own.may(power) {
        return Err(Kind::Forbidden.because(format!("The {} role does not allow this", own.as_str())));
    }
    if let Some(did) = on
        && member(conn, did).await?.is_some_and(|member| member.role > own)
    {
        return Err(Kind::Forbidden.because("This account has a higher role than yours"));
    }
    Ok(())
}

/// [`permit`], and then the audit entry of the change that `tx` makes. After a refusal the change is rolled back.
pub async fn record(
    tx: &Tx,
    actor: &Actor,
    power: Power,
    operation: &str,
    on: Option<&Did>,
    details: Value,
) -> Result<()> {
    permit(tx, actor, power, on).await?;
    audit::record(tx, actor, operation, on, details).await.map(drop)
}

/// Whatever their status.
pub async fn ids(conn: &Conn) -> Result<Vec<AccountId>> {
    Ok(conn.query("SELECT account_id FROM staff", &[]).await?.iter().map(|row| row.get("account_id")).collect())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub did: String,
    pub handle: String,
    pub role: Role,
    pub status: Status,
    pub granted_at: Timestamp,
    /// Whether it has an authenticator or a passkey, without which the console stays shut.
    pub has_second_factor: bool,
}

pub async fn member(conn: &Conn, did: &Did) -> Result<Option<Member>> {
    Ok(members(conn, Some(did)).await?.pop())
}

/// In order of handle.
pub async fn list(conn: &Conn) -> Result<Vec<Member>> {
    members(conn, None).await
}

async fn members(conn: &Conn, only: Option<&Did>) -> Result<Vec<Member>> {
    let sql = "SELECT a.did, a.handle, a.status, s.role, s.granted_at,
            EXISTS (SELECT FROM second_factors WHERE account_id = s.account_id AND totp_secret IS NOT NULL OFFSET 0)
                OR EXISTS (SELECT FROM passkeys WHERE account_id = s.account_id OFFSET 0) AS has_second_factor
        FROM staff s, LATERAL (SELECT did, handle, status FROM accounts WHERE id = s.account_id OFFSET 0) a
        WHERE $1::text IS NULL OR a.did = $1 ORDER BY a.handle";
    let rows = conn.query(sql, &[&only.map(Did::as_str)]).await?;
    let members = rows.iter().map(|row| Member {
        did: row.get("did"),
        handle: row.get("handle"),
        role: row.get("role"),
        status: row.get("status"),
        granted_at: row.get("granted_at"),
        has_second_factor: row.get("has_second_factor"),
    });
    Ok(members.collect())
}

/// Gives an account this role in place of any that it had. Only the highest role may, so nobody raises their own.
pub async fn grant(db: &Db, account: &Account, role: Role, actor: &Actor) -> Result<()> {
    set(db, account, Some(role), actor).await
}

pub async fn revoke(db: &Db, account: &Account, actor: &Actor) -> Result<()> {
    set(db, account, None, actor).await
}

async fn set(db: &Db, account: &Account, after: Option<Role>, actor: &Actor) -> Result<()> {
    let tx = db.begin().await?;
    super::lock(&tx, account.id).await?;
    // Changes take turns, so that an owner who is being demoted cannot grant the role back meanwhile.
    tx.batch("LOCK staff IN EXCLUSIVE MODE").await?;
    permit(&tx, actor, Power::Manage, Some(&account.did)).await?;
    let before = member(&tx, &account.did).await?.map(|member| member.role);
    let operation = match (before, after) {
        (_, Some(role)) => {
            let sql = "INSERT INTO staff (account_id, role) VALUES ($1, $2)
                ON CONFLICT (account_id) DO UPDATE SET role = $2, granted_at = now()";
            tx.execute(sql, &[&account.id, &role.as_str()]).await?;
            "atoll.staff.grant"
        }
        (Some(_), None) => {
            tx.execute("DELETE FROM staff WHERE account_id = $1", &[&account.id]).await?;
            "atoll.staff.revoke"
        }
        (None, None) => return Err(Error::invalid(format!("{} is not staff", account.handle))),
    };
    audit::record(&tx, actor, operation, Some(&account.did), json!({ "before": before, "after": after })).await?;
    tx.commit().await
}
