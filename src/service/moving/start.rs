//! From a handle to a deactivated account here: finding the old host, signing in there, and proving the DID.

use codec::{AtIdentifier, Did, Handle};
use protocol::crypto::jwt::Token;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{
    Move, Moves, host_name,
    old_host::{Holdings, OldHost},
    row::Tokens,
};
use crate::{
    base::{
        config::Config,
        error::{Error, Kind, Result},
        outbound::Trust,
        ratelimit::Meter,
    },
    resolve::{cache::Freshness, did::resolve_did, domain::ask_domain, service_token::verify_service_token},
    service::signup::{self, NewAccount},
    store::account::{self, Requester, arrival::Arrival, password::SignedIn},
};

const CREATE_ACCOUNT: &str = "com.atproto.server.createAccount";

/// Where an account is, by its DID document.
#[derive(Serialize, Deserialize)]
pub struct Whereabouts {
    pub did: Did,
    pub handle: Option<Handle>,
    /// Whether the handle has a DNS record of its own, and so does not depend on the old host.
    pub has_own_domain: bool,
    /// The origin of the old host.
    pub host: String,
}

impl Whereabouts {
    pub fn url(&self) -> Result<Url> {
        self.host.parse().map_err(Error::internal)
    }
}

pub async fn locate(moves: &Moves, identifier: &AtIdentifier) -> Result<Whereabouts> {
    let already_here = || {
        Error::invalid(
            "This account is on this server already, so sign in instead. If what is here is an old copy, \
             sign in and delete it first.",
        )
    };
    let (did, typed) = match identifier {
        AtIdentifier::Did(did) => (did.clone(), None),
        AtIdentifier::Handle(handle) => {
            if account::find(&moves.db.conn().await?, handle.as_str()).await?.is_some() {
                return Err(already_here());
            }
            let unknown = "No account was found under this handle. Check its spelling, or enter your DID.";
            let did = ask_domain(moves.resolver, handle, Freshness::Fresh).await;
            (did.map_err(|_| Error::invalid(unknown))?, Some(handle))
        }
    };
    if did.method() != "plc" {
        return Err(Error::invalid("This page moves only accounts with a did:plc. Please use a migration tool."));
    } else if account::find(&moves.db.conn().await?, did.as_str()).await?.is_some() {
        return Err(already_here());
    }
    let document = resolve_did(moves.resolver, &did, Freshness::Fresh).await?;
    if typed.is_some_and(|typed| document.handle() != Some(typed)) {
        return Err(Error::invalid("This handle points to an account that does not claim it. Enter your DID instead."));
    }
    let url = document.pds().and_then(|pds| Url::parse(pds).ok());
    let url = url.ok_or_else(|| Error::invalid("This account names no host to move from."))?;
    let host = url.origin().ascii_serialization();
    if host == moves.config.server.public_url.as_str() {
        return Err(Error::invalid("This account names this server as its host, so there is nothing to move from."));
    }
    let outbound = moves.resolver.outbound;
    if let Err(error) = outbound.resolve(&url, Trust::Stranger).await {
        return Err(Error::invalid(format!("This account's host, {}, cannot be used: {error}.", host_name(&url))));
    }
    let mut has_own_domain = false;
    if let Some(handle) = document.handle() {
        let records = outbound.txt(&format!("_atproto.{handle}")).await.unwrap_or_default();
        has_own_domain = records.iter().any(|text| text.contains(did.as_str()));
    }
    Ok(Whereabouts { did, handle: document.handle().cloned(), has_own_domain, host })
}

#[derive(Deserialize)]
struct Session {
    did: Did,
    email: Option<String>,
    #[serde(flatten)]
    tokens: Tokens,
}

pub enum Answer {
    /// The password is right, and the old host wants a second factor with it.
    NeedsCode,
    SignedIn {
        move_id: i64,
        email: Option<String>,
    },
}

