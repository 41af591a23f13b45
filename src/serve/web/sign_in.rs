//! Signing in with a password, a second factor or a passkey, choosing among the accounts, and signing out.

use askama::Template;
use http::StatusCode;

use super::{
    Visit, get, mailed,
    next::{Blame, FormResult, Next, Notice, Refusal},
    page::{Page, keep_private, redirect, render},
    paths::{self, CHOOSE, SIGN_IN, Section, with},
    post, visit,
};
use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::{Response, respond},
        xrpc::Endpoint,
    },
    service::oauth::browser::{self, BrowserSession, Evidence},
    store::account::{
        self, Account,
        code::Purpose,
        factors::{
            self, Factors,
            passkey::{self, Ceremony},
            pending,
        },
        password::{self, SignedIn},
        session,
    },
};

const SECOND_STEP: &str = "/account/login/code";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        get(SIGN_IN, async |visit: &Visit<'_>| show(visit, None).await),
        post(SIGN_IN, SIGN_IN, Bucket::AccountLogin, with_password),
        get(SECOND_STEP, show_second_step),
        post(SECOND_STEP, SECOND_STEP, Bucket::AccountLogin, with_code),
        post("/account/login/code/again", SECOND_STEP, Bucket::AccountBrowser, send_again),
        get("/account/login/passkey/options", async |visit: &Visit<'_>| {
            offer(&passkey::begin_sign_in(visit.app.accounts, &visit.browser.device)?)
        }),
        post("/account/login/passkey", SIGN_IN, Bucket::AccountLogin, with_passkey),
        get(CHOOSE, show_choice),
        post(CHOOSE, CHOOSE, Bucket::AccountBrowser, choose),
        post("/account/logout", CHOOSE, Bucket::AccountBrowser, sign_out),
    ]
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    page: &'a Page<'a>,
    username: &'a str,
    /// The app asked for this account and no other.
    fixed: bool,
    passkeys: bool,
    /// Some account is signed in already.
    may_choose: bool,
}

/// `error` is why another page has sent the visitor here.
pub async fn show(visit: &Visit<'_>, error: Option<Error>) -> Result<Response> {
    let hinted = visit::hinted(visit).await?;
    let sessions = visit::eligible(visit).await?;
    let stale = sessions.iter().map(|session| &session.account).find(|it| it.did.as_str() == visit.query.get("owner"));
    let reason = match (visit.query.get("held"), stale) {
        ("", None) => None,
        ("", Some(_)) => Some("For your safety, please sign in again."),
        _ => Some("Nothing has changed yet. Please sign in again, and then confirm your change."),
    };
    let mut page = visit.page();
    page.notice = page.notice.or(reason.map(|text| Notice { text: text.into(), is_done: false }));
    page.refusal = error.map(|error| Refusal::new(visit.call, error.into())).or(page.refusal);
    let template = SignIn {
        page: &page,
        username: hinted.as_ref().or(stale).map_or("", |account| account.handle.as_str()),
        fixed: hinted.is_some(),
        passkeys: passkey::is_available(visit.app.config),
        may_choose: stale.is_none() && !sessions.is_empty(),
    };
    render(&page, &template)
}

async fn with_password(visit: &Visit<'_>) -> FormResult {
    let username = &full_name(visit, visit.form.get("username")).await?;
    let signed_in = check_password(visit, username, visit.form.get("password")).await.at("password")?;
    signed_in.account.status.refuse_takedown()?;
    require_wanted(visit, &signed_in.account).await?;
    let Some(factors) = factors::due(visit.app.accounts.db, &signed_in).await? else {
        return finish(visit, Evidence::Password(&signed_in)).await;
    };
    let held = pending::hold(visit.app.accounts.vault, &signed_in, &visit.browser.device);
    let next = visit.go(SECOND_STEP).carry("pending", &held);
    if !factors.emailed_codes {
        return Ok(next);
    }
    // Without a new code, one that the owner already holds or another factor may still do.
    let sent = mailed::send_code(visit, &signed_in.account, Purpose::SignIn, next.clone()).await;
    Ok(sent.unwrap_or_else(|problem| next.refuse(visit.call, problem)))
}

/// Completes a bare name, as sign-up does, with the first of the server's domains under which it exists.
async fn full_name(visit: &Visit<'_>, typed: &str) -> Result<String> {
    let name = typed.trim().trim_start_matches('@');
    for domain in visit.app.config.identity.user_domains.iter().filter(|_| !name.contains(['.', '@', ':', '\0'])) {
        let handle = format!("{name}{}", domain.as_str());
        if account::find(&visit.app.db.conn().await?, &handle).await?.is_some() {
            return Ok(handle);
        }
    }
    Ok(name.into())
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
    passkeys: bool,
}

async fn show_second_step(visit: &Visit<'_>) -> Result<Response> {
    let pending = visit.arrival.get("pending");
    if pending.is_empty() {
        return redirect(&visit.link(SIGN_IN));
    }
    let signed_in = match halfway(visit, pending).await {
        Ok(signed_in) => signed_in,
        Err(error) => return show(visit, Some(error)).await,
    };
    let factors = Factors::of(&visit.app.db.conn().await?, signed_in.account.id).await?;
    let passkeys = factors.passkeys && passkey::is_available(visit.app.config);
    let page = &visit.page();
    render(page, &SecondStep { page, factors, pending, passkeys })
}

