//! The ways in for someone who has no password: a new account, or a reset.

use askama::Template;
use url::Url;

use super::{
    Visit, get, handles,
    next::{Blame, FormResult, Problem},
    page::{Page, render},
    paths::{self, SIGN_UP},
    post, sign_in, wording,
};
use crate::{
    base::{
        config::{Config, identity::UserDomain},
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{http::Response, xrpc::Endpoint},
    service::{
        bot_check::{self, Challenge},
        mailed_codes,
        oauth::browser::Evidence,
        signup::{self, NewAccount, Verification},
    },
    store::account::{
        self, Requester,
        admission::{self, mode},
        email,
        password::{self, SignedIn},
    },
};

const RESET: &str = "/account/reset";
const FINISH_RESET: &str = "/account/reset/finish";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        get(SIGN_UP, async |visit: &Visit<'_>| show(visit)),
        post(SIGN_UP, SIGN_UP, Bucket::AccountLogin, async |visit: &Visit<'_>| {
            sign_in::finish(visit, Evidence::Password(&create(visit).await?)).await
        }),
        get(RESET, async |visit: &Visit<'_>| show_reset(visit, false)),
        post(RESET, RESET, Bucket::AccountLogin, request_reset),
        get(FINISH_RESET, async |visit: &Visit<'_>| show_reset(visit, true)),
        post(FINISH_RESET, FINISH_RESET, Bucket::AccountLogin, reset),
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

fn show(visit: &Visit<'_>) -> Result<Response> {
    let page = &visit.page().checking(bot_check::challenge(visit.app.accounts));
    let needs_invite = mode::known(visit.app.accounts).asks_for_invites;
    let config = visit.app.config;
    if !page.sign_up_open {
        return Err(Kind::Forbidden.because("This server does not take new sign-ups."));
    }
    let domains: Vec<_> = config.identity.user_domains.iter().map(UserDomain::as_str).collect();
    let rule = handles::rule();
    let handle_hint = &match domains[..] {
        [domain] => format!("Your public name: {rule}. With “alice” you will be @alice{domain}."),
        _ => format!("Your public name: {rule}. You can change it later."),
    };
    let policies = policies(config);
    render(page, &SignUp { page, needs_invite, domains, handle_hint, policies })
}

/// What a new account accepts, by name.
pub fn policies(config: &Config) -> Vec<(&str, &Url)> {
    let policies =
        [("terms of service", &config.accounts.terms_of_service), ("privacy policy", &config.accounts.privacy_policy)];
    policies.into_iter().filter_map(|(name, url)| Some((name, url.as_ref()?))).collect()
}

/// Each field is checked by itself first, so that an error can stand beside it.
async fn create(visit: &Visit<'_>) -> Result<SignedIn, Problem> {
    let app = visit.app;
    let form = &visit.form;
    let handle = handles::typed(app.config, form.get("handle"), form.get("domain")).at("handle")?;
    let email = &email::parse(form.get("email")).at("email")?;
    admission::check_email(app.config, &app.db.conn().await?, email).await.at("email")?;
    password::check_new(app.accounts.config, form.get("password")).at("password")?;
    let invite_code = Some(form.get("invite"));
    let new = NewAccount {
        handle: handle.clone(),
        email,
        password: form.get("password"),
        invite_code,
        verification: Verification::Code(Some(form.get("verification"))),
        recovery_key: None,
        did: None,
        network: Some(visit.call.meter.network()),
    };
    visit.call.meter.charge_address(Bucket::SignUp).await?;
    let created = signup::create(app.identities, new, Requester::Owner).await;
    let email_taken = created.is_err() && account::find(&app.db.conn().await?, email).await?.is_some();
    match created {
        Err(error) if error.kind() == Kind::InvalidRequest && email_taken => {
            Err(Error::invalid("An account here already has this address.")).at("email")
        }
        Err(error) if error.kind() == Kind::NotAdmitted => Err(error.into()),
        created => created.map_err(|error| handles::explain(error, &handle, None)).at("handle"),
    }
}

#[derive(Template)]
#[template(path = "reset.html")]
struct Reset<'a> {
    page: &'a Page<'a>,
    has_code: bool,
}

fn show_reset(visit: &Visit<'_>, has_code: bool) -> Result<Response> {
    let page = &visit.page();
    render(page, &Reset { page, has_code })
}

/// What the mail server says cannot be told here, as that would show whether the address has an account.
async fn request_reset(visit: &Visit<'_>) -> FormResult {
    let email = visit.form.get("email");
    mailed_codes::request_reset(visit.app, &visit.call.meter, email).await.at("email")?;
    let said = format!("If an account here has the address {email}, we will email it a code. Use the newest.");
    Ok(visit.go(FINISH_RESET).carry("email", email).note(said))
}

/// It signs nobody in, so a mailbox alone does not get past a second factor.
async fn reset(visit: &Visit<'_>) -> FormResult {
    let [code, password] = ["code", "password"].map(|name| visit.form.get(name));
    password::reset(visit.app.accounts, &visit.call.meter, code, password, visit.app_passwords())
        .await
        .at("password")?;
    Ok(visit
        .go(paths::SIGN_IN)
        .carry("username", visit.form.get("email"))
        .say(wording::password_changed(visit.app_passwords())))
}
