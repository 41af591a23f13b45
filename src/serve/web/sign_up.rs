//! The ways in for someone who has no password: a new account, or a reset.

use askama::Template;
use codec::Handle;
use url::Url;

use super::{
    Visit, get,
    page::{Blame, Notice, Page, Problem, redirect, render, with_notice},
    paths::{self, SIGN_UP},
    post, sign_in,
};
use crate::{
    app::App,
    base::{
        config::identity::UserDomain,
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{http::Response, xrpc::Endpoint},
    service::{
        mailed_codes,
        oauth::browser::Evidence,
        signup::{self, NewAccount},
    },
    store::account::{
        self, Requester, email,
        password::{self, SignedIn},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        get(SIGN_UP, async |visit: &Visit<'_>| show(visit, None)),
        post(SIGN_UP, Bucket::AccountLogin, sign_up),
        get("/account/reset", async |visit: &Visit<'_>| show_reset(visit, false, None)),
        post("/account/reset", Bucket::AccountLogin, request_reset),
        post("/account/reset/finish", Bucket::AccountLogin, reset),
    ]
}

#[derive(Template)]
#[template(path = "sign_up.html")]
struct SignUp<'a> {
    page: &'a Page<'a>,
    needs_invite: bool,
    domains: Vec<&'a str>,
    handle_hint: &'a str,
    policies: Vec<(&'a str, &'a Url)>,
}

fn show(visit: &Visit<'_>, problem: Option<Problem>) -> Result<Response> {
    let page = &visit.page(problem)?;
    let config = visit.app.config;
    if !page.sign_up_open {
        return Err(Kind::Forbidden.because("This server does not take new sign-ups."));
    }
    let domains: Vec<_> = config.identity.user_domains.iter().map(UserDomain::as_str).collect();
    let handle_hint = match domains[..] {
        [domain] => &format!("Your public name. With “alice” you will be @alice{domain}."),
        _ => "Your public name. You can change it later.",
    };
    let policies =
        [("terms of service", &config.accounts.terms_of_service), ("privacy policy", &config.accounts.privacy_policy)];
    let policies = policies.into_iter().filter_map(|(name, url)| Some((name, url.as_ref()?))).collect();
    render(page, &SignUp { page, needs_invite: config.accounts.invite_required, domains, handle_hint, policies })
}

async fn sign_up(visit: &Visit<'_>) -> Result<Response> {
    match create(visit).await {
        Ok(signed_in) => sign_in::finish(visit, Evidence::Password(&signed_in)).await,
        Err(problem) => show(visit, Some(problem)),
    }
}

/// Each field is checked by itself first, so that an error can stand beside it.
async fn create(visit: &Visit<'_>) -> Result<SignedIn, Problem> {
    let app = visit.app;
    let form = &visit.form;
    let handle = typed_handle(app, form.get("handle"), form.get("domain")).at("handle")?;
    let email = &email::parse(form.get("email")).at("email")?;
    password::check_new(app.accounts.config, form.get("password")).at("password")?;
    let invite_code = Some(form.get("invite"));
    let new = NewAccount { handle, email, password: form.get("password"), invite_code, recovery_key: None, did: None };
    visit.call.meter.charge_address(Bucket::SignUp).await?;
    let created = signup::create(app.identities, new, Requester::Owner).await;
    let email_taken = created.is_err() && account::find(&app.db.conn().await?, email).await?.is_some();
    match created {
        Err(error) if error.kind() == Kind::InvalidRequest && email_taken => {
            Err(Error::invalid("An account here already has this address.")).at("email")
        }
        created => created.at("handle"),
    }
}

/// A name without a dot is completed with `domain`, or else with the server's first.
pub fn typed_handle(app: &App, typed: &str, domain: &str) -> Result<Handle> {
    let name = typed.trim().trim_start_matches('@');
    let domains = &app.config.identity.user_domains;
    let domain =
        domains.iter().find(|known| known.as_str() == domain).or(domains.first()).filter(|_| !name.contains('.'));
    let handle = format!("{name}{}", domain.map_or("", UserDomain::as_str));
    handle.parse().map_err(|_| Error::invalid("A handle has only letters, digits and inner hyphens."))
}

#[derive(Template)]
#[template(path = "reset.html")]
struct Reset<'a> {
    page: &'a Page<'a>,
    sent: bool,
}

fn show_reset(visit: &Visit<'_>, sent: bool, problem: Option<Problem>) -> Result<Response> {
    let page = &visit.page(problem)?;
    render(page, &Reset { page, sent })
}

async fn request_reset(visit: &Visit<'_>) -> Result<Response> {
    let problem =
        mailed_codes::request_reset(visit.app, &visit.call.meter, visit.form.get("email")).await.at("email").err();
    show_reset(visit, problem.is_none(), problem)
}

/// It signs nobody in, so a mailbox alone does not get past a second factor.
async fn reset(visit: &Visit<'_>) -> Result<Response> {
    let code = visit.form.get("code");
    let password = visit.form.get("password");
    match password::reset(visit.app.accounts, &visit.call.meter, code, password).await.at("password") {
        Ok(()) => redirect(&with_notice(&format!("{}{}", paths::SIGN_IN, visit.onward()), Notice::PasswordChanged)),
        Err(problem) => show_reset(visit, true, Some(problem)),
    }
}
