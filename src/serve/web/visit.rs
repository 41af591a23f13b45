//! One request from a browser: its form, its sessions, and the authorization request that it is part of.

use super::{
    browser::Browser,
    next::Next,
    paths::{is_account_page, with},
};
use crate::{
    app::App,
    base::error::Result,
    serve::xrpc::{Call, Form},
    service::oauth::{
        browser::{self, BrowserSession},
        request::{Prompt, Request},
    },
    store::account::{self, Account, password::AppPasswords},
};

pub struct Visit<'a> {
    pub call: &'a Call,
    pub app: &'static App,
    pub browser: Browser<'a>,
    pub query: Form,
    pub form: Form,
    /// On a page, the result of the form that led here. For a form, the way back to its page with what was typed.
    pub arrival: Next,
    /// The app's request, on the pages that lead to consent.
    pub request: Option<Request>,
    /// The page itself, or the page that the form is on.
    pub home: &'static str,
}

impl<'a> Visit<'a> {
    pub async fn begin(browser: Browser<'a>, home: &'static str, form: Form, arrival: Next) -> Result<Self> {
        let call = browser.call;
        let query = browser.query();
        let request = match query.get("request") {
            "" => None,
            id => Some(Request::open(call.app.oauth.db, id, &browser.device).await?),
        };
        Ok(Self { call, app: call.app, browser, query, form, arrival, request, home })
    }

    /// The accounts that are signed in here, the one chosen last first.
    pub async fn sessions(&self) -> Result<Vec<BrowserSession>> {
        match self.browser.session_cookie() {
            Some(cookie) => browser::sessions(self.app.oauth.db, &cookie).await,
            None => Ok(Vec::new()),
        }
    }

    pub async fn session_of(&self, did: &str) -> Result<Option<BrowserSession>> {
        Ok(self.sessions().await?.into_iter().find(|session| session.account.did.as_str() == did))
    }

    /// `path` with the query that links and forms pass on: the app's request, or else the account that is shown and
    /// what a sign-in is to lead back to.
    pub fn link(&self, path: &str) -> String {
        if let Some(request) = &self.request {
            return with(path, "request", &request.id);
        }
        let passed = [("next", self.next_page().unwrap_or_default())]
            .into_iter()
            .chain(["owner", "held"].map(|name| (name, self.query.get(name))));
        passed.filter(|(_, value)| !value.is_empty()).fold(path.into(), |link, (name, value)| with(&link, name, value))
    }

    pub fn next_page(&self) -> Option<&str> {
        Some(self.query.get("next")).filter(|path| is_account_page(path))
    }

    /// What the box on a form for a new password asks for.
    pub fn app_passwords(&self) -> AppPasswords {
        if self.form.get("revoke") == "on" { AppPasswords::Revoke } else { AppPasswords::Keep }
    }

    /// To another page of the same journey.
    pub fn go(&self, path: &str) -> Next {
        Next::to(self.link(path))
    }

    /// To the form's own page, as it was.
    pub fn back(&self) -> Next {
        Next::back(self.call, self.home)
    }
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
