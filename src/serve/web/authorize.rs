//! The authorization endpoint: from an app's request, through consent, back to the app.

use askama::Template;
use protocol::scope::Scope;
use url::Url;

use super::{
    Visit, get,
    next::{FormResult, Next},
    page::{Page, redirect, render_leaving},
    paths::{self, CONSENT},
    post,
    route::get_under,
    sign_in,
    visit::{eligible, eligible_for, hinted},
    wording::{self, AppName, Words},
};
use crate::{
    app::App,
    base::{
        error::{Error, Result},
        ratelimit::Bucket,
    },
    serve::{http::Response, xrpc::Endpoint},
    service::oauth::{
        browser::BrowserSession,
        client::{Authenticated, Client},
        grant,
        permission_set::PermissionSet,
        request::{self, Prompt, Request, ResponseMode, URI_PREFIX},
    },
    store::account::{Account, admission::mode},
};

/// Of a text that an app or the publisher of a permission set wrote.
const SHOWN_MAX_CHARS: usize = 300;

const RETURN: &str = "/oauth/return";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        get("/oauth/authorize", authorize),
        get(CONSENT, show_consent),
        post(CONSENT, CONSENT, Bucket::AccountBrowser, consent),
        get(RETURN, async |visit: &Visit<'_>| post_to_app(visit, &visit.arrival)),
        // A link, so that the pages with a password need not let any form lead to the app.
        get_under(Bucket::Oauth, "/oauth/cancel", async |visit: &Visit<'_>| {
            refuse(visit, request_of(visit)?, "access_denied", "The user refused").await
        }),
    ]
}

async fn authorize(visit: &Visit<'_>) -> Result<Response> {
    let app = visit.app;
    app.oauth.nonces()?;
    let id = &match visit.query.get("request_uri") {
        "" => push_link(visit).await?,
        uri => uri.strip_prefix(URI_PREFIX).ok_or_else(no_request)?.to_owned(),
    };
    let request = &Request::open(app.oauth.db, id, &visit.browser.device).await?;
    let asked = &request.parameters;
    if visit.query.get("client_id") != asked.client_id {
        return Err(Error::invalid("This link names another app than the one that made the request."));
    }
    let sessions = eligible_for(visit, Some(request)).await?;
    let may_be_silent = asked.prompt == Some(Prompt::None) || (asked.prompt.is_none() && asked.login_hint.is_some());
    if let [session] = &sessions[..]
        && may_be_silent
        && session.account.status.is_active()
        && Client::get(app.oauth, &asked.client_id).await?.keeps_consent(app.oauth.config)
        && grant::consented(&app.db.conn().await?, session.account.id, &asked.client_id, &asked.scope).await?
    {
        let code = request.approve(app.oauth.db, session.id, |_| true).await?;
        return leave(visit, &answer(visit, request, &[("code", &code)])?);
    }
    let next = match (asked.prompt, sessions.len()) {
        (Some(Prompt::None), 0) => return refuse(visit, request, "login_required", "The user is not signed in").await,
        (Some(Prompt::None), 1) => return refuse(visit, request, "consent_required", "The user must consent").await,
        (Some(Prompt::None), _) => {
            return refuse(visit, request, "account_selection_required", "The user must choose an account").await;
        }
        (Some(Prompt::Create), _) if mode::known(app.accounts).takes_new_dids() => paths::SIGN_UP,
        (_, 0) => paths::SIGN_IN,
        (Some(Prompt::SelectAccount), _) | (_, 2..) => paths::CHOOSE,
        _ => CONSENT,
    };
    redirect(&format!("{next}?request={id}"))
}

/// The reference also takes a request in the link itself. Anyone could have pushed a public client's, so this gives
/// nothing away; a confidential client's must come with its assertion.
async fn push_link(visit: &Visit<'_>) -> Result<String> {
    let pushed = visit.query.to().ok_or_else(no_request)?;
    let client = Client::get(visit.app.oauth, visit.query.get("client_id")).await?;
    if client.metadata.is_confidential() {
        return Err(no_request());
    }
    request::push(visit.app.oauth, Authenticated { client, key: None }, None, pushed).await
}

fn request_of<'a>(visit: &'a Visit<'_>) -> Result<&'a Request> {
    visit.request.as_ref().ok_or_else(no_request)
}

fn no_request() -> Error {
    Error::invalid(
        "This link is incomplete: the app must push its request first. Go back to the app and sign in again.",
    )
}

#[derive(Template)]
#[template(path = "consent.html")]
struct Consent<'a> {
    page: &'a Page<'a>,
    app: AppName,
    client_id: &'a str,
    account: &'a Account,
    may_switch: bool,
    asks: Vec<Ask>,
}

/// One requested scope.
struct Ask {
    words: Words,
    required: bool,
    /// What a permission set stands for.
    parts: Vec<Words>,
    scopes: Vec<Scope>,
    /// The titles of the other asks that allow all that this one does.
    covered_by: String,
}

