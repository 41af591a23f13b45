//! Passwords for other people's apps, which can post but cannot manage the account.

use codec::Did;
use data_encoding::HEXLOWER;
use jiff::Timestamp;
use protocol::crypto::{self, random};
use zeroize::Zeroizing;

use super::{
    Account, Accounts, Lock,
    alert::{self, Change},
    password_hash, session,
};
use crate::base::{
    db::{AccountId, Conn, Db, Row, SessionId},
    error::{Error, Result},
};

const MAX_COUNT: i64 = 100;
const NAME_MAX_CHARS: usize = 256;

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AppPassword {
    #[serde(skip)]
    pub id: i64,
    pub name: String,
    /// It may also read and send private messages.
    pub privileged: bool,
    pub created_at: Timestamp,
}

impl From<Row> for AppPassword {
    fn from(row: Row) -> Self {
        Self {
            id: row.get("id"),
            name: row.get("name"),
            privileged: row.get("privileged"),
            created_at: row.get("created_at"),
        }
    }
}

/// An app password is 80 random bits, so it needs no slow hash, and a bot's sign-ins cost the server little.
fn hash(did: &Did, password: &str) -> String {
    HEXLOWER.encode(&crypto::sha256(format!("{did} {password}").as_bytes()))
}

/// Also returns the password itself, which is not stored.
pub async fn create(
    accounts: &Accounts,
    account: &Account,
    session_id: SessionId,
    name: &str,
    privileged: bool,
) -> Result<(AppPassword, String)> {
    if name.trim().is_empty() || name.chars().count() > NAME_MAX_CHARS {
        return Err(Error::invalid(format!("An app password needs a name of 1 to {NAME_MAX_CHARS} characters")));
    }
    let password = random::code(4, 4).to_lowercase();
    let tx = accounts.db.begin().await?;
    super::lock(&tx, account.id).await?;
    // The password may have been reset while this request waited for the lock.
    session::require_live(&tx, session_id).await?;
    let count = tx.query_one("SELECT count(*) FROM app_passwords WHERE account_id = $1", &[&account.id]).await?;
    if count.get::<_, i64>(0) >= MAX_COUNT {
        return Err(Error::invalid(format!("An account can have {MAX_COUNT} app passwords; revoke one first")));
    }
    let sql = "INSERT INTO app_passwords (account_id, name, password_hash, privileged) VALUES ($1, $2, $3, $4)
        ON CONFLICT DO NOTHING RETURNING id, name, privileged, created_at";
    let row = tx.query_opt(sql, &[&account.id, &name, &hash(&account.did, &password), &privileged]).await?;
    let row = row.ok_or_else(|| Error::invalid("An app password with this name already exists"))?;
    alert::queue(accounts, &tx, account.id, Change::AppPassword).await?;
    tx.commit().await?;
    Ok((row.into(), password))
}

/// The newest first.
pub async fn list(conn: &Conn, account_id: AccountId) -> Result<Vec<AppPassword>> {
    let sql = "SELECT id, name, privileged, created_at FROM app_passwords WHERE account_id = $1 ORDER BY id DESC";
    Ok(conn.query(sql, &[&account_id]).await?.into_iter().map(Into::into).collect())
}

/// Its sessions end with it. An unknown name is no error.
pub async fn revoke(db: &Db, account_id: AccountId, name: &str) -> Result<()> {
    let tx = db.begin().await?;
    let lock = Lock::take(&tx, account_id).await?;
    tx.execute("DELETE FROM app_passwords WHERE account_id = $1 AND name = $2", &[&account_id, &name]).await?;
    session::end_shared(lock).await?;
    tx.commit().await
}

pub async fn revoke_all(lock: Lock<'_>) -> Result<()> {
    session::end_shared(lock).await?;
    lock.tx().execute("DELETE FROM app_passwords WHERE account_id = $1", &[&lock.id()]).await.map(drop)
}

/// Asks the database even without an account, so that the time taken does not tell. It gives `conn` back to the pool.
pub(super) async fn matching(
    accounts: &Accounts,
    conn: Conn,
    account: Option<&Account>,
    password: &str,
) -> Result<Option<AppPassword>> {
    let password = password.trim();
    let (id, hash) = account.map(|account| (account.id, hash(&account.did, password))).unzip();
    // Those from the reference PDS are scrypt hashes, which share one salt.
    let sql = "SELECT id, name, privileged, created_at, password_hash FROM app_passwords
        WHERE account_id = $1 AND (password_hash = $2 OR password_hash LIKE '%:%')
        ORDER BY password_hash = $2 DESC LIMIT 1";
    let Some(row) = conn.query_opt(sql, &[&id, &hash]).await? else { return Ok(None) };
    drop(conn);
    let Some((salt, _)) = row.get::<_, &str>("password_hash").split_once(':') else { return Ok(Some(row.into())) };
    if !password.split('-').map(str::len).eq([4; 4]) {
        return Ok(None);
    }
    let password = Zeroizing::new(password.to_owned());
    let salt = salt.to_owned();
    let outdated = accounts.passwords.run(move || Ok(password_hash::scrypt(&password, &salt))).await?;
    let sql = "UPDATE app_passwords SET password_hash = $2 WHERE account_id = $1 AND password_hash IN ($2, $3)
        RETURNING id, name, privileged, created_at";
    Ok(accounts.db.query_opt(sql, &[&id, &hash, &outdated]).await?.map(Into::into))
}
