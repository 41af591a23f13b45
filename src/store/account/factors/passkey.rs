//! Passkeys (WebAuthn). They are discoverable and verify their user, so one signs in by itself, without a password.

use std::time::Duration;

use data_encoding::HEXLOWER;
use jiff::Timestamp;
use protocol::crypto::sha256;
use serde::Serialize;
use webauthn_rp::{
    AuthenticatedCredential, DiscoverableAuthentication16, DiscoverableAuthenticationServerState,
    DiscoverableCredentialRequestOptions, PublicKeyCredentialCreationOptions, Registration, RegistrationServerState,
    bin::{Decode, Encode},
    request::{
        AsciiDomain, PublicKeyCredentialDescriptor, RpId,
        auth::AuthenticationVerificationOptions,
        register::{CredProtect, PublicKeyCredentialUserEntity, RegistrationVerificationOptions, UserHandle16},
    },
    response::{
        AuthTransports, CredentialId,
        register::{DynamicState, StaticState},
    },
};

use super::{begin_change, pending, recovery};
use crate::{
    base::{
        config::Config,
        db::{AccountId, Conn, SessionId, Tx},
        error::{Error, Kind, Result},
    },
    store::account::{
        self, Account, Accounts, Lock,
        alert::{self, Change},
        once, session,
    },
};

pub const COUNT_MAX: usize = 10;
const NAME_MAX_CHARS: usize = 64;
/// Longer than a sign-in's ceremony lasts.
const CHALLENGE_MEMORY: Duration = Duration::from_secs(15 * 60);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Passkey {
    #[serde(skip)]
    id: Vec<u8>,
    #[serde(skip)]
    transports: i16,
    pub name: String,
    pub created_at: Timestamp,
    pub used_at: Option<Timestamp>,
}

impl Passkey {
    pub fn id(&self) -> String {
        HEXLOWER.encode(&self.id)
    }

    fn descriptor(self) -> Option<PublicKeyCredentialDescriptor<Vec<u8>>> {
        let transports = AuthTransports::decode(self.transports as u8).ok()?;
        Some(PublicKeyCredentialDescriptor { id: CredentialId::<Vec<u8>>::decode(self.id).ok()?, transports })
    }
}

/// What a page needs to ask the browser for a passkey.
#[derive(Serialize)]
pub struct Ceremony {
    /// For `navigator.credentials`.
    options: serde_json::Value,
    /// Sealed; it comes back with the answer.
    state: String,
}

impl Ceremony {
    fn new(accounts: &Accounts, options: &impl Serialize, state: &[u8], context: &str) -> Result<Self> {
        let options = serde_json::to_value(options).map_err(Error::internal)?;
        Ok(Self { options, state: pending::seal(accounts.vault, state, context) })
    }
}

/// `None` where passkeys are off, or the server goes by an IP address, for which browsers make none.
fn relying_party(config: &Config) -> Option<RpId> {
    let domain = config.server.public_url.url().domain().filter(|_| config.oauth.passkeys_enabled)?;
    AsciiDomain::try_from(domain.to_owned()).ok().map(RpId::Domain)
}

pub fn is_available(config: &Config) -> bool {
    relying_party(config).is_some()
}

/// Gives the name as it is stored.
pub fn check_name(name: &str) -> Result<&str> {
    let name = name.trim();
    if !(1..=NAME_MAX_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(Error::invalid(format!("A passkey needs a name of 1 to {NAME_MAX_CHARS} characters")));
    }
    Ok(name)
}

fn require_room(held: &[Passkey]) -> Result<()> {
    let full = || Error::invalid(format!("An account can have {COUNT_MAX} passkeys; remove one first"));
    (held.len() < COUNT_MAX).then_some(()).ok_or_else(full)
}

pub async fn list(conn: &Conn, account_id: AccountId) -> Result<Vec<Passkey>> {
    let sql =
        "SELECT id, transports, name, created_at, used_at FROM passkeys WHERE account_id = $1 ORDER BY created_at";
    let rows = conn.query(sql, &[&account_id]).await?;
    let passkeys = rows.iter().map(|row| Passkey {
        id: row.get("id"),
        transports: row.get("transports"),
        name: row.get("name"),
        created_at: row.get("created_at"),
        used_at: row.get("used_at"),
    });
    Ok(passkeys.collect())
}

