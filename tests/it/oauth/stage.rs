//! An OAuth client written out by hand, and the services around it.

use std::cell::RefCell;

use atoll::base::runtime::unix_seconds;
use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use data_encoding::BASE64URL_NOPAD;
use protocol::crypto::{SigningKey, random, sha256};

use super::surfer::Surfer;
use crate::{harness::*, identity::stage::new_key};

pub const GENERIC: &str = "atproto transition:generic";
pub const CALLBACK: &str = "http://127.0.0.1:9/callback";
pub const GET_SESSION: &str = "com.atproto.server.getSession";

pub struct Es256(EcdsaKeyPair);

impl Es256 {
    pub fn generate() -> Self {
        Self::from_pkcs8(EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).unwrap().as_ref())
    }

    pub fn from_pkcs8(pkcs8: &[u8]) -> Self {
        Self(EcdsaKeyPair::from_pkcs8(&ES256, pkcs8).unwrap())
    }

    /// With the optional members that real clients add.
    pub fn jwk(&self) -> Value {
        let [x, y] = [1..33, 33..65].map(|part| BASE64URL_NOPAD.encode(&self.0.public_key().as_ref()[part]));
        json!({ "kty": "EC", "crv": "P-256", "kid": x[..8], "x": x, "y": y, "alg": "ES256", "use": "sig" })
    }

    /// S is always high, as it is in half of a real client's signatures.
    pub fn sign(&self, header: Value, claims: &Value) -> String {
        let encode = |value: &Value| BASE64URL_NOPAD.encode(value.to_string().as_bytes());
        let signed = format!("{}.{}", encode(&merged(json!({ "alg": "ES256" }), header)), encode(claims));
        let mut signatures = std::iter::repeat_with(|| self.0.sign(&SystemRandom::new(), signed.as_bytes()).unwrap());
        let high = signatures.find(|signature| signature.as_ref()[32] >= 0x80).unwrap();
        format!("{signed}.{}", BASE64URL_NOPAD.encode(high.as_ref()))
    }

    /// The fields with which a confidential client authenticates.
    pub fn assertion(&self, client_id: &str, issuer: &str, changes: Value) -> Value {
        let claims = json!({
            "iss": client_id, "sub": client_id, "aud": issuer, "jti": random::hex::<16>(), "iat": unix_seconds(),
        });
        json!({
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": self.sign(json!({ "kid": self.jwk()["kid"] }), &merged(claims, changes)),
        })
    }
}

/// A `null` in `changes` removes a field.
pub fn merged(mut object: Value, changes: Value) -> Value {
    let fields = object.as_object_mut().unwrap();
    fields.extend(changes.as_object().cloned().unwrap_or_default());
    fields.retain(|_, value| !value.is_null());
    object
}

fn digest(text: &str) -> String {
    BASE64URL_NOPAD.encode(&sha256(text.as_bytes()))
}

pub struct OauthApp {
    /// The node that it talks to.
    pub server: Client,
    pub issuer: String,
    pub id: String,
    pub scope: String,
    pub redirect: String,
    pub dpop_key: Es256,
    pub client_key: Option<Es256>,
    pub nonce: RefCell<Option<String>>,
    pub verifier: RefCell<String>,
}

impl OauthApp {
    pub fn loopback(server: &Client, scope: &str) -> Self {
        let id =
            url::Url::parse_with_params("http://localhost", [("redirect_uri", CALLBACK), ("scope", scope)]).unwrap();
        Self {
            server: server.clone(),
            issuer: server.url.clone(),
            id: format!("http://localhost?{}", id.query().unwrap()),
            scope: scope.into(),
            redirect: CALLBACK.into(),
            dpop_key: Es256::generate(),
            client_key: None,
            nonce: RefCell::default(),
            verifier: RefCell::default(),
        }
    }

    /// A web client whose metadata is on `site`.
    pub fn published(server: &Client, site: &Mock, scope: &str) -> Self {
        let (id, redirect) = (format!("{}/client.json", site.url), "https://app.example.com/callback".into());
        Self { id, redirect, ..Self::loopback(server, scope) }
    }

