//! `account.sqlite`: accounts, their credentials, and invites.

use codec::Did;
use jiff::Timestamp;
use rusqlite::{Row, types::ValueRef};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    Installation,
    sqlite::{Columns, Sqlite},
};
use crate::{
    base::{
        error::{Error, Result},
        runtime,
    },
    service::oauth::adopt::Grant,
    store::account::{
        adopt::{Account, AppPassword, Invite, MailedCode, RefreshToken},
        code::Purpose,
    },
};

/// The migrations whose tables are read here. The last adds only an index.
const SCHEMAS: std::ops::RangeInclusive<&str> = "006"..="007";

pub struct SourceAccounts(Sqlite);

impl SourceAccounts {
    pub fn open(pds: &Installation) -> Result<Self> {
        let file = Sqlite::open_shared(&pds.accounts_file())?;
        let schema = file.find("SELECT max(name) AS name FROM kysely_migration", [], |row| row.text("name"))?;
        match schema.as_deref().unwrap_or_default() {
            known if SCHEMAS.contains(&known) => Ok(Self(file)),
            old if old < *SCHEMAS.start() => {
                Err(file.failed(format_args!("schema {old} is too old; update the reference and start it once")))
            }
            new => Err(file.failed(format_args!("schema {new} is newer than this release of Atoll knows"))),
        }
    }

    pub fn is_in_use(&self) -> bool {
        self.0.is_in_use()
    }

    pub fn count(&self) -> Result<u64> {
        let count = self.0.find("SELECT count(*) FROM actor", [], |row| row.get::<_, i64>(0))?;
        Ok(count.unwrap_or_default() as u64)
    }

    /// The same for as long as the installation lasts, and for its copies.
    pub fn installation(&self) -> Result<i64> {
        let sql = "SELECT timestamp FROM kysely_migration ORDER BY name LIMIT 1";
        let first_start = self.0.find(sql, [], |row| row.parsed::<Timestamp>("timestamp"))?;
        Ok(first_start.unwrap_or_default().as_microsecond())
    }

    pub fn has(&self, did: &str) -> Result<bool> {
        Ok(self.0.find("SELECT 1 FROM actor WHERE did = ?", [did], |_| Ok(()))?.is_some())
    }

    /// With the last sequence number, it changes if users have done anything that lasts but set a preference.
    pub fn fingerprint(&self, last_seq: i64) -> Result<Vec<u8>> {
        let mut hash = Sha256::new().chain_update(last_seq.to_be_bytes());
        let sql = "
            SELECT did || passwordScrypt || email FROM account UNION ALL SELECT passwordScrypt FROM app_password
            UNION ALL SELECT id FROM refresh_token UNION ALL SELECT tokenId FROM token";
        self.0.scan(sql, [], |row| {
            if let ValueRef::Text(text) = row.get_ref(0)? {
                hash.update(text);
            }
            Ok(true)
        })?;
        Ok(hash.finalize().to_vec())
    }

    /// The DIDs that follow a row, in the order in which they came, each with its row.
    pub fn page(&self, after: i64) -> Result<Vec<(i64, Did)>> {
        let sql = "SELECT rowid, did FROM actor WHERE rowid > ? ORDER BY rowid LIMIT 1000";
        self.0.all(sql, [after], |row| Ok((row.get(0)?, row.parsed("did")?)))
    }

    /// The account and its OAuth grants.
    pub fn read(&self, did: &Did) -> Result<(Account, Vec<Grant>)> {
        self.0.at_once(|| Ok((self.account(did)?, self.grants(did)?)))
    }