/// Refuses what [`add`] would, because a later refusal would leave a useless passkey on the device.
pub async fn begin_adding(accounts: &Accounts, account: &Account, name: &str) -> Result<Ceremony> {
    check_name(name)?;
    let party = relying_party(accounts.config).ok_or_else(off)?;
    let held = list(&accounts.db.conn().await?, account.id).await?;
    require_room(&held)?;
    let user_handle = user_handle(account);
    let user = PublicKeyCredentialUserEntity {
        name: account.handle.as_str().try_into().map_err(Error::internal)?,
        id: &user_handle,
        display_name: None,
    };
    let held = held.into_iter().filter_map(Passkey::descriptor).collect();
    let mut options = PublicKeyCredentialCreationOptions::passkey(&party, user, held);
    // Asking for this extension would turn away the authenticators that lack it.
    options.extensions.cred_protect = CredProtect::None;
    let (server, client) = options.start_ceremony().map_err(Error::internal)?;
    Ceremony::new(
        accounts,
        &client,
        &server.encode().map_err(Error::internal)?,
        &format!("new passkey {}", account.did),
    )
}

/// Returns recovery codes if the account had none.
pub async fn add(
    accounts: &Accounts,
    account: &Account,
    session_id: SessionId,
    name: &str,
    state: &str,
    answer: &str,
) -> Result<Vec<String>> {
    let name = check_name(name)?;
    let party = relying_party(accounts.config).ok_or_else(off)?;
    let state = pending::open(accounts.vault, state, &format!("new passkey {}", account.did))?;
    let ceremony = RegistrationServerState::<16>::decode(&state).map_err(Error::internal)?;
    let answer = Registration::from_json_custom(answer.as_bytes()).map_err(refused)?;
    let options = RegistrationVerificationOptions::<&str, &str> {
        allowed_origins: &[accounts.config.server.public_url.as_str()],
        error_on_unsolicited_extensions: false,
        ..Default::default()
    };
    let (id, transports, _, fixed, changing, _) =
        ceremony.verify(&party, &answer, &options).map_err(refused)?.into_parts();
    let (Ok(transports), Ok(fixed), Ok(changing)) = (transports.encode(), fixed.encode(), changing.encode());

    let tx = begin_change(accounts.db, account).await?;
    session::require_live(&tx, session_id).await?;
    require_room(&list(&tx, account.id).await?)?;
    let sql = "INSERT INTO passkeys (id, account_id, name, transports, static_state, dynamic_state)
               VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
    let id: &[u8] = id.as_ref();
    if tx.execute(sql, &[&id, &account.id, &name, &i16::from(transports), &fixed, &&changing[..]]).await? == 0 {
        return Err(Error::invalid("This passkey has been added already"));
    }
    alert::queue(accounts, &tx, account.id, Change::PasskeyAdded).await?;
    recovery::commit_change(tx, account).await
}

/// `id` is as [`Passkey::id`] gives it.
pub async fn remove(accounts: &Accounts, account: &Account, id: &str) -> Result<Vec<String>> {
    let (id, tx) = (HEXLOWER.decode(id.as_bytes()).unwrap_or_default(), begin_change(accounts.db, account).await?);
    if tx.execute("DELETE FROM passkeys WHERE account_id = $1 AND id = $2", &[&account.id, &id]).await? > 0 {
        alert::queue(accounts, &tx, account.id, Change::PasskeyRemoved).await?;
    }
    recovery::commit_change(tx, account).await
}

/// Recovery codes stay only if an authenticator app still needs them.
pub(in crate::store::account) async fn remove_all(lock: Lock<'_>) -> Result<u64> {
    let sql = "UPDATE second_factors SET recovery_hashes = '{}' WHERE account_id = $1 AND totp_secret IS NULL";
    lock.tx().execute(sql, &[&lock.id()]).await?;
    lock.tx().execute("DELETE FROM passkeys WHERE account_id = $1", &[&lock.id()]).await
}