/// Sends the password to the old host, and to nothing else. A wrong one counts as a wrong password here does.
pub async fn sign_in(moves: &Moves, meter: &Meter, at: &Whereabouts, password: &str, code: &str) -> Result<Answer> {
    let url = at.url()?;
    let host = OldHost::new(moves, &url, None);
    let mut input = json!({ "identifier": at.did, "password": password });
    if !code.trim().is_empty() {
        input["authFactorToken"] = code.trim().into();
    }
    let attempt = async {
        match host.post("com.atproto.server.createSession", Some(input)).await {
            Ok(reply) => host.parse::<Session>(&reply).map(Some),
            Err(error) => match error.kind() {
                Kind::AuthFactorTokenRequired if code.trim().is_empty() => Ok(None),
                Kind::AuthFactorTokenRequired => Err(Kind::InvalidToken.because("The code is not right")),
                Kind::AuthenticationRequired if code.trim().is_empty() => {
                    Err(error.kind().because(format!("{} did not accept this password.", host.name())))
                }
                Kind::AuthenticationRequired => {
                    Err(error.kind().because(format!("{} did not accept this password and code.", host.name())))
                }
                _ => Err(error),
            },
        }
    };
    let Some(session) = meter.try_password(at.did.as_str(), attempt).await? else { return Ok(Answer::NeedsCode) };

    // From here on the row sees to it that the session is ended.
    let begun = Move::insert(moves, &at.did, &url, &session.tokens).await?;
    let checks = async {
        if session.did != at.did {
            return Err(Error::invalid(format!("{} signed in to another account than this one.", host.name())));
        } else if is_of_app_password(&session.tokens) {
            return Err(Error::invalid("That is an app password. A move needs the account's main password."));
        }
        check_fit(moves.config, &OldHost::resume(moves, &begun).await?.1)
    };
    if let Err(error) = checks.await {
        begun.stop(moves).await?;
        return Err(error);
    }
    Ok(Answer::SignedIn { move_id: begun.id, email: session.email.filter(|email| email.len() <= 254) })
}

/// Such a session could copy everything, and would be refused only at the last step.
fn is_of_app_password(tokens: &Tokens) -> bool {
    let claims = Token::parse(&tokens.access_jwt).ok().and_then(|token| token.claims::<serde_json::Value>().ok());
    claims.is_some_and(|claims| claims["scope"].as_str().is_some_and(|scope| scope.starts_with("com.atproto.appPass")))
}

/// By the old host's counts. The import checks the sizes too, before it stores a record or any blob is fetched.
fn check_fit(config: &Config, holdings: &Holdings) -> Result<()> {
    let needs = [
        (holdings.indexed_records, config.repos.max_blocks, "records"),
        (holdings.expected_blobs, config.blobs.max_account_count, "files"),
    ];
    match needs.into_iter().find(|(needed, max, _)| needed > max) {
        Some((needed, max, what)) => Err(Kind::Forbidden.because(format!(
            "Your account has {needed} {what}, and this server keeps at most {max} for one account. \
             Ask its operator for more room."
        ))),
        None => Ok(()),
    }
}

#[derive(Deserialize)]
struct ServiceAuth {
    token: String,
}

/// Makes the account as `createAccount` does for a DID, and starts the copy.
pub async fn create(moves: &Moves, move_id: i64, new: NewAccount<'_>) -> Result<SignedIn> {
    let late = || Kind::Forbidden.because("That took too long, or the move has begun already. Please start again.");
    let begun = Move::signed_in(moves.db, move_id).await?.ok_or_else(late)?;
    let (host, _) = OldHost::resume(moves, &begun).await?;
    let asked = [("aud", moves.config.server.did.as_str()), ("lxm", CREATE_ACCOUNT)];
    let ServiceAuth { token } = host.get("com.atproto.server.getServiceAuth", &asked).await?;
    // The old host's word is not enough: the DID's own key must have signed.
    let did = match verify_service_token(moves.resolver, &token, CREATE_ACCOUNT, None).await {
        Ok(did) if did == begun.did => did,
        Err(error) if error.kind().is_server_fault() => return Err(error),
        _ => return Err(Kind::Forbidden.because(format!("{} could not prove that it holds the account.", host.name()))),
    };
    let new = NewAccount { did: Some(Arrival::new(did, &token)?), ..new };
    let signed_in = signup::create(moves.identities, new, Requester::Owner).await?;
    begun.attach(moves, signed_in.account.id).await?;
    Ok(signed_in)
}
