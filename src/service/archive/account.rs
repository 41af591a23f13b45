//! The account's own data. Each field is named here, so that no secret or staff note can come along by itself.

use serde_json::{Value, json};

use crate::{
    base::{db::Db, error::Result},
    service::oauth::{browser, grant},
    store::account::{
        self, Account, app_password,
        factors::{Factors, passkey},
        session, view,
    },
};

pub async fn describe(db: &Db, account: &Account) -> Result<Value> {
    let (conn, id) = (db.conn().await?, account.id);
    let view = view::by_dids(&conn, &[account.did.as_str()]).await?.pop().ok_or_else(account::not_found)?;
    let invites =
        view.invites.iter().map(|it| json!({ "code": it.code, "createdAt": it.created_at, "uses": it.uses.len() }));
    let passkeys = passkey::list(&conn, id).await?;
    let passkeys =
        passkeys.iter().map(|it| json!({ "name": it.name, "createdAt": it.created_at, "usedAt": it.used_at }));
    let app_passwords = app_password::list(&conn, id).await?;
    let app_passwords = app_passwords
        .iter()
        .map(|it| json!({ "name": it.name, "privileged": it.privileged, "createdAt": it.created_at }));
    let apps = grant::list(&conn, id).await?;
    let apps = apps.iter().map(|it| json!({ "clientId": it.client_id, "scope": it.scope, "createdAt": it.created_at }));
    let (sessions, browsers) = (session::list(&conn, id).await?, browser::names(&conn, id).await?);
    let sessions = sessions.iter().filter(|it| it.kind != session::Kind::Oauth).map(|it| {
        json!({
            "browser": browsers.get(&it.id), "appPassword": it.app_password,
            "createdAt": it.created_at, "refreshedAt": it.refreshed_at,
        })
    });
    let factors = Factors::of(&conn, id).await?;
    Ok(json!({
        "did": view.did,
        "handle": view.handle,
        "email": view.email,
        "emailConfirmedAt": view.email_confirmed_at,
        "createdAt": view.indexed_at,
        "status": view.status,
        "deactivatedAt": view.deactivated_at,
        "invites": Value::from_iter(invites),
        "secondFactors": factors,
        "passkeys": Value::from_iter(passkeys),
        "appPasswords": Value::from_iter(app_passwords),
        "apps": Value::from_iter(apps),
        "sessions": Value::from_iter(sessions),
    }))
}
