//! The handle and the email address.

use askama::Template;

use super::{AccountHolder, FormResult, Frame, Need, Then, action};
use crate::{
    base::{error::Result, ratelimit::Bucket},
    serve::{
        http::Response,
        web::{
            page::{Blame, Notice, Page, render},
            paths::Section,
            sign_up::typed_handle,
        },
        xrpc::Endpoint,
    },
    service::identity::publish,
    store::account::{Requester, code::Purpose, email},
};

const HERE: Section = Section::Profile;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        action("/account/handle", HERE, Need::RecentSignIn, change_handle),
        action("/account/email", HERE, Need::RecentSignIn, change_email),
        action("/account/email/code", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            owner.send_code(Purpose::UpdateEmail, HERE, "email").await
        }),
        action("/account/email/confirm", HERE, Need::SignIn, confirm_email),
        action("/account/email/confirm/code", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            owner.send_code(Purpose::ConfirmEmail, HERE, "confirm").await
        }),
    ]
}

#[derive(Template)]
#[template(path = "account/profile.html")]
struct ProfilePage<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
}

pub(super) fn show(frame: &Frame<'_>) -> Result<Response> {
    render(&frame.page, &ProfilePage { frame, page: &frame.page })
}

async fn change_handle(owner: &AccountHolder<'_>) -> FormResult {
    let visit = owner.visit;
    let account = &owner.account;
    let handle = typed_handle(visit.app, owner.field("handle"), "").at("handle")?;
    visit.call.meter.charge(Bucket::HANDLE_CHANGE, account.did.as_str(), 1).await?;
    publish::update_handle(visit.app.identities, account, &handle, Requester::Owner).await.at("handle")?;
    Ok(Then::Say(Notice::HandleChanged))
}

async fn change_email(owner: &AccountHolder<'_>) -> FormResult {
    let app = owner.visit.app;
    let meter = &owner.visit.call.meter;
    email::update(app.accounts, meter, &owner.account, owner.field("email"), Some(owner.field("code")))
        .await
        .at("email")?;
    let lost_codes = owner.account.emailed_codes && email::parse(owner.field("email"))? != owner.account.email;
    Ok(Then::Say(if lost_codes { Notice::EmailedCodesOff } else { Notice::EmailChanged }))
}

async fn confirm_email(owner: &AccountHolder<'_>) -> FormResult {
    let app = owner.visit.app;
    let meter = &owner.visit.call.meter;
    email::confirm(app.accounts, meter, &owner.account, &owner.account.email, owner.field("code")).await.at("code")?;
    Ok(Then::Say(Notice::EmailConfirmed))
}
