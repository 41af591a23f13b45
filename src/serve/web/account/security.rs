//! The password and second factors.

use askama::Template;
use data_encoding::BASE64;
use qrcode::{QrCode, render::svg};

use super::{AccountHolder, FormResult, Frame, Need, Then, action};
use crate::{
    base::error::{Error, Result},
    serve::{
        http::Response,
        web::{
            page::{Blame, Notice, Page, Problem, render},
            paths::Section,
            sign_in::check_password,
            wording,
        },
        xrpc::Endpoint,
    },
    service::mailed_codes,
    store::account::{
        factors::{
            Factors,
            passkey::{self, Ceremony, Passkey},
            recovery,
            totp::{self, Enrolment},
        },
        password,
    },
};

const HERE: Section = Section::Security;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        action("/account/password", HERE, Need::RecentSignIn, change_password),
        action("/account/totp/begin", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            show_enrolment(owner, &Enrolment::begin(owner.visit.app.accounts, &owner.account)?, None)
        }),
        action("/account/totp/confirm", HERE, Need::RecentSignIn, confirm_totp),
        action("/account/totp/disable", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            saved(owner, totp::disable(owner.visit.app.accounts.db, &owner.account).await?)
        }),
        action("/account/passkeys/add", HERE, Need::RecentSignIn, add_passkey),
        action("/account/passkeys/remove", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            saved(owner, passkey::remove(owner.visit.app.accounts.db, &owner.account, owner.field("item")).await?)
        }),
        action("/account/emailed-codes", HERE, Need::RecentSignIn, set_emailed_codes),
        action("/account/recovery-codes", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            saved(owner, recovery::renew(owner.visit.app.accounts.db, &owner.account).await?)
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
    new_passkey: Option<Ceremony>,
}

pub(super) async fn show(owner: &AccountHolder<'_>, frame: &Frame<'_>) -> Result<Response> {
    let app = owner.visit.app;
    let account = &owner.account;
    let new_passkey = passkey::begin_adding(app.accounts, account).await?;
    let conn = app.db.conn().await?;
    let factors = Factors::of(&conn, account.id).await?;
    let passkeys = passkey::list(&conn, account.id).await?;
    render(&frame.page, &Security { frame, page: &frame.page, factors, passkeys, new_passkey })
}

async fn change_password(owner: &AccountHolder<'_>) -> FormResult {
    check_password(owner.visit, owner.account.did.as_str(), owner.field("current")).await.at("current")?;
    password::set(owner.visit.app.accounts, &owner.account, owner.session_id, owner.field("password"))
        .await
        .at("password")?;
    Ok(Then::Leave(Notice::PasswordChanged))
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

fn show_enrolment(owner: &AccountHolder<'_>, enrolment: &Enrolment, problem: Option<Problem>) -> FormResult {
    let image =
        QrCode::new(&enrolment.url).map_err(|error| Error::internal(error.to_string()))?.render::<svg::Color>().build();
    let frame = &owner.frame(HERE, problem)?;
    let template = Totp { frame, page: &frame.page, enrolment, qr_code: BASE64.encode(image.as_bytes()) };
    Ok(Then::Show(render(&frame.page, &template)?))
}

async fn confirm_totp(owner: &AccountHolder<'_>) -> FormResult {
    let app = owner.visit.app;
    let account = &owner.account;
    let enrolment = Enrolment::resume(app.accounts, account, owner.field("enrolment"))?;
    match enrolment.confirm(app.accounts, account, owner.field("code")).await.at("code") {
        Ok(codes) => saved(owner, codes),
        Err(problem) => show_enrolment(owner, &enrolment, Some(problem)),
    }
}

async fn add_passkey(owner: &AccountHolder<'_>) -> FormResult {
    let [name, state, answer] = ["name", "ceremony", "credential"].map(|name| owner.field(name));
    saved(owner, passkey::add(owner.visit.app.accounts, &owner.account, owner.session_id, name, state, answer).await?)
}

async fn set_emailed_codes(owner: &AccountHolder<'_>) -> FormResult {
    mailed_codes::set_emailed_codes(owner.visit.app, &owner.account, owner.field("item") == "on").await?;
    Ok(Then::Say(Notice::FactorsChanged))
}

fn saved(owner: &AccountHolder<'_>, recovery_codes: Vec<String>) -> FormResult {
    if recovery_codes.is_empty() {
        return Ok(Then::Say(Notice::FactorsChanged));
    }
    let advice = "If you lose your phone or passkey, each of these lets you sign in once. Keep them somewhere safe: \
        they will not be shown again.";
    owner.reveal(HERE, "Save your recovery codes", advice, recovery_codes)
}
