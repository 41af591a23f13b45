//! One request from a browser: its cookies, its form, and the authorization request that it is part of.

use aws_lc_rs::hmac;
use cookie::{Cookie, SameSite, time::Duration};
use data_encoding::BASE64URL_NOPAD;
use http::{HeaderValue, header};
use protocol::crypto::{random, secrets_match};

use crate::{
    app::App,
    base::error::{Error, Kind, Result},
    serve::xrpc::{Call, Form},
    service::oauth::{
        browser::{self, BrowserSession},
        request::{Prompt, Request},
    },
    store::account::{self, Account},
};

/// Names the browser, to tie forms and authorization requests to it. It signs nobody in.
const DEVICE_COOKIE: &str = "atoll-device";
const DEVICE_LIFETIME: Duration = Duration::days(365);
const SESSION_COOKIE: &str = "atoll-session";

pub struct Visit<'a> {
    pub call: &'a Call,
    pub app: &'static App,
    pub device: String,
    pub query: Form,
    pub form: Form,
    /// The app's request, on the pages that lead to consent.
    pub request: Option<Request>,
}

impl<'a> Visit<'a> {
    pub async fn begin(call: &'a Call, form: Option<Form>) -> Result<Self> {
        let app = call.app;
        if app.config.operations.read_only {
            return Err(Kind::ServiceUnavailable
                .because("This server is down for maintenance. Please come back later.")
                .retry_after(60));
        }
        let known = read_cookie(call, DEVICE_COOKIE).filter(|device| device.len() == 32 && device.is_ascii());
        let device = known.clone().unwrap_or_else(random::hex::<16>);
        match (&form, known) {
            (Some(form), _) => require_own_form(call, &device, form)?,
            (None, None) => set_cookie(call, DEVICE_COOKIE, &device, DEVICE_LIFETIME)?,
            (None, Some(_)) => {}
        }
        let query = Form::parse(call.head.uri.query().unwrap_or_default().as_bytes());
        let request = match query.get("request") {
            "" => None,
            id => Some(Request::open(app.oauth.db, id, &device).await?),
        };
        Ok(Self { call, app, device, query, form: form.unwrap_or_default(), request })
    }

    pub fn csrf_token(&self) -> String {
        csrf_token(self.app, &self.device)
    }

    /// The accounts that are signed in here, the one chosen last first.
    pub async fn sessions(&self) -> Result<Vec<BrowserSession>> {
        match read_cookie(self.call, SESSION_COOKIE) {
            Some(cookie) => browser::sessions(self.app.oauth.db, &cookie).await,
            None => Ok(Vec::new()),
        }
    }

    pub async fn sign_in(&self, evidence: browser::Evidence<'_>) -> Result<()> {
        let old = read_cookie(self.call, SESSION_COOKIE).unwrap_or_default();
        let name = super::wording::browser(self.call.header(header::USER_AGENT).unwrap_or_default());
        let cookie = browser::sign_in(self.app.oauth, evidence, &old, &name).await?;
        set_cookie(self.call, SESSION_COOKIE, &cookie, Duration::seconds(browser::LIFETIME.as_secs()))
    }
}

/// Handles are subdomains, which `SameSite` does not keep out, so a form needs its token as well.
fn require_own_form(call: &Call, device: &str, form: &Form) -> Result<()> {
    let from_here = call.header("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
    if from_here && secrets_match(form.get("csrf").as_bytes(), csrf_token(call.app, device).as_bytes()) {
        return Ok(());
    }
    Err(Kind::Forbidden.because(
        "This form did not come from this site, or cookies are blocked. Go back, reload the page and try again.",
    ))
}

fn csrf_token(app: &App, device: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, app.config.keys.cookie.as_bytes());
    BASE64URL_NOPAD.encode(hmac::sign(&key, format!("form {device}").as_bytes()).as_ref())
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

fn set_cookie(call: &Call, name: &str, value: &str, lifetime: Duration) -> Result<()> {
    // `Lax`, because a user arrives from an app's site and must be known on that first page.
    let cookie = Cookie::build((cookie_name(call, name), value))
        .path("/")
        .http_only(true)
        .secure(call.app.config.server.public_url.is_https())
        .same_site(SameSite::Lax)
        .max_age(lifetime);
    call.reply_header(header::SET_COOKIE, HeaderValue::try_from(cookie.to_string()).map_err(Error::internal)?);
    Ok(())
}

/// The account here that the app asked for by name.
pub async fn hinted(visit: &Visit<'_>) -> Result<Option<Account>> {
    hinted_by(visit.app, visit.request.as_ref()).await
}

async fn hinted_by(app: &App, request: Option<&Request>) -> Result<Option<Account>> {
    let asked = request.map(|request| &request.parameters).filter(|asked| asked.prompt != Some(Prompt::Create));
    match asked.and_then(|asked| asked.login_hint.as_deref()) {
        Some(hint) => account::find(&app.db.conn().await?, hint).await,
        None => Ok(None),
    }
}

/// The browser's sessions that may answer the app's request, if there is one.
pub async fn eligible(visit: &Visit<'_>) -> Result<Vec<BrowserSession>> {
    eligible_for(visit, visit.request.as_ref()).await
}

pub async fn eligible_for(visit: &Visit<'_>, request: Option<&Request>) -> Result<Vec<BrowserSession>> {
    let mut sessions = visit.sessions().await?;
    let hinted = hinted_by(visit.app, request).await?;
    if let Some(Request { parameters: asked, created_at, .. }) = request {
        // If the hint names nobody here, the user says who was meant by signing in.
        let anyone = asked.login_hint.is_none() || asked.prompt == Some(Prompt::Create);
        let is_wanted = |session: &BrowserSession| match &hinted {
            Some(hinted) => hinted.id == session.account.id,
            None => anyone || session.signed_in_at > *created_at,
        };
        let is_fresh =
            |session: &BrowserSession| asked.prompt != Some(Prompt::Login) || session.signed_in_at > *created_at;
        sessions.retain(|session| is_wanted(session) && is_fresh(session));
    }
    Ok(sessions)
}
