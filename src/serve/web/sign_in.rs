//! Signing in with a password, a second factor or a passkey, and choosing among the accounts that are signed in.

use askama::Template;

use super::{
    Visit, get,
    page::{Blame, Notice, Page, Problem, redirect, render},
    paths::{self, CHOOSE, SIGN_IN, Section},
    post, visit,
};
use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{http::Response, xrpc::Endpoint},
    service::{
        mailed_codes,
        oauth::browser::{self, BrowserSession, Evidence},
    },
    store::account::{
        factors::{
            self, Factors,
            passkey::{self, Ceremony},
            pending,
        },
        password::{self, SignedIn},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        get(SIGN_IN, async |visit: &Visit<'_>| show(visit, None).await),
        post(SIGN_IN, Bucket::AccountLogin, with_password),
        post("/account/login/code", Bucket::AccountLogin, with_code),
        post("/account/login/passkey", Bucket::AccountLogin, with_passkey),
        get(CHOOSE, show_choice),
        post(CHOOSE, Bucket::AccountBrowser, choose),
    ]
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    page: &'a Page<'a>,
    username: &'a str,
    /// The app asked for this account and no other.
    fixed: bool,
    passkey: Option<Ceremony>,
}

pub async fn show(visit: &Visit<'_>, problem: Option<Problem>) -> Result<Response> {
    let hinted = visit::hinted(visit).await?;
    let fixed = hinted.is_some();
    let known = match visit.notice() {
        Some(Notice::SignInAgain) => visit.sessions().await?.into_iter().next().map(|session| session.account),
        _ => hinted,
    };
    let username = known.as_ref().map_or("", |account| account.handle.as_str());
    let page = &visit.page(problem)?;
    render(page, &SignIn { page, username, fixed, passkey: passkey::begin_sign_in(visit.app.accounts, &visit.device)? })
}

async fn with_password(visit: &Visit<'_>) -> Result<Response> {
    let attempt = async || -> Result<Response, Problem> {
        let username = visit.form.get("username").trim().trim_start_matches('@');
        let signed_in = check_password(visit, username, visit.form.get("password")).await.at("password")?;
        signed_in.account.status.refuse_takedown()?;
        let Some(factors) = factors::due(visit.app.accounts.db, &signed_in).await? else {
            return Ok(finish(visit, Evidence::Password(&signed_in)).await?);
        };
        mailed_codes::prompt(visit.app, &visit.call.meter, &signed_in.account, factors).await?;
        Ok(second_step(visit, factors, &pending::hold(visit.app.accounts.vault, &signed_in, &visit.device), None)?)
    };
    match attempt().await {
        Ok(response) => Ok(response),
        Err(problem) => show(visit, Some(problem)).await,
    }
}

/// The main password only: an app password must not buy more than it was made for.
pub async fn check_password(visit: &Visit<'_>, username: &str, password: &str) -> Result<SignedIn> {
    let checked = password::check_metered(visit.app.accounts, &visit.call.meter, username, password).await;
    checked.and_then(SignedIn::require_main).map_err(|error| match error.kind() {
        Kind::AuthenticationRequired => {
            error.kind().because("The name or password is not right. App passwords do not work here.")
        }
        _ => error,
    })
}

#[derive(Template)]
#[template(path = "second_step.html")]
struct SecondStep<'a> {
    page: &'a Page<'a>,
    factors: Factors,
    pending: &'a str,
    passkey: Option<Ceremony>,
}

fn second_step(visit: &Visit<'_>, factors: Factors, pending: &str, problem: Option<Problem>) -> Result<Response> {
    let passkey = passkey::begin_sign_in(visit.app.accounts, &visit.device)?.filter(|_| factors.passkeys);
    let page = &visit.page(problem)?;
    render(page, &SecondStep { page, factors, pending, passkey })
}

async fn with_code(visit: &Visit<'_>) -> Result<Response> {
    let pending = visit.form.get("pending");
    let signed_in = match pending::resume(visit.app.accounts, pending, &visit.device).await {
        Ok(signed_in) => signed_in,
        Err(error) => return show(visit, Some(error.into())).await,
    };
    let meter = &visit.call.meter;
    let code = visit.form.get("code");
    if let Some(factors) = factors::due(visit.app.accounts.db, &signed_in).await?
        && let Err(problem) = factors::verify(visit.app.accounts, meter, &signed_in.account, code).await.at("code")
    {
        return second_step(visit, factors, pending, Some(problem));
    }
    meter.refund_own().await;
    finish(visit, Evidence::Password(&signed_in)).await
}

async fn with_passkey(visit: &Visit<'_>) -> Result<Response> {
    match passkey::sign_in(visit.app.accounts, &visit.device, visit.form.get("ceremony"), visit.form.get("credential"))
        .await
    {
        Ok(answered) => {
            visit.call.meter.refund_own().await;
            finish(visit, Evidence::Passkey(&answered)).await
        }
        Err(error) => show(visit, Some(error.into())).await,
    }
}

/// Signs the browser in, and sends it on to what it came for.
pub async fn finish(visit: &Visit<'_>, evidence: Evidence<'_>) -> Result<Response> {
    if let Some(hinted) = visit::hinted(visit).await?.filter(|hinted| hinted.id != evidence.account().id) {
        return show(
            visit,
            Some(Error::invalid(format!("The app asked for @{}. Sign in as that account.", hinted.handle)).into()),
        )
        .await;
    }
    visit.sign_in(evidence).await?;
    proceed(visit)
}

fn proceed(visit: &Visit<'_>) -> Result<Response> {
    match visit.request {
        Some(_) => visit.go(paths::CONSENT),
        None => redirect(Section::at(visit.query.get("next")).unwrap_or(Section::Profile).path()),
    }
}

#[derive(Template)]
#[template(path = "choose.html")]
struct Choose<'a> {
    page: &'a Page<'a>,
    sessions: Vec<BrowserSession>,
}

async fn show_choice(visit: &Visit<'_>) -> Result<Response> {
    let sessions = visit::eligible(visit).await?;
    if sessions.is_empty() {
        return visit.go(SIGN_IN);
    }
    let page = &visit.page(None)?;
    render(page, &Choose { page, sessions })
}

async fn choose(visit: &Visit<'_>) -> Result<Response> {
    let sessions = visit.sessions().await?;
    let Some(session) = sessions.iter().find(|session| session.account.did.as_str() == visit.form.get("item")) else {
        return visit.go(SIGN_IN);
    };
    browser::choose(visit.app.oauth.db, session).await?;
    proceed(visit)
}
