//! Policies that take a service token: a JWT that a DID has signed for this server and this method.

use codec::Did;
use protocol::{
    crypto::jwt::{Algorithm, Token},
    scope::Permission,
};

use super::{Admin, Credential, Scoped, unexpected};
use crate::{
    base::{
        audit::Actor,
        error::{Kind, Result},
        fair::Client,
        ratelimit::Bucket,
    },
    resolve::service_token,
    serve::xrpc::{Auth, Call},
    store::account::{self, Account, arrival::Arrival},
};

/// The bearer token, if a DID signed it and not this server.
fn service_token(call: &Call) -> Option<&str> {
    let Ok(Credential::Bearer(token)) = Credential::of(call) else { return None };
    Token::parse(token).is_ok_and(|token| token.algorithm != Algorithm::HS256).then_some(token)
}

async fn issuer(call: &Call, token: &str, trusted: Option<&[&str]>) -> Result<Did> {
    service_token::verify_service_token(call.app.resolver, token, call.nsid().unwrap_or_default(), trusted).await
}

/// Anyone, who may prove with a service token that they hold a DID.
pub struct MaybeServiceToken;

impl Auth for MaybeServiceToken {
    type Caller = Option<Arrival>;

    async fn authenticate(&self, call: &Call) -> Result<Option<Arrival>> {
        match Credential::of(call)? {
            Credential::Bearer(token) => Arrival::new(issuer(call, token, None).await?, token).map(Some),
            // `goat` sends the operator's password with everything.
            Credential::Absent | Credential::Basic(_) => Ok(None),
            Credential::Dpop(_) => Err(unexpected()),
        }
    }

    fn describe(&self) -> String {
        "anyone; a service token to bring a DID".into()
    }
}

/// The operator, or the configured moderation service.
pub struct Moderator;

impl Moderator {
    /// Whether the request claims to come from a service, for an endpoint that users call too.
    pub fn is_claimed(call: &Call) -> bool {
        service_token(call).is_some()
    }
}

impl Auth for Moderator {
    type Caller = Actor;

    async fn authenticate(&self, call: &Call) -> Result<Actor> {
        let Credential::Bearer(token) = Credential::of(call)? else { return Admin.authenticate(call).await };
        let check = async {
            let service = call.app.config.proxy.moderation.as_ref();
            let did = service.ok_or_else(|| Kind::UntrustedIss.because("Untrusted issuer"))?.did().as_str();
            issuer(call, token, Some(&[did])).await
        };
        let service = call.meter.try_operator(check).await?;
        Client::SERVER.take_over();
        // One service asks about all accounts, also at endpoints whose budget is sized for users.
        call.meter.refund_own().await;
        Ok(Actor::Service(service))
    }

    fn describe(&self) -> String {
        "admin, moderation service".into()
    }
}

/// A session that may upload the request's media type, or a service that holds the user's token.
pub struct Uploader;

impl Auth for Uploader {
    type Caller = Account;

    async fn authenticate(&self, call: &Call) -> Result<Account> {
        let Some(token) = service_token(call) else {
            let permission = Permission::Blob { mime: call.content_type().unwrap_or("application/octet-stream") };
            return Ok(Scoped::standard().authenticate(call).await?.require(permission)?.account);
        };
        let did = issuer(call, token, None).await?;
        let account = account::get(&call.app.db.conn().await?, did.as_str()).await?;
        call.comes_from(&account.did);
        account.status.refuse_takedown()?;
        Client::account(did.as_str()).take_over();
        // The video service uploads for everyone from a few addresses, so the account pays and not the address.
        call.meter.refund_own().await;
        call.meter.charge(&[Bucket::BlobUpload], did.as_str(), 1).await?;
        Ok(account)
    }

    fn describe(&self) -> String {
        format!("{}, the user's service token", Scoped::standard().describe())
    }
}