async fn halfway(visit: &Visit<'_>, pending: &str) -> Result<SignedIn> {
    pending::resume(visit.app.accounts, pending, &visit.browser.device).await
}

async fn with_code(visit: &Visit<'_>) -> FormResult {
    let signed_in = halfway(visit, visit.form.get("pending")).await?;
    let meter = &visit.call.meter;
    // An authenticator's code has a field of its own, for the sake of a keyboard with digits.
    let code = Some(visit.form.get("other-code")).filter(|code| !code.is_empty()).unwrap_or(visit.form.get("code"));
    let by_authenticator = factors::due(visit.app.accounts.db, &signed_in).await?.is_some()
        && factors::verify(visit.app.accounts, meter, &signed_in.account, code).await.at("code")?
            == factors::Source::Authenticator;
    meter.refund_own().await;
    finish(visit, if by_authenticator { Evidence::Authenticator(&signed_in) } else { Evidence::Password(&signed_in) })
        .await
}

async fn send_again(visit: &Visit<'_>) -> FormResult {
    let pending = visit.form.get("pending");
    let account = halfway(visit, pending).await?.account;
    if !account.emailed_codes {
        return Err(Error::invalid("This account does not use emailed codes.").into());
    }
    mailed::send_code(visit, &account, Purpose::SignIn, visit.back().carry("pending", pending)).await
}

/// The script asks for a ceremony when its button is pressed, so that none grows old on an open page.
pub fn offer(ceremony: &Ceremony) -> Result<Response> {
    let json = serde_json::to_vec(ceremony).map_err(Error::internal)?;
    let mut response = respond(StatusCode::OK, "application/json", json);
    keep_private(response.headers_mut());
    Ok(response)
}

async fn with_passkey(visit: &Visit<'_>) -> FormResult {
    let [state, answer] = ["ceremony", "credential"].map(|name| visit.form.get(name));
    let answered = passkey::sign_in(visit.app.accounts, &visit.browser.device, state, answer).await?;
    visit.call.meter.refund_own().await;
    finish(visit, Evidence::Passkey(&answered)).await
}

async fn require_wanted(visit: &Visit<'_>, account: &Account) -> Result<()> {
    match visit::hinted(visit).await?.filter(|hinted| hinted.id != account.id) {
        Some(hinted) => Err(Error::invalid(format!("The app asked for @{}. Sign in as that account.", hinted.handle))),
        None => Ok(()),
    }
}

/// Signs the browser in, and sends it on to what it came for.
pub async fn finish(visit: &Visit<'_>, evidence: Evidence<'_>) -> FormResult {
    require_wanted(visit, evidence.account()).await?;
    visit.browser.sign_in(evidence).await?;
    Ok(proceed(visit, evidence.account()))
}

/// The address at which the page's owner signs in, to come back to `page`.
pub fn detour(visit: &Visit<'_>, page: &str) -> String {
    let location = with(SIGN_IN, "next", page);
    match visit.query.get("owner") {
        "" => location,
        owner => with(&location, "owner", owner),
    }
}

/// Sets a form aside until its owner has signed in. It is then offered again: as a question if it is only a button,
/// and otherwise filled in on its page.
pub fn hold(visit: &Visit<'_>) -> Result<Next> {
    let offer = match visit.form.get("question") {
        "" => visit.arrival.clone().note("Nothing has changed yet. Check the form, and send it again to confirm."),
        _ => visit.arrival.clone().asking(visit.call),
    };
    let held = visit.browser.seal(&offer, visit.query.get("owner"))?;
    Ok(Next::to(with(&detour(visit, visit.home), "held", &held)))
}

fn proceed(visit: &Visit<'_>, account: &Account) -> Next {
    if visit.request.is_some() {
        return visit.go(paths::CONSENT);
    }
    let did = account.did.as_str();
    let next = Next::to(with(visit.next_page().unwrap_or(Section::Profile.path()), "owner", did));
    match visit.query.get("held") {
        "" => next,
        held => visit.browser.open(held, did).unwrap_or_else(|| {
            next.note("The change that you had begun was not made: it was for another account, or too long ago.")
        }),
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
        return redirect(&visit.link(SIGN_IN));
    }
    let page = &visit.page();
    render(page, &Choose { page, sessions })
}

async fn choose(visit: &Visit<'_>) -> FormResult {
    let Some(session) = visit.session_of(visit.form.get("item")).await? else { return Ok(visit.go(SIGN_IN)) };
    browser::choose(visit.app.oauth.db, &session).await?;
    Ok(proceed(visit, &session.account))
}

async fn sign_out(visit: &Visit<'_>) -> FormResult {
    let mut said = "You have signed out.".to_owned();
    if let Some(BrowserSession { id, account, .. }) = visit.session_of(visit.form.get("item")).await? {
        session::end(visit.app.accounts.db, account.id, id).await?;
        said = format!("You have signed out of @{}.", account.handle);
    }
    let page = if visit::eligible(visit).await?.is_empty() { SIGN_IN } else { CHOOSE };
    Ok(if visit.request.is_some() { visit.go(page) } else { Next::to(page) }.say(said))
}
