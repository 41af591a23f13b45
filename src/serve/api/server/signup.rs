use codec::Did;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::sessions::{self, Opened};
use crate::{
    base::{
        config::bot_check::BotCheck,
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::xrpc::{
        Anyone, Call, Endpoint, Json,
        auth::{Caller, MaybeServiceToken, Oauth, User},
    },
    service::{
        identity::{handle, lookup},
        signup::{self, NewAccount, Verification},
    },
    store::account::{admission::mode, arrival::Arrival, reserved_key},
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::query("com.atproto.server.describeServer", Anyone, describe_server),
        Endpoint::procedure("com.atproto.server.createAccount", MaybeServiceToken, create_account).rate(Bucket::Login),
        Endpoint::procedure("com.atproto.server.reserveSigningKey", Anyone, reserve_signing_key).rate(Bucket::Login),
        Endpoint::query("com.atproto.temp.checkSignupQueue", User::standard(Oauth::Refused), check_signup_queue)
            .rate(Bucket::Session),
    ]
}

async fn describe_server(call: &Call, (): (), (): ()) -> Result<Json<Value>> {
    let (config, settings) = (call.app.config, &call.app.config.accounts);
    let mut server = json!({
        "did": config.server.did,
        "availableUserDomains": config.identity.user_domains,
        "inviteCodeRequired": mode::known(call.app.accounts).asks_for_invites,
        "blobUploadLimit": config.blobs.max_bytes,
        "links": {},
        "contact": {},
    });
    for (name, url) in [("privacyPolicy", &settings.privacy_policy), ("termsOfService", &settings.terms_of_service)] {
        if let Some(url) = url {
            server["links"][name] = url.as_str().into();
        }
    }
    if let Some(address) = &settings.contact_email {
        server["contact"]["email"] = address.to_string().into();
    }
    // Apps show the check against bots when they see this.
    if config.bot_check.kind != BotCheck::Off {
        server["phoneVerificationRequired"] = true.into();
    }
    Ok(Json(server))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CreateAccount {
    handle: String,
    email: String,
    password: String,
    invite_code: Option<String>,
    verification_code: Option<String>,
    recovery_key: Option<String>,
    did: Option<Did>,
    plc_op: Option<IgnoredAny>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    #[serde(flatten)]
    session: Opened,
    #[serde(skip_serializing_if = "Option::is_none")]
    did_doc: Option<Value>,
}

async fn create_account(
    call: &Call,
    proof: Option<Arrival>,
    Json(input): Json<CreateAccount>,
) -> Result<Json<Created>> {
    if input.plc_op.is_some() {
        return Err(Error::invalid("Unsupported input: \"plcOp\""));
    }
    let arrival = proof.filter(|arrival| Some(&arrival.did) == input.did.as_ref());
    if let (Some(did), None) = (&input.did, &arrival) {
        return Err(Kind::AuthenticationRequired.because(format!("Missing auth to create account with did: {did}")));
    }
    let recovery_key = input.recovery_key.filter(|key| !key.is_empty()).map(|key| key.parse()).transpose();
    let recovery_key = recovery_key.map_err(|_| Error::invalid("recoveryKey must be a did:key"))?;
    let new = NewAccount {
        handle: handle::parse(&input.handle)?,
        email: &input.email,
        password: &input.password,
        invite_code: input.invite_code.as_deref(),
        verification: Verification::Code(input.verification_code.as_deref()),
        recovery_key,
        did: arrival,
        network: Some(call.meter.network()),
    };
    call.meter.charge_address(Bucket::SignUp).await?;
    let signed_in = signup::create_or_sign_in(call.app.identities, &call.meter, new).await?;
    signed_in.account.status.refuse_takedown()?;
    let Json(session) = sessions::open(call, &signed_in, None).await?;
    let did_doc = lookup::document_of(call.app.identities, &signed_in.account).await.ok();
    Ok(Json(Created { session, did_doc }))
}

#[derive(Deserialize)]
struct ReserveSigningKey {
    did: Option<Did>,
}

async fn reserve_signing_key(call: &Call, (): (), Json(input): Json<ReserveSigningKey>) -> Result<Json<Value>> {
    // The host keeps only so many, and one address must not take them all.
    call.meter.charge_address(Bucket::KeyReservationDaily).await?;
    Ok(Json(json!({ "signingKey": reserved_key::reserve(call.app.accounts, input.did.as_ref()).await? })))
}

/// There is no queue: whoever has a session is in.
async fn check_signup_queue(_: &Call, _: Caller, (): ()) -> Result<Json<Value>> {
    Ok(Json(json!({ "activated": true })))
}