    pub fn metadata(&self) -> Value {
        json!({
            "client_id": self.id,
            "client_name": "<b>Skylark</b>",
            "scope": self.scope,
            "redirect_uris": [self.redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "dpop_bound_access_tokens": true,
            "token_endpoint_auth_method": if self.client_key.is_some() { "private_key_jwt" } else { "none" },
        })
    }

    pub fn proof(&self, method: &str, path: &str, token: Option<&str>, changes: Value) -> String {
        let claims = json!({
            "jti": random::hex::<16>(),
            "htm": method,
            "htu": format!("{}{}", self.issuer, path.split('?').next().unwrap()),
            "iat": unix_seconds(),
            "nonce": *self.nonce.borrow(),
            "ath": token.map(digest),
        });
        self.dpop_key.sign(json!({ "typ": "dpop+jwt", "jwk": self.dpop_key.jwk() }), &merged(claims, changes))
    }

    /// One request with a fresh proof, not yet sent.
    pub fn request(&self, method: &str, path: &str, token: Option<&str>) -> Request {
        let request = self.server.request(method, path).header("dpop", self.proof(method, path, token, json!({})));
        token.iter().fold(request, |request, token| request.header("authorization", format!("DPoP {token}")))
    }

    /// Sends it once more if the server asks for a nonce.
    pub fn send(&self, request: impl Fn() -> Request) -> Response {
        let attempt = || {
            let response = request().send();
            if let Some(nonce) = response.header("dpop-nonce") {
                self.nonce.replace(Some(nonce.into()));
            }
            response
        };
        let first = attempt();
        if first.text().contains("use_dpop_nonce") { attempt() } else { first }
    }

    /// A form for the authorization server. The fields are given as a JSON object.
    pub fn form(&self, path: &str, fields: Value) -> Request {
        let assertion = self.client_key.as_ref().map(|key| key.assertion(&self.id, &self.issuer, json!({})));
        let fields = merged(merged(json!({ "client_id": self.id }), assertion.into()), fields);
        let fields: Vec<_> =
            fields.as_object().unwrap().iter().map(|(name, value)| (&**name, value.as_str().unwrap())).collect();
        self.request("POST", path, None).form(&fields)
    }

    pub fn post(&self, path: &str, fields: Value) -> Response {
        self.send(|| self.form(path, fields.clone()))
    }

    /// The fields of a new request, under a new verifier.
    pub fn pushed(&self, changes: Value) -> Value {
        self.verifier.replace(random::token::<32>());
        let mut fields = json!({
            "client_id": self.id,
            "response_type": "code",
            "redirect_uri": self.redirect,
            "scope": self.scope,
            "state": "a b&c",
            "code_challenge": digest(&self.verifier.borrow()),
            "code_challenge_method": "S256",
        });
        fields.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
        fields
    }

    pub fn push(&self, changes: Value) -> Response {
        self.post("/oauth/par", self.pushed(changes))
    }

    /// The path at which a browser takes up a pushed request.
    #[track_caller]
    pub fn link(&self, pushed: Response) -> String {
        let uri = text(&pushed.expect(201).json()["request_uri"]);
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        format!(
            "/oauth/authorize?{}",
            query.append_pair("client_id", &self.id).append_pair("request_uri", &uri).finish()
        )
    }

    /// A link that holds the whole request, which was not pushed.
    pub fn long_link(&self, changes: Value) -> String {
        let fields = self.pushed(changes);
        let pairs = fields.as_object().unwrap().iter().map(|(name, value)| (name, text(value)));
        format!(
            "/oauth/authorize?{}",
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        )
    }

    #[track_caller]
    pub fn ask<'s>(&self, surfer: &'s mut Surfer, changes: Value) -> &'s mut Surfer {
        surfer.open(&self.link(self.push(changes)))
    }

    /// With the consent of a browser that is signed in.
    #[track_caller]
    pub fn code(&self, surfer: &mut Surfer) -> String {
        self.ask(surfer, json!({})).consent().answer("code")
    }

    pub fn exchange_fields(&self, code: &str) -> Value {
        let verifier = self.verifier.borrow();
        json!({
            "grant_type": "authorization_code", "code": code, "code_verifier": *verifier, "redirect_uri": self.redirect,
        })
    }

    pub fn exchange(&self, code: &str) -> Response {
        self.post("/oauth/token", self.exchange_fields(code))
    }

    #[track_caller]
    pub fn grant(&self, surfer: &mut Surfer) -> Tokens {
        self.exchange(&self.code(surfer)).into()
    }

    pub fn refresh(&self, tokens: &Tokens) -> Response {
        self.post("/oauth/token", json!({ "grant_type": "refresh_token", "refresh_token": tokens.refresh }))
    }

    /// `method` may have a query string.
    pub fn query(&self, tokens: &Tokens, method: &str) -> Response {
        self.send(|| self.request("GET", &format!("/xrpc/{method}"), Some(&tokens.access)))
    }

    pub fn create(&self, tokens: &Tokens, collection: &str) -> Response {
        let input = json!({ "repo": tokens.did, "collection": collection, "record": { "text": "hello" } });
        self.send(|| {
            self.request("POST", "/xrpc/com.atproto.repo.createRecord", Some(&tokens.access)).json(input.clone())
        })
    }

    #[track_caller]
    pub fn has_lost(&self, tokens: &Tokens) {
        self.query(tokens, GET_SESSION).fails(401, "invalid_token");
        self.refresh(tokens).fails(400, "invalid_grant");
    }
}