pub fn begin_sign_in(accounts: &Accounts, device: &str) -> Result<Ceremony> {
    let party = relying_party(accounts.config).ok_or_else(off)?;
    let (server, client) =
        DiscoverableCredentialRequestOptions::passkey(&party).start_ceremony().map_err(Error::internal)?;
    Ceremony::new(accounts, &client, &server.encode().map_err(Error::internal)?, &format!("passkey {device}"))
}

/// Proof that someone holds a passkey of this account.
pub struct Answered {
    pub account: Account,
    passkey_id: Vec<u8>,
}

impl Answered {
    /// Locks the account, and makes sure that the passkey was not removed since its answer was checked.
    pub async fn confirm<'tx>(&self, tx: &'tx Tx) -> Result<(Lock<'tx>, Account)> {
        let locked = account::lock(tx, self.account.id).await?;
        let sql = "SELECT FROM passkeys WHERE id = $1 AND account_id = $2";
        tx.query_opt(sql, &[&self.passkey_id, &self.account.id]).await?.map(|_| locked).ok_or_else(unknown)
    }
}

pub async fn sign_in(accounts: &Accounts, device: &str, state: &str, answer: &str) -> Result<Answered> {
    let party = relying_party(accounts.config).ok_or_else(off)?;
    let state = pending::open(accounts.vault, state, &format!("passkey {device}")).map_err(refused)?;
    let ceremony = DiscoverableAuthenticationServerState::decode(&state).map_err(Error::internal)?;
    let answer = DiscoverableAuthentication16::from_json_custom(answer.as_bytes()).map_err(refused)?;
    let credential_id = answer.raw_id();
    let id: &[u8] = credential_id.as_ref();

    let tx = accounts.db.begin().await?;
    let sql = "SELECT account_id, static_state, dynamic_state FROM passkeys WHERE id = $1 FOR UPDATE";
    let row = tx.query_opt(sql, &[&id]).await?.ok_or_else(unknown)?;
    let account = account::by_id(&tx, row.get("account_id")).await?.ok_or_else(unknown)?;
    let fixed = StaticState::decode(row.get::<_, &[u8]>("static_state")).map_err(Error::internal)?;
    let changing = DynamicState::decode(row.get::<_, &[u8]>("dynamic_state").try_into().map_err(Error::internal)?)
        .map_err(Error::internal)?;
    let user_handle = user_handle(&account);
    let mut credential =
        AuthenticatedCredential::new(answer.raw_id(), &user_handle, fixed, changing).map_err(Error::internal)?;
    let options = AuthenticationVerificationOptions::<&str, &str> {
        allowed_origins: &[accounts.config.server.public_url.as_str()],
        error_on_unsolicited_extensions: false,
        ..Default::default()
    };
    ceremony.verify(&party, &answer, &mut credential, &options).map_err(refused)?;
    if !once::spend(&tx, &format!("passkey {}", HEXLOWER.encode(&state)), CHALLENGE_MEMORY).await? {
        return Err(refused("the challenge was answered before"));
    }
    let Ok(changing) = credential.dynamic_state().encode();
    tx.commit_after("UPDATE passkeys SET dynamic_state = $2, used_at = now() WHERE id = $1", &[&id, &&changing[..]])
        .await?;
    Ok(Answered { account, passkey_id: id.to_vec() })
}

/// The same for all of an account's passkeys, so that an authenticator keeps one of them.
fn user_handle(account: &Account) -> UserHandle16 {
    let hash = sha256(account.did.as_str().as_bytes());
    let Ok(handle) = UserHandle16::decode(std::array::from_fn(|index| hash[index]));
    handle
}

fn refused(cause: impl ToString) -> Error {
    Kind::AuthenticationRequired
        .because("The passkey could not be verified. Please try again.")
        .caused_by(cause.to_string())
}

fn unknown() -> Error {
    Kind::AuthenticationRequired.because("No account here has that passkey")
}

fn off() -> Error {
    Error::invalid("Passkeys are turned off on this server")
}
