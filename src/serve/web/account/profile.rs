//! The handle and the email address.

use askama::Template;

use super::{AccountHolder, Frame, Need, action, moving, view};
use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::Response,
        web::{
            handles,
            next::{Blame, FormResult},
            page::{Page, redirect, render},
            paths::Section,
        },
        xrpc::Endpoint,
    },
    service::identity::{journal, publish},
    store::account::{Requester, code::Purpose, email, factors::Factors},
};

const HERE: &str = Section::Profile.path();

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(HERE, HERE, Need::SignIn, show),
        action("/account/handle", HERE, Need::RecentSignIn, change_handle),
        action("/account/email", HERE, Need::RecentSignIn, change_email),
        action("/account/email/code", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            owner.send_code(Purpose::UpdateEmail).await
        }),
        action("/account/email/confirm", HERE, Need::SignIn, confirm_email),
        action("/account/email/confirm/code", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            owner.send_code(Purpose::ConfirmEmail).await
        }),
    ]
}

#[derive(Template)]
#[template(path = "account/profile.html")]
struct ProfilePage<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    handle_hint: &'a str,
    /// The handle that the account takes once the directory has it.
    pending_handle: Option<String>,
    codes_paused: bool,
}

async fn show(owner: &AccountHolder<'_>) -> Result<Response> {
    if let Some(location) = moving::detour(owner).await? {
        return redirect(&location);
    }
    let frame = &owner.frame(Section::Profile);
    let conn = owner.visit.app.db.conn().await?;
    let pending_handle = journal::pending_handle(&conn, owner.account.id).await?;
    let codes_paused = Factors::of(&conn, owner.account.id).await?.emailed_codes_paused;
    let handle_hint = &format!("A name of {}, or a domain of your own.", handles::rule());
    render(&frame.page, &ProfilePage { frame, page: &frame.page, handle_hint, pending_handle, codes_paused })
}

async fn change_handle(owner: &AccountHolder<'_>) -> FormResult {
    let visit = owner.visit;
    let account = &owner.account;
    let handle = handles::typed(visit.app.config, owner.field("handle"), "").at("handle")?;
    visit.call.meter.charge(Bucket::HANDLE_CHANGE, account.did.as_str(), 1).await?;
    let updated = publish::update_handle(visit.app.identities, account, &handle, Requester::Owner).await;
    if updated.as_ref().is_err_and(|error| error.kind() == Kind::UpstreamFailure)
        && journal::pending_handle(&visit.app.db.conn().await?, account.id).await?.as_deref() == Some(handle.as_str())
    {
        // The page says so for as long as it is pending.
        return Ok(owner.done());
    }
    updated.map_err(|error| handles::explain(error, &handle, Some(&account.did))).at("handle")?;
    Ok(match handle == account.handle {
        true => owner.done().note("That is your handle already, so nothing has changed."),
        false => owner.done().say(format!("Your handle is changed to @{handle}.")),
    })
}

async fn change_email(owner: &AccountHolder<'_>) -> FormResult {
    let address = &email::parse(owner.field("email")).at("email")?;
    if *address == owner.account.email {
        return Err(Error::invalid("That is your address already.")).at("email");
    }
    let app = owner.visit.app;
    let meter = &owner.visit.call.meter;
    email::update(app.accounts, meter, &owner.account, address, Some(owner.field("code"))).await.at("email")?;
    Ok(owner.done().say("Your email address is changed. Please confirm it."))
}

async fn confirm_email(owner: &AccountHolder<'_>) -> FormResult {
    let app = owner.visit.app;
    let meter = &owner.visit.call.meter;
    email::confirm(app.accounts, meter, &owner.account, &owner.account.email, owner.field("code")).await.at("code")?;
    Ok(owner.done().say("Your email address is confirmed."))
}
