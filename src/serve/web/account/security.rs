//! The password and second factors.

use askama::Template;
use data_encoding::BASE64;
use qrcode::{QrCode, render::svg};

use super::{AccountHolder, Frame, Need, action, view};
use crate::{
    base::error::{Error, Result},
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult, Next},
            page::{Page, redirect, render},
            paths::{SIGN_IN, Section},
            sign_in::{check_password, offer},
            wording,
        },
        xrpc::Endpoint,
    },
    service::mailed_codes,
    store::account::{
        factors::{
            Factors,
            passkey::{self, Passkey},
            recovery,
            totp::{self, Enrolment},
        },
        password,
    },
};

const HERE: &str = Section::Security.path();
const TOTP: &str = "/account/totp";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(HERE, HERE, Need::RecentSignIn, show),
        action("/account/password", HERE, Need::RecentSignIn, change_password),
        action("/account/totp/begin", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            let enrolment = Enrolment::begin(owner.visit.app.accounts, &owner.account)?;
            Ok(owner.visit.go(TOTP).carry("enrolment", &enrolment.sealed))
        }),
        view(TOTP, HERE, Need::SignIn, show_enrolment),
        action("/account/totp/confirm", TOTP, Need::RecentSignIn, confirm_totp),
        action("/account/totp/disable", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            saved(owner, totp::disable(owner.visit.app.accounts, &owner.account).await?)
        }),
        view("/account/passkeys/options", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            offer(
                &passkey::begin_adding(owner.visit.app.accounts, &owner.account, owner.visit.query.get("name")).await?,
            )
        }),
        action("/account/passkeys/add", HERE, Need::RecentSignIn, add_passkey),
        action("/account/passkeys/remove", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            saved(owner, passkey::remove(owner.visit.app.accounts, &owner.account, owner.field("item")).await?)
        }),
        action("/account/emailed-codes", HERE, Need::RecentSignIn, set_emailed_codes),
        action("/account/recovery-codes", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            saved(owner, recovery::renew(owner.visit.app.accounts, &owner.account).await?)
        }),
    ]
}

#[derive(Template)]
#[template(path = "account/security.html")]
struct Security<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    factors: Factors,
    passkeys: Vec<Passkey>,
    may_add_passkey: bool,
}

async fn show(owner: &AccountHolder<'_>) -> Result<Response> {
    let frame = &owner.frame(Section::Security);
    let app = owner.visit.app;
    let account = &owner.account;
    let conn = app.db.conn().await?;
    let factors = Factors::of(&conn, account.id).await?;
    let passkeys = passkey::list(&conn, account.id).await?;
    let may_add_passkey = passkey::is_available(app.config) && passkeys.len() < passkey::COUNT_MAX;
    render(&frame.page, &Security { frame, page: &frame.page, factors, passkeys, may_add_passkey })
}

async fn change_password(owner: &AccountHolder<'_>) -> FormResult {
    check_password(owner.visit, owner.account.did.as_str(), owner.field("current")).await.at("current")?;
    let apps = owner.visit.app_passwords();
    password::set(owner.visit.app.accounts, &owner.account, owner.session_id, owner.field("password"), apps)
        .await
        .at("password")?;
    Ok(Next::to(SIGN_IN).carry("username", owner.account.handle.as_str()).say(wording::password_changed(apps)))
}

#[derive(Template)]
#[template(path = "account/totp.html")]
struct Totp<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    enrolment: &'a Enrolment,
    /// An SVG image in base64.
    qr_code: String,
}

async fn show_enrolment(owner: &AccountHolder<'_>) -> Result<Response> {
    let app = owner.visit.app;
    let is_on = Factors::of(&app.db.conn().await?, owner.account.id).await?.totp;
    let enrolment = Enrolment::resume(app.accounts, &owner.account, owner.visit.arrival.get("enrolment"));
    let Some(enrolment) = &enrolment.ok().filter(|_| !is_on) else { return redirect(&owner.visit.link(HERE)) };
    let image =
        QrCode::new(&enrolment.url).map_err(|error| Error::internal(error.to_string()))?.render::<svg::Color>().build();
    let frame = &owner.frame(Section::Security);
    render(&frame.page, &Totp { frame, page: &frame.page, enrolment, qr_code: BASE64.encode(image.as_bytes()) })
}

async fn confirm_totp(owner: &AccountHolder<'_>) -> FormResult {
    let app = owner.visit.app;
    let account = &owner.account;
    let Ok(enrolment) = Enrolment::resume(app.accounts, account, owner.field("enrolment")) else {
        return Ok(owner
            .visit
            .go(HERE)
            .note("That took too long, so the authenticator app is not on. Set it up again."));
    };
    saved(owner, enrolment.confirm(app.accounts, account, owner.field("code")).await.at("code")?)
}

async fn add_passkey(owner: &AccountHolder<'_>) -> FormResult {
    let [name, state, answer] = ["name", "ceremony", "credential"].map(|name| owner.field(name));
    passkey::check_name(name).at("name")?;
    saved(owner, passkey::add(owner.visit.app.accounts, &owner.account, owner.session_id, name, state, answer).await?)
}

async fn set_emailed_codes(owner: &AccountHolder<'_>) -> FormResult {
    mailed_codes::set_emailed_codes(owner.visit.app, &owner.account, owner.field("item") == "on").await?;
    saved(owner, Vec::new())
}

fn saved(owner: &AccountHolder<'_>, recovery_codes: Vec<String>) -> FormResult {
    let next = owner.visit.go(HERE);
    if recovery_codes.is_empty() {
        return Ok(next.say("Your sign-in settings are saved."));
    }
    let advice = "If you lose your phone or passkey, each of these lets you sign in once. Keep them somewhere safe: \
        you cannot look them up later.";
    Ok(next.reveal("Save your recovery codes", advice, recovery_codes))
}
