//! The authorization server's endpoints for apps. The ones for browsers are in `web`.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode, header};
use protocol::crypto::jwk::ALGORITHMS;
use protocol::scope::Scope;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    base::{
        error::{Error, Kind, OauthCode, Refused, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::{RequestBody, Response},
        xrpc::{Anyone, Call, Endpoint, Form, Input, JsonText, json_response},
    },
    service::oauth::{
        client::{Authenticated, Credentials},
        dpop::{self, Proof},
        request, token,
    },
};

const BODY_MAX: u64 = 48 * 1024;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        document("/.well-known/oauth-protected-resource", resource_metadata),
        document("/.well-known/oauth-authorization-server", server_metadata),
        // Tokens are signed with a shared secret, so there is no key to publish.
        document("/oauth/jwks", |_| json!({ "keys": [] })),
        operation("/oauth/par", push),
        operation("/oauth/token", issue),
        operation("/oauth/revoke", revoke),
    ]
}

fn document(path: &'static str, content: fn(&Call) -> Value) -> Endpoint {
    Endpoint::get(path, Anyone, async move |call: &Call, (): (), (): ()| {
        call.app.oauth.nonces()?;
        call.reply_header(header::CACHE_CONTROL, HeaderValue::from_static("max-age=300"));
        reply(StatusCode::OK, &content(call))
    })
}

fn resource_metadata(call: &Call) -> Value {
    let server = &call.app.config.server;
    json!({
        "resource": call.former_origin().unwrap_or(&server.public_url).as_str(),
        "authorization_servers": [server.issuer().as_str()],
        "scopes_supported": [],
        "bearer_methods_supported": ["header"],
        "resource_documentation": "https://atproto.com",
    })
}

fn server_metadata(call: &Call) -> Value {
    let server = &call.app.config.server;
    let origin = &server.public_url;
    json!({
        "issuer": server.issuer().as_str(),
        "protected_resources": Vec::from_iter(server.origins().map(|origin| origin.as_str())),
        "jwks_uri": format!("{origin}/oauth/jwks"),
        "authorization_endpoint": format!("{origin}/oauth/authorize"),
        "pushed_authorization_request_endpoint": format!("{origin}/oauth/par"),
        "token_endpoint": format!("{origin}/oauth/token"),
        "revocation_endpoint": format!("{origin}/oauth/revoke"),
        "scopes_supported": Scope::FIXED.map(|(name, _)| name),
        "subject_types_supported": ["public"],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query", "fragment", "form_post"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "prompt_values_supported": ["none", "login", "consent", "select_account", "create"],
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
        "token_endpoint_auth_signing_alg_values_supported": ALGORITHMS,
        "dpop_signing_alg_values_supported": ALGORITHMS,
        "require_pushed_authorization_requests": true,
        "require_request_uri_registration": true,
        "request_uri_parameter_supported": true,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": true,
    })
}

/// A request whose client is authenticated, and whose DPoP proof, if it has one, is spent.
struct Asked {
    fields: Fields,
    sender: Authenticated,
    proof: Option<Proof>,
}

