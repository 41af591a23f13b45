//! An OAuth app on loopback. It signs in by filling in the server's plain HTML forms, as a browser would.

use std::cell::Cell;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};

use crate::Result;
use crate::browser::{Cookies, FORM, Form};
use crate::data::{Account, PASSWORD, now};
use crate::http::{Connection, Host, JSON, form, lossy, text};

pub const REDIRECT: &str = "http://127.0.0.1/callback";
pub const SCOPE: &str = "atproto transition:generic";
const NAVIGATION: &str =
    "user-agent: Mozilla/5.0\r\nsec-fetch-site: none\r\nsec-fetch-mode: navigate\r\nsec-fetch-dest: document\r\n";
const PAGES_MAX: usize = 10;

pub struct Grant<'a> {
    host: &'a Host,
    nonce: &'a Cell<String>,
    key: EcdsaKeyPair,
    proof_header: String,
    token: String,
    /// The `ath` claim, after a comma.
    token_claim: String,
    refresh_token: String,
}

impl<'a> Grant<'a> {
    /// With a new key, and no token yet.
    pub fn new(host: &'a Host, nonce: &'a Cell<String>) -> Result<Self> {
        let random = SystemRandom::new();
        let secret = EcdsaKeyPair::generate_pkcs8(&ES256, &random).map_err(|error| error.to_string())?;
        let key = EcdsaKeyPair::from_pkcs8(&ES256, secret.as_ref()).map_err(|error| error.to_string())?;
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let jwk = json!({ "kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y) });
        let proof_header = encode(json!({ "typ": "dpop+jwt", "alg": "ES256", "jwk": jwk }).to_string());
        let (token, token_claim, refresh_token) = Default::default();
        Ok(Self { host, nonce, key, proof_header, token, token_claim, refresh_token })
    }

    pub async fn obtain(host: &'a Host, account: &Account, nonce: &'a Cell<String>) -> Result<Self> {
        let (mut grant, client, verifier) = (Self::new(host, nonce)?, client(), verifier());
        let request = [
            ("client_id", client.as_str()),
            ("redirect_uri", REDIRECT),
            ("response_type", "code"),
            ("scope", SCOPE),
            ("state", "load"),
            ("code_challenge", &hash(&verifier)),
            ("code_challenge_method", "S256"),
        ];
        let pushed = text(&grant.call(&mut host.connect().await?, "/oauth/par", &request).await?, "request_uri")?;
        let page = format!("/oauth/authorize?{}", form(&[("client_id", &client), ("request_uri", &pushed)]));
        let exchange = [
            ("client_id", client.as_str()),
            ("redirect_uri", REDIRECT),
            ("grant_type", "authorization_code"),
            ("code", &authorize(host, &page, account).await?),
            ("code_verifier", &verifier),
        ];
        grant.redeem(&mut host.connect().await?, &exchange).await?;
        Ok(grant)
    }

    pub async fn refresh(&mut self, connection: &mut Connection) -> Result<()> {
        let (client, token) = (client(), std::mem::take(&mut self.refresh_token));
        self.redeem(connection, &[("client_id", &client), ("grant_type", "refresh_token"), ("refresh_token", &token)])
            .await
    }

    async fn redeem(&mut self, connection: &mut Connection, fields: &[(&str, &str)]) -> Result<()> {
        let tokens = self.call(connection, "/oauth/token", fields).await?;
        self.hold(text(&tokens, "access_token")?);
        self.refresh_token = text(&tokens, "refresh_token")?;
        Ok(())
    }

    pub fn hold(&mut self, token: String) {
        self.token_claim = format!(r#","ath":"{}""#, hash(&token));
        self.token = token;
    }

    /// The header lines of one request, with a fresh proof.
    pub fn headers(&self, method: &str, path: &str) -> String {
        format!("authorization: DPoP {}\r\n{}", self.token, self.proof(method, path, &self.token_claim))
    }

    /// `bound` is the claim that binds it to a token, if any.
    pub fn proof(&self, method: &str, path: &str, bound: &str) -> String {
        let (nonce, id, url) = (self.nonce.take(), fastrand::u128(..), self.host.url());
        let time = now().unix_micros() / 1_000_000;
        let claims =
            format!(r#"{{"jti":"{id:x}","htm":"{method}","htu":"{url}{path}","iat":{time},"nonce":"{nonce}"{bound}}}"#);
        self.nonce.set(nonce);
        let signed = format!("{}.{}", self.proof_header, encode(claims));
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes()).expect("the system has randomness");
        format!("dpop: {signed}.{}\r\n", encode(signature))
    }

    /// Posts a form, and once more if the first answer only brought a nonce.
    async fn call(&self, connection: &mut Connection, path: &str, fields: &[(&str, &str)]) -> Result<Value> {
        let mut attempt = async || {
            let request = self.host.post(path, &self.proof("POST", path, ""), FORM, form(fields).as_bytes());
            let response = connection.fetch(&request).await?;
            response.header("dpop-nonce").into_iter().for_each(|nonce| self.nonce.set(nonce.to_owned()));
            response.json(path)
        };
        match attempt().await {
            Err(error) if error.to_string().contains("use_dpop_nonce") => attempt().await,
            outcome => outcome,
        }
    }
}

/// Follows redirects and submits each page's first form, until the server sends the browser back with a code.
async fn authorize(host: &Host, first_page: &str, account: &Account) -> Result<String> {
    let mut cookies = Cookies::default();
    let mut request = host.get(first_page, NAVIGATION);
    for _ in 0..PAGES_MAX {
        let response = host.fetch(&request).await?;
        cookies.keep(&response);
        request = match response.header("location") {
            Some(location) if location.starts_with(REDIRECT) => return code_in(location),
            Some(location) => host.get(location.trim_start_matches(&host.url()), &cookies.headers(host)),
            None => {
                let page = lossy(&response.success("a sign-in page")?.body);
                let Some(first) = Form::all_on(&page).find(|form| !form.action.starts_with("/account/logout")) else {
                    return as_the_references_scripts(host, first_page, account, cookies).await;
                };
                first.submit(host, &cookies, &form(&[("username", &account.did), ("password", PASSWORD)]))
            }
        };
    }
    Err("signing in did not end".into())
}

/// The reference's pages have no forms, and call these two methods.
async fn as_the_references_scripts(host: &Host, page: &str, account: &Account, mut cookies: Cookies) -> Result<String> {
    const CSRF: &str = "0123456789abcdef01234567";
    let sign_in = json!({ "locale": "en", "username": account.did, "password": PASSWORD, "remember": true });
    let mut answer = Value::Null;
    for (method, input) in [("sign-in", sign_in), ("consent", json!({ "did": account.did }))] {
        let headers = format!(
            "{}referer: {}{page}\r\nx-csrf-token: {CSRF}\r\n\
             sec-fetch-mode: same-origin\r\nuser-agent: Mozilla/5.0\r\n",
            cookies.headers(host).replace("cookie: ", &format!("cookie: csrf-token={CSRF}; ")),
            host.url(),
        );
        let path = format!("/@atproto/oauth-provider/~api/{method}");
        let response = host.fetch(&host.post(&path, &headers, JSON, input.to_string().as_bytes())).await?;
        cookies.keep(&response);
        answer = response.json(method)?;
    }
    code_in(&text(&answer, "url")?)
}

fn code_in(url: &str) -> Result<String> {
    let mut fields = form_urlencoded::parse(url.split_once('?').unwrap_or_default().1.as_bytes());
    Ok(fields.find(|(name, _)| name == "code").ok_or_else(|| format!("no code in {url}"))?.1.into_owned())
}

/// The `client_id`.
pub fn client() -> String {
    format!("http://localhost?{}", form(&[("redirect_uri", REDIRECT), ("scope", SCOPE)]))
}

pub fn verifier() -> String {
    format!("{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..))
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64URL_NOPAD.encode(bytes.as_ref())
}

pub fn hash(text: &str) -> String {
    encode(digest(&SHA256, text.as_bytes()))
}