async fn show_consent(visit: &Visit<'_>) -> Result<Response> {
    let asked = &request_of(visit)?.parameters;
    let sessions = eligible(visit).await?;
    let Some(BrowserSession { account, .. }) = sessions.first() else { return redirect(&visit.link(paths::SIGN_IN)) };
    if let Err(error) = require_active(account) {
        return sign_in::show(visit, Some(error)).await;
    }
    let client = Client::get(visit.app.oauth, &asked.client_id).await?;
    let mut app = AppName::of(&client.id);
    if let Some(name) = client.metadata.client_name.as_deref().filter(|_| client.is_trusted(visit.app.oauth.config)) {
        app.name = shown(name);
    }
    let mut asks = Vec::new();
    for scope in asked.scope.split(' ').filter_map(Scope::parse) {
        asks.push(ask(visit.app, &scope).await?);
    }
    for position in 0..asks.len() {
        asks[position].covered_by = covered_by(&asks, position);
    }
    let page = &visit.page();
    let may_switch = hinted(visit).await?.is_none();
    render_leaving(page, &Consent { page, app, client_id: &client.id, account, may_switch, asks })
}

async fn ask(app: &'static App, scope: &Scope) -> Result<Ask> {
    let Scope::Include { set: name, audience } = scope else {
        let (required, scopes) = (*scope == Scope::Atproto, vec![scope.clone()]);
        return Ok(Ask { words: Words::of(scope), required, parts: Vec::new(), scopes, covered_by: String::new() });
    };
    let set = PermissionSet::resolve(app.oauth.lexicons, name, audience.as_deref()).await?;
    // The words are the publisher's, so the page says whose they are.
    let detail = set.detail.map(|detail| format!("{} ", shown(&detail))).unwrap_or_default();
    let words =
        set.title.map_or_else(|| Words::of(scope), |title| Words::new(shown(&title), format!("{detail}({name})")));
    let parts = set.scopes.iter().map(Words::of).collect();
    Ok(Ask { words, required: false, parts, scopes: set.scopes, covered_by: String::new() })
}

/// Empty if unticking the ask at `position` would take something away.
fn covered_by(asks: &[Ask], position: usize) -> String {
    let others = || asks.iter().enumerate().filter(|&(at, _)| at != position).map(|(_, ask)| ask);
    let mut titles = Vec::new();
    for permission in asks[position].scopes.iter().flat_map(Scope::permissions) {
        let Some(broader) = others().find(|ask| ask.scopes.iter().any(|scope| scope.allows(permission))) else {
            return String::new();
        };
        let title = format!("“{}”", broader.words.title);
        if !titles.contains(&title) {
            titles.push(title);
        }
    }
    wording::list(&titles.iter().map(String::as_str).collect::<Vec<_>>())
}

fn shown(text: &str) -> String {
    text.chars().take(SHOWN_MAX_CHARS).collect()
}

fn require_active(account: &Account) -> Result<()> {
    let why = || {
        format!(
            "@{} is deactivated, so it cannot be used with apps. You can activate it on your account page.",
            account.handle
        )
    };
    if account.status.is_active() { Ok(()) } else { Err(Error::invalid(why())) }
}

async fn consent(visit: &Visit<'_>) -> FormResult {
    let request = request_of(visit)?;
    let sessions = eligible(visit).await?;
    let Some(session) = sessions.iter().find(|session| session.account.did.as_str() == visit.form.get("account"))
    else {
        return Ok(visit.go(paths::SIGN_IN));
    };
    require_active(&session.account)?;
    let code = request
        .approve(visit.app.oauth.db, session.id, |position| visit.form.has("scope", &position.to_string()))
        .await?;
    Ok(answer(visit, request, &[("code", &code)])?)
}

async fn refuse(visit: &Visit<'_>, request: &Request, error: &str, description: &str) -> Result<Response> {
    request.discard(visit.app.oauth.db).await?;
    leave(visit, &answer(visit, request, &[("error", error), ("error_description", description)])?)
}

#[derive(Template)]
#[template(path = "form_post.html")]
struct FormPost<'a> {
    page: &'a Page<'a>,
    action: &'a str,
    fields: &'a [(String, String)],
}

/// The way back to the app. An answer that must be posted goes by a page of ours, which carries its address first.
fn answer(visit: &Visit<'_>, request: &Request, outcome: &[(&str, &str)]) -> Result<Next> {
    let asked = &request.parameters;
    let mut fields = outcome.to_vec();
    fields.extend(asked.state.as_deref().map(|state| ("state", state)));
    fields.push(("iss", visit.app.config.server.issuer().as_str()));
    let mut url = Url::parse(&asked.redirect_uri).map_err(Error::internal)?;
    match asked.response_mode {
        ResponseMode::Query => {
            url.query_pairs_mut().extend_pairs(fields);
        }
        ResponseMode::Fragment => {
            url.set_fragment(Some(&url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()));
        }
        ResponseMode::FormPost => {
            let next = Next::to(RETURN).carry("action", url.as_str());
            return Ok(fields.into_iter().fold(next, |next, (name, value)| next.carry(name, value)));
        }
    }
    Ok(Next::to(url))
}

/// Takes that way from a link, where no form's result has to be kept.
fn leave(visit: &Visit<'_>, answer: &Next) -> Result<Response> {
    if answer.location == RETURN { post_to_app(visit, answer) } else { redirect(&answer.location) }
}

fn post_to_app(visit: &Visit<'_>, answer: &Next) -> Result<Response> {
    let Some(((_, action), fields)) = answer.carried.split_first() else {
        return Err(Error::invalid("This request was already answered. Go back to the app."));
    };
    let page = &visit.page();
    render_leaving(page, &FormPost { page, action, fields })
}
