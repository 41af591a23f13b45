//! Accounts as an operator sees them.

use serde::Serialize;

use super::{
    Status,
    invite::{self, Invite},
};
use crate::base::{
    db::{Conn, Row},
    error::Result,
    runtime::datetime,
};

/// Serialises as `com.atproto.admin.defs#accountView`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountView {
    pub did: String,
    pub handle: String,
    pub email: String,
    pub indexed_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email_confirmed_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deactivated_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invited_by: Option<Invite>,
    pub invites: Vec<Invite>,
    pub invites_disabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invite_note: Option<String>,
    #[serde(skip)]
    pub status: Status,
    #[serde(skip)]
    pub takedown_ref: Option<String>,
}

macro_rules! select {
    ($condition:literal) => {
        concat!(
            "SELECT did, handle, email, created_at, email_confirmed_at, deactivated_at, invite_code, invites_disabled,
                invite_note, status, takedown_ref
            FROM accounts WHERE NOT pending AND ",
            $condition
        )
    };
}

/// Those of `dids` that are here.
pub async fn by_dids(conn: &Conn, dids: &[&str]) -> Result<Vec<AccountView>> {
    with_invites(conn, conn.query(select!("did = ANY($1) ORDER BY did"), &[&dids]).await?).await
}

/// A page of the accounts whose address starts with `email`, in order of address. The cursor is the last address.
pub async fn search(conn: &Conn, email: Option<&str>, cursor: Option<&str>, limit: i64) -> Result<Vec<AccountView>> {
    let sql = select!("email >= $1 AND email < $2 AND email > $3 ORDER BY email LIMIT $4");
    let from = super::normalize(email.unwrap_or_default());
    let until = format!("{from}{}", char::MAX);
    with_invites(conn, conn.query(sql, &[&from, &until, &cursor.unwrap_or_default(), &limit]).await?).await
}

async fn with_invites(conn: &Conn, rows: Vec<Row>) -> Result<Vec<AccountView>> {
    let column = |name| rows.iter().filter_map(|row| row.get::<_, Option<&str>>(name)).collect::<Vec<_>>();
    let owned = invite::owned_by(conn, &column("did")).await?;
    let spent = invite::by_codes(conn, &column("invite_code")).await?;
    let view = |row: &Row| {
        let (did, code): (String, Option<&str>) = (row.get("did"), row.get("invite_code"));
        let time = |name| row.get::<_, Option<_>>(name).map(datetime);
        AccountView {
            handle: row.get("handle"),
            email: row.get("email"),
            indexed_at: datetime(row.get("created_at")),
            email_confirmed_at: time("email_confirmed_at"),
            deactivated_at: time("deactivated_at"),
            invited_by: spent.iter().find(|invite| Some(&*invite.code) == code).cloned(),
            invites: owned.iter().filter(|invite| invite.for_account == did).cloned().collect(),
            invites_disabled: row.get("invites_disabled"),
            invite_note: row.get("invite_note"),
            status: row.get("status"),
            takedown_ref: row.get("takedown_ref"),
            did,
        }
    };
    Ok(rows.iter().map(view).collect())
}
