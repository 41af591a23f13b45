//! The browser behind a request: its cookies, the token of its forms, and what is sealed for it alone.

use std::{cell::RefCell, rc::Rc};

use aws_lc_rs::hmac;
use cookie::{Cookie, SameSite, time::Duration};
use data_encoding::BASE64URL_NOPAD;
use http::{HeaderValue, header};
use protocol::crypto::{random, secrets_match};
use serde::{Serialize, de::DeserializeOwned};

use super::wording;
use crate::{
    base::error::{Error, Kind, Result},
    serve::xrpc::{Call, Form},
    service::oauth::browser::{self, Evidence},
    store::account::factors::pending,
};

/// Names the browser, to tie forms and authorization requests to it. It signs nobody in.
const DEVICE_COOKIE: &str = "atoll-device";
const DEVICE_LIFETIME: Duration = Duration::days(365);
const SESSION_COOKIE: &str = "atoll-session";

#[derive(Clone)]
pub struct Browser<'a> {
    pub call: &'a Call,
    pub device: String,
    /// Those that the answer sets.
    new_cookies: Rc<RefCell<Vec<Cookie<'static>>>>,
}

impl<'a> Browser<'a> {
    pub fn of(call: &'a Call) -> Result<Self> {
        if call.app.config.operations.read_only {
            return Err(Kind::ServiceUnavailable
                .because("This server is down for maintenance. Please come back later.")
                .retry_after(60));
        }
        let known = read_cookie(call, DEVICE_COOKIE).filter(|device| device.len() == 32 && device.is_ascii());
        // Another site's form comes without cookies, and must not replace them.
        let is_new = known.is_none() && call.head.method != http::Method::POST;
        let browser = Self { call, device: known.unwrap_or_else(random::hex::<16>), new_cookies: Rc::default() };
        if is_new {
            browser.set_cookie(DEVICE_COOKIE, &browser.device, DEVICE_LIFETIME)?;
        }
        Ok(browser)
    }

    pub fn query(&self) -> Form {
        Form::parse(self.call.head.uri.query().unwrap_or_default().as_bytes())
    }

    /// Differs for each drawing of a page, which tells a form that is sent twice from one that is filled in twice.
    pub fn form_token(&self) -> String {
        self.token_from(&random::hex::<8>())
    }

    fn token_from(&self, nonce: &str) -> String {
        format!("{nonce}.{}", self.digest(format!("form {nonce}").as_bytes()))
    }

    /// Handles are subdomains, which `SameSite` does not keep out, so a form needs its token as well.
    pub fn require_own(&self, form: &Form) -> Result<()> {
        let from_here = self.call.header("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
        let token = form.get("csrf");
        let (nonce, _) = token.split_once('.').unwrap_or_default();
        if from_here && secrets_match(token.as_bytes(), self.token_from(nonce).as_bytes()) {
            return Ok(());
        }
        Err(Kind::Forbidden.because(
            "This form did not come from this site, or cookies are blocked. Go back, reload the page and try again.",
        ))
    }

    /// A keyed hash that is this browser's own. `text` starts with what it is.
    pub fn digest(&self, text: &[u8]) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.call.app.config.keys.cookie.as_bytes());
        let tag = hmac::sign(&key, &[b"browser ", self.device.as_bytes(), text].concat());
        BASE64URL_NOPAD.encode(&tag.as_ref()[..18])
    }

    /// The text opens only for this browser and `purpose`, and only for some minutes.
    pub fn seal(&self, value: &impl Serialize, purpose: &str) -> Result<String> {
        let json = serde_json::to_vec(value).map_err(Error::internal)?;
        Ok(pending::seal(self.call.app.accounts.vault, &json, &format!("page {} {purpose}", self.device)))
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &str, purpose: &str) -> Option<T> {
        let json = pending::open(self.call.app.accounts.vault, sealed, &format!("page {} {purpose}", self.device));
        serde_json::from_slice(&json.ok()?).ok()
    }

    pub async fn sign_in(&self, evidence: Evidence<'_>) -> Result<()> {
        let old = self.session_cookie().unwrap_or_default();
        let name = wording::browser(self.call.header(header::USER_AGENT).unwrap_or_default());
        let cookie = browser::sign_in(self.call.app.oauth, evidence, &old, &name).await?;
        self.set_cookie(SESSION_COOKIE, &cookie, Duration::seconds(browser::LIFETIME.as_secs()))
    }

    pub fn session_cookie(&self) -> Option<String> {
        self.cookie(SESSION_COOKIE)
    }

    /// As it will be once the browser has the answer.
    pub fn cookie(&self, name: &str) -> Option<String> {
        let full_name = cookie_name(self.call, name);
        let new = self.new_cookies.borrow().iter().rfind(|new| new.name() == full_name).map(|new| new.value().into());
        new.or_else(|| read_cookie(self.call, name))
    }

    pub fn set_cookie(&self, name: &str, value: &str, lifetime: Duration) -> Result<()> {
        // `Lax`, because a user arrives from an app's site and must be known on that first page.
        let cookie = Cookie::build((cookie_name(self.call, name), value.to_owned()))
            .path("/")
            .http_only(true)
            .secure(self.call.app.config.server.public_url.is_https())
            .same_site(SameSite::Lax)
            .max_age(lifetime)
            .build();
        self.send_cookie(&cookie.to_string())?;
        self.new_cookies.borrow_mut().push(cookie);
        Ok(())
    }

    pub(super) fn cookies_sent(&self) -> Vec<String> {
        self.new_cookies.borrow().iter().map(Cookie::to_string).collect()
    }

    pub(super) fn send_cookie(&self, line: &str) -> Result<()> {
        self.call.reply_header(header::SET_COOKIE, HeaderValue::try_from(line).map_err(Error::internal)?);
        Ok(())
    }
}

/// Under HTTPS the prefix keeps subdomains from setting it. Without, the port keeps servers on one machine apart.
fn cookie_name(call: &Call, name: &str) -> String {
    let origin = &call.app.config.server.public_url;
    if origin.is_https() { format!("__Host-{name}") } else { format!("{name}-{}", origin.url().port().unwrap_or(80)) }
}

fn read_cookie(call: &Call, name: &str) -> Option<String> {
    let name = cookie_name(call, name);
    let lines = call.head.headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}