fn operation(path: &'static str, handler: impl AsyncFn(&Call, Asked) -> Result<Response> + Sync + 'static) -> Endpoint {
    let endpoint = Endpoint::post(path, Anyone, async move |call: &Call, (): (), body: RequestBody| {
        let answer = match Asked::read(call, body).await {
            Ok(asked) => handler(call, asked).await,
            Err(error) => Err(error),
        };
        // An app that keeps a nonce for each session is asked for a new one at every refresh.
        if answer.as_ref().is_err_and(|error| error.kind() == Kind::Oauth(OauthCode::UseDpopNonce)) {
            call.meter.refund().await;
        }
        call.reply_header(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if let Ok(nonce) = call.app.oauth.nonces()?.current(call.app.db).await {
            call.reply_header(HeaderName::from_static("dpop-nonce"), nonce);
        }
        answer.or_else(refusal)
    });
    endpoint.rate(Bucket::Oauth).body_max(BODY_MAX)
}

impl Asked {
    async fn read(call: &Call, body: RequestBody) -> Result<Self> {
        call.app.oauth.nonces()?;
        let fields = Fields::read(call, body).await?;
        // The proof comes first, so that a request which is repeated for its nonce has spent nothing else.
        let proof = Proof::of(call.app.oauth, &call.head, None)?;
        if let Some(proof) = &proof {
            proof.spend(call.app.oauth).await?;
        }
        let sender = fields.get::<Credentials>()?.authenticate(call.app.oauth, proof.as_ref()).await?;
        Ok(Self { fields, sender, proof })
    }
}

async fn push(call: &Call, asked: Asked) -> Result<Response> {
    let id = request::push(call.app.oauth, asked.sender, asked.proof.as_ref(), asked.fields.get()?).await?;
    let uri = format!("{}{id}", request::URI_PREFIX);
    reply(StatusCode::CREATED, &json!({ "request_uri": uri, "expires_in": request::LIFETIME.as_secs() }))
}

async fn issue(call: &Call, Asked { fields, sender, proof }: Asked) -> Result<Response> {
    let proof = proof.ok_or_else(dpop::missing)?;
    let issued = match fields.text("grant_type")? {
        "authorization_code" => token::exchange(call.app.oauth, &sender, &proof, fields.get()?).await?,
        "refresh_token" => token::refresh(call.app.oauth, &sender, &proof, fields.text("refresh_token")?).await?,
        _ => {
            return Err(
                OauthCode::UnsupportedGrantType.because("grant_type must be authorization_code or refresh_token")
            );
        }
    };
    // An app's server refreshes for all of its users from one address.
    call.meter.refund().await;
    reply(StatusCode::OK, &issued)
}

async fn revoke(call: &Call, asked: Asked) -> Result<Response> {
    token::revoke(call.app.oauth, &asked.sender, asked.fields.text("token")?).await?;
    reply(StatusCode::OK, &json!({}))
}

/// The parameters of a form or JSON body. An empty one counts as absent (RFC 6749, section 3.1).
struct Fields(Value);

impl Fields {
    async fn read(call: &Call, body: RequestBody) -> Result<Self> {
        let body = Bytes::read(call, body).await?;
        let mut fields: Map<_, _> = match call.content_type().map(str::to_ascii_lowercase).as_deref() {
            Some("application/json") => JsonText::from(body).parse()?,
            Some("application/x-www-form-urlencoded") => Form::parse(&body).into_object()?,
            _ => return Err(Error::invalid("The body must be a form or JSON, and say so in its Content-Type")),
        };
        fields.retain(|_, value| !value.is_null() && value != "");
        Ok(Self(Value::Object(fields)))
    }

    fn get<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.0).map_err(|error| {
            let why = error.to_string();
            Error::invalid(format!("Invalid parameters: {}", &why[..why.floor_char_boundary(300)]))
        })
    }

    fn text(&self, name: &str) -> Result<&str> {
        <&str>::deserialize(&self.0[name]).map_err(|_| Error::invalid(format!("{name} is required")))
    }
}

/// A refusal as OAuth words it. Faults of the server go on to be logged.
fn refusal(error: Error) -> Result<Response> {
    let (status, name) = match error.kind() {
        kind if kind.is_server_fault() => return Err(error),
        Kind::Oauth(code) => (StatusCode::BAD_REQUEST, code.as_str()),
        kind => (kind.status(), "invalid_request"),
    };
    // Only the resource server answers 401.
    let status = if status == StatusCode::UNAUTHORIZED { StatusCode::BAD_REQUEST } else { status };
    let mut response = reply(status, &json!({ "error": name, "error_description": error.message() }))?;
    response.extensions_mut().insert(Refused::Here(error));
    Ok(response)
}

fn reply(status: StatusCode, body: &impl Serialize) -> Result<Response> {
    Ok(json_response(status, serde_json::to_vec(body).map_err(Error::internal)?))
}
