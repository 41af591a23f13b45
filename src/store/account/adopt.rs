//! Accounts and invites as another server kept them, stored without the checks that new ones pass.

use std::{collections::HashMap, time::Duration};

use codec::{Did, Handle};
use jiff::Timestamp;
use protocol::crypto::SigningKey;

use super::{
    Accounts,
    code::{self, Purpose},
    session::{self, Kind},
    token::{self, ACCESS_SECONDS, REFRESH_SECONDS},
};
use crate::base::{
    db::{AccountId, Conn, Params, SessionId, Tx, column},
    error::Result,
};

#[derive(Hash)]
pub struct Account {
    pub did: Did,
    pub handle: Handle,
    pub email: String,
    pub email_confirmed_at: Option<Timestamp>,
    pub password_hash: String,
    pub takedown_ref: Option<String>,
    pub deactivated_at: Option<Timestamp>,
    pub delete_after: Option<Timestamp>,
    pub invites_disabled: bool,
    pub created_at: Timestamp,
    /// The oldest first.
    pub app_passwords: Vec<AppPassword>,
    /// Those that have not expired.
    pub refresh_tokens: Vec<RefreshToken>,
    pub codes: Vec<MailedCode>,
}

#[derive(Hash)]
pub struct AppPassword {
    pub name: String,
    pub password_hash: String,
    pub privileged: bool,
    pub created_at: Timestamp,
}

#[derive(Hash)]
pub struct RefreshToken {
    pub id: String,
    pub successor_id: Option<String>,
    /// The name of the app password that it was issued to.
    pub app_password: Option<String>,
    pub expires_at: Timestamp,
}

#[derive(Hash)]
pub struct MailedCode {
    pub purpose: Purpose,
    pub code: String,
    pub sent_at: Timestamp,
}

impl Account {
    pub fn is_active(&self) -> bool {
        self.takedown_ref.is_none() && self.deactivated_at.is_none()
    }

    /// Takes its handle and address from any other account, which the other server has changed since it was stored
    /// here. Those accounts must be stored again, so their ids are returned.
    pub async fn free_names(&self, conn: &Conn) -> Result<Vec<AccountId>> {
        let sql = "UPDATE accounts SET handle = 'id' || id || '.invalid', email = id || '@example.invalid'
                   WHERE (handle = $2 OR email = $3) AND did <> $1 RETURNING id";
        let rows =
            conn.query(sql, &[&self.did.as_str(), &self.handle.as_str(), &super::normalize(&self.email)]).await?;
        Ok(rows.iter().map(|row| row.get("id")).collect())
    }

    /// Makes room for `insert` to store the account again, with its id and its content.
    pub async fn clear(tx: &Tx, id: AccountId) -> Result<()> {
        let sql = "WITH sessions AS (DELETE FROM sessions WHERE account_id = $1),
                       codes AS (DELETE FROM email_codes WHERE account_id = $1),
                       preferences AS (DELETE FROM preferences WHERE account_id = $1)
                   DELETE FROM app_passwords WHERE account_id = $1";
        tx.execute(sql, &[&id]).await.map(drop)
    }