pub struct Tokens {
    pub did: String,
    pub access: String,
    pub refresh: String,
    pub scope: String,
}

impl From<Response> for Tokens {
    #[track_caller]
    fn from(response: Response) -> Self {
        let issued = response.ok();
        let [did, access, refresh, scope] =
            ["sub", "access_token", "refresh_token", "scope"].map(|name| text(&issued[name]));
        Self { did, access, refresh, scope }
    }
}

/// An account, and a browser that is signed in to it.
pub fn alice(pds: &Pds) -> (Account, Surfer) {
    let alice = pds.sign_up("alice.test");
    let surfer = Surfer::signed_in(pds, &alice);
    (alice, surfer)
}

/// The code in the latest mail to `address` after the log's first `start` bytes.
pub fn mailed_since(pds: &Pds, start: usize, address: &str) -> String {
    eventually_some("a mailed code", || {
        pds.log()[start..].rsplit(&format!("mail to {address}")).find_map(mail::code_in)
    })
}

/// A `did:web` with a key. It is its own AppView, labeler and PDS.
pub struct Service {
    pub mock: Mock,
    pub did: String,
    pub key: SigningKey,
}

impl Service {
    pub fn start() -> Self {
        let mock = Mock::start(|_| Reply::status(404));
        let service = Self { did: format!("did:web:localhost%3A{}", mock.port), mock, key: new_key() };
        service.answer(|_| Reply::json(200, json!({})));
        service
    }

    pub fn answer(&self, handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) {
        let (did, key) = (&self.did, self.key.public().to_multibase());
        let service =
            |name| json!({ "id": name, "type": "AtprotoPersonalDataServer", "serviceEndpoint": self.mock.url });
        let document = json!({
            "id": did,
            "verificationMethod": [
                { "id": format!("{did}#atproto"), "type": "Multikey", "controller": did, "publicKeyMultibase": key },
            ],
            "service": (["#bsky_appview", "#bsky_notif", "#atproto_labeler", "#atproto_pds"].map(service)),
        });
        self.mock.answer(move |request| match &*request.path {
            "/.well-known/did.json" => Reply::json(200, document.clone()),
            _ => handler(request),
        });
    }

    pub fn serves(&self, server: Builder) -> Builder {
        let server = server.env("ATOLL_APPVIEW_PROXY", format!("{}#bsky_appview", self.did));
        server.env("ATOLL_MOD_SERVICE_PROXY", format!("{}#atproto_labeler", self.did))
    }

    /// Its AppView, as a scope writes it.
    pub fn audience(&self) -> String {
        format!("{}%23bsky_appview", self.did.replace('%', "%25"))
    }
}