    fn account(&self, did: &Did) -> Result<Account> {
        let sql = "SELECT * FROM actor JOIN account USING (did) WHERE did = ?";
        let account = self.0.find(sql, [did.as_str()], |row| account(did, row))?;
        let mut account = account.ok_or_else(|| Error::invalid("it has no email address and no password"))?;

        let sql = "SELECT * FROM app_password WHERE did = ? ORDER BY createdAt";
        account.app_passwords = self.0.all(sql, [did.as_str()], |row| {
            Ok(AppPassword {
                name: row.text("name")?,
                password_hash: row.text("passwordScrypt")?,
                privileged: row.get("privileged")?,
                created_at: row.parsed("createdAt")?,
            })
        })?;
        let sql = "SELECT * FROM refresh_token WHERE did = ? AND expiresAt > ?";
        account.refresh_tokens = self.0.all(sql, [did.as_str(), &runtime::datetime(Timestamp::now())], |row| {
            Ok(RefreshToken {
                id: row.text("id")?,
                successor_id: row.maybe_text("nextId")?,
                app_password: row.maybe_text("appPasswordName")?,
                expires_at: row.parsed("expiresAt")?,
            })
        })?;
        use Purpose::{ConfirmEmail, DeleteAccount, PlcOperation, ResetPassword, UpdateEmail};
        for purpose in [ConfirmEmail, UpdateEmail, ResetPassword, DeleteAccount, PlcOperation] {
            let sql = "SELECT token, requestedAt FROM email_token WHERE purpose = ? AND did = ?";
            let code =
                |row: &Row| Ok(MailedCode { purpose, code: row.text("token")?, sent_at: row.parsed("requestedAt")? });
            account.codes.extend(self.0.find(sql, [purpose.as_str(), did.as_str()], code)?);
        }
        Ok(account)
    }

    fn grants(&self, did: &Did) -> Result<Vec<Grant>> {
        Ok(self.0.all("SELECT * FROM token WHERE did = ?", [did.as_str()], grant)?.into_iter().flatten().collect())
    }

    /// The invites that follow a row, and the row of the last.
    pub fn invites(&self, mut after: i64) -> Result<(Vec<Invite>, i64)> {
        let sql = "SELECT rowid, * FROM invite_code WHERE rowid > ? ORDER BY rowid LIMIT 1000";
        let mut invites = self.0.all(sql, [after], |row| {
            after = row.get(0)?;
            Ok(Invite {
                code: row.text("code")?,
                available: row.get::<_, i64>("availableUses")?.clamp(0, i32::MAX.into()) as i32,
                disabled: row.get::<_, Option<bool>>("disabled")? == Some(true),
                for_account: row.text("forAccount")?,
                created_by: row.text("createdBy")?,
                created_at: row.parsed("createdAt")?,
                uses: Vec::new(),
            })
        })?;
        for invite in &mut invites {
            let sql = "SELECT usedBy, usedAt FROM invite_code_use WHERE code = ?";
            invite.uses = self.0.all(sql, [&invite.code], |row| Ok((row.text("usedBy")?, row.parsed("usedAt")?)))?;
        }
        Ok((invites, after))
    }
}

fn account(did: &Did, row: &Row) -> rusqlite::Result<Account> {
    Ok(Account {
        did: did.clone(),
        handle: row.parsed("handle")?,
        email: row.text("email")?,
        email_confirmed_at: row.maybe_time("emailConfirmedAt")?,
        password_hash: row.text("passwordScrypt")?,
        takedown_ref: row.maybe_text("takedownRef")?,
        deactivated_at: row.maybe_time("deactivatedAt")?,
        // Only advice, and as a client spelt it.
        delete_after: row.parsed("deleteAfter").ok().map(|time: Timestamp| time.max(Timestamp::UNIX_EPOCH)),
        invites_disabled: row.get("invitesDisabled")?,
        created_at: row.parsed("createdAt")?,
        app_passwords: Vec::new(),
        refresh_tokens: Vec::new(),
        codes: Vec::new(),
    })
}

/// A grant that is bound to no DPoP key or has no scope works on neither server.
fn grant(row: &Row) -> rusqlite::Result<Option<Grant>> {
    #[derive(Deserialize)]
    struct Parameters {
        dpop_jkt: Option<String>,
        scope: Option<String>,
    }
    #[derive(Deserialize)]
    struct ClientAuth {
        jkt: Option<String>,
    }
    let Parameters { dpop_jkt: Some(dpop_key), scope: Some(scope) } = row.json("parameters")? else { return Ok(None) };
    Ok(Some(Grant {
        client_id: row.text("clientId")?,
        client_key: row.json::<ClientAuth>("clientAuth")?.jkt,
        dpop_key,
        scope: row.maybe_text("scope")?.unwrap_or_else(|| scope.clone()),
        consented_scope: scope,
        token_id: row.text("tokenId")?,
        token_expires_at: row.parsed("expiresAt")?,
        refresh_token: row.maybe_text("currentRefreshToken")?,
        created_at: row.parsed("createdAt")?,
        refreshed_at: row.parsed("updatedAt")?,
    }))
}