    /// Returns its id. The same transaction must give a new account its repository.
    pub async fn insert(
        &self,
        accounts: &Accounts,
        tx: &Tx,
        key: &SigningKey,
        preferences: &[String],
    ) -> Result<AccountId> {
        let sql = "
            INSERT INTO accounts (did, handle, email, email_confirmed_at, password_hash, signing_key, takedown_ref,
                deactivated_at, delete_after, invites_disabled, created_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
            ON CONFLICT (did) DO UPDATE SET handle = $2, email = $3, email_confirmed_at = $4, password_hash = $5,
                signing_key = $6, takedown_ref = $7, deactivated_at = $8, delete_after = $9, invites_disabled = $10
            RETURNING id";
        let did = self.did.as_str();
        let handle = self.handle.as_str();
        let email = super::normalize(&self.email);
        let sealed = accounts.vault.seal_key(key, &self.did);
        let hash = &self.password_hash;
        let Self { email_confirmed_at: confirmed, takedown_ref: takedown, deactivated_at: deactivated, .. } = self;
        let Self { delete_after: end, invites_disabled: barred, created_at: created, .. } = self;
        let values: &Params =
            &[&did, &handle, &email, confirmed, hash, &sealed, takedown, deactivated, end, barred, created];
        let id = tx.query_one(sql, values).await?.get(0);

        if !preferences.is_empty() {
            super::preferences::store(tx, id, &column(preferences, String::as_str), true).await?;
        }
        for MailedCode { purpose, code, sent_at } in &self.codes {
            code::store(accounts.config, tx, id, *purpose, code, *sent_at).await?;
        }
        let mut origins = HashMap::from([(None, (Kind::Password, None))]);
        for AppPassword { name, password_hash, privileged, created_at } in &self.app_passwords {
            let sql = "INSERT INTO app_passwords (account_id, name, password_hash, privileged, created_at)
                VALUES ($1, $2, $3, $4, $5) RETURNING id";
            let row = tx.query_one(sql, &[&id, name, password_hash, privileged, created_at]).await?;
            origins.insert(Some(name.as_str()), (Kind::of_app_password(*privileged), Some(row.get(0))));
        }
        self.insert_sessions(tx, id, &origins).await.map(|()| id)
    }

    /// A refresh token and its successors make one session. `origins` has the kind and id of each password.
    async fn insert_sessions(
        &self,
        tx: &Tx,
        id: AccountId,
        origins: &HashMap<Option<&str>, (Kind, Option<i64>)>,
    ) -> Result<()> {
        let mut sessions = Vec::<Session>::new();
        let mut session_of = HashMap::new();
        // A successor outlives its predecessor, so it comes first.
        let mut tokens: Vec<_> = self.refresh_tokens.iter().collect();
        tokens.sort_unstable_by_key(|token| std::cmp::Reverse(token.expires_at));
        tokens.retain(|token| {
            let Some(&(kind, app_password_id)) = origins.get(&token.app_password.as_deref()) else { return false };
            let known = token.successor_id.as_ref().and_then(|successor| session_of.get(successor)).copied();
            let session_id = known.unwrap_or_else(|| {
                sessions.push(Session { id: session::new_id(), kind, app_password_id, expires_at: token.expires_at });
                sessions[sessions.len() - 1].id
            });
            session_of.insert(&token.id, session_id);
            true
        });
        for kind in [Kind::Password, Kind::AppPassword, Kind::PrivilegedAppPassword, Kind::Takendown] {
            // A takedown deletes refresh tokens, but its access tokens should still learn why they are refused.
            if self.takedown_ref.is_some() || sessions.iter().any(|session| session.kind == kind) {
                let id = token::shared_id(&self.did, kind.scope()?);
                let expires_at = session::from_now(ACCESS_SECONDS);
                sessions.push(Session { id, kind, app_password_id: None, expires_at });
            }
        }
        // The reference does not say when a session began. Begun before its last use, it counts as one that has been
        // refreshed, and is not the first to end when the account has too many.
        let sql = "
            WITH opened AS (
                INSERT INTO sessions (account_id, id, kind, app_password_id, expires_at, created_at, refreshed_at)
                SELECT $1, id, kind, password, expires, issued - interval '1 second', issued
                FROM unnest($2::int8[], $3::text[], $4::int8[], $5::timestamptz[], $6::timestamptz[])
                    s (id, kind, password, expires, issued)
            )
            INSERT INTO refresh_tokens (id, session_id, successor_id, expires_at)
            SELECT * FROM unnest($7::text[], $8::int8[], $9::text[], $10::timestamptz[])";
        let columns: &Params = &[
            &id,
            &column(&sessions, |session| session.id),
            &column(&sessions, |session| session.kind.as_str()),
            &column(&sessions, |session| session.app_password_id),
            &column(&sessions, |session| session.expires_at),
            &column(&sessions, |session| session.expires_at - Duration::from_secs(REFRESH_SECONDS)),
            &column(&tokens, |token| &token.id),
            &column(&tokens, |token| session_of[&token.id]),
            &column(&tokens, |token| &token.successor_id),
            &column(&tokens, |token| token.expires_at),
        ];
        tx.execute(sql, columns).await.map(drop)
    }
}

struct Session {
    id: SessionId,
    kind: Kind,
    app_password_id: Option<i64>,
    expires_at: Timestamp,
}

/// Opens a session whose credentials another module keeps, without ending another to make room. It too counts as
/// refreshed.
pub async fn open_session(
    tx: &Tx,
    account_id: AccountId,
    kind: Kind,
    used: Timestamp,
    ends: Timestamp,
) -> Result<SessionId> {
    let sql = "INSERT INTO sessions (id, account_id, kind, created_at, refreshed_at, expires_at)
        VALUES ($1, $2, $3, $4::timestamptz - interval '1 second', $4, $5)";
    let id = session::new_id();
    tx.execute(sql, &[&id, &account_id, &kind.as_str(), &used, &ends]).await.map(|_| id)
}

pub struct Invite {
    pub code: String,
    pub available: i32,
    pub disabled: bool,
    pub for_account: String,
    pub created_by: String,
    pub created_at: Timestamp,
    /// By whom, and when.
    pub uses: Vec<(String, Timestamp)>,
}

/// Brings the invites that are here already up to date. The accounts that used them must be here.
pub async fn insert_invites(conn: &Conn, invites: &[Invite]) -> Result<()> {
    let uses = invites.iter().flat_map(|invite| invite.uses.iter().map(move |(did, time)| (&invite.code, did, time)));
    let uses: Vec<_> = uses.collect();
    let sql = "
        WITH codes AS (
            INSERT INTO invite_codes (code, available, used, disabled, for_account, created_by, created_at)
            SELECT * FROM unnest($1::text[], $2::int4[], $3::int4[], $4::bool[], $5::text[], $6::text[], $7::timestamptz[])
            ON CONFLICT (code) DO UPDATE SET available = excluded.available, used = excluded.used, disabled = excluded.disabled
            WHERE (invite_codes.available, invite_codes.used, invite_codes.disabled)
                <> (excluded.available, excluded.used, excluded.disabled)
        ), uses AS (
            INSERT INTO invite_uses (code, used_by, used_at) SELECT * FROM unnest($8::text[], $9::text[], $10::timestamptz[])
            ON CONFLICT DO NOTHING RETURNING code, used_by
        )
        UPDATE accounts SET invite_code = uses.code FROM uses WHERE did = used_by";
    let columns: &Params = &[
        &column(invites, |invite| &invite.code),
        &column(invites, |invite| invite.available),
        &column(invites, |invite| invite.uses.len() as i32),
        &column(invites, |invite| invite.disabled),
        &column(invites, |invite| &invite.for_account),
        &column(invites, |invite| &invite.created_by),
        &column(invites, |invite| invite.created_at),
        &column(&uses, |used| used.0),
        &column(&uses, |used| used.1),
        &column(&uses, |used| used.2),
    ];
    conn.execute(sql, columns).await.map(drop)
}

/// Whether the host has any account, pending ones included.
pub async fn any_exists(conn: &Conn) -> Result<bool> {
    Ok(conn.query_opt("SELECT FROM accounts LIMIT 1", &[]).await?.is_some())
}
