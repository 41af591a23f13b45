//! What staff can do to one account.

use super::{ACCOUNTS, Staffer, access::measure, invites, view};
use crate::{
    base::error::{Error, Result},
    serve::{
        http::{Body, Response},
        web::{
            handles,
            next::{Blame, FormResult, Next},
            page::attachment,
        },
        xrpc::Endpoint,
    },
    service::{
        archive,
        identity::publish,
        mailed_codes::{self, Resend},
        moderation::subject::{self, Measure, Standing, Subject},
        status,
    },
    store::account::{self, Account, Requester, email, factors, invite, staff::Power},
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        measure("/admin/account/mail", Power::ResendMail, resend),
        measure("/admin/account/invite", Power::Invite, async |staffer: &Staffer<'_>, account: &Account| {
            invites::make(staffer, Some(account), 1, 1).await
        }),
        measure("/admin/account/invites/disable", Power::Block, disable_codes),
        measure("/admin/account/invites/earning", Power::Block, set_earning),
        measure("/admin/account/takedown", Power::TakeDown, async |staffer: &Staffer<'_>, account: &Account| {
            set_takedown(staffer, account, true).await
        }),
        measure("/admin/account/restore", Power::TakeDown, async |staffer: &Staffer<'_>, account: &Account| {
            set_takedown(staffer, account, false).await
        }),
        measure("/admin/account/email", Power::Manage, set_email),
        measure("/admin/account/handle", Power::Manage, set_handle),
        measure("/admin/account/lock", Power::Manage, lock),
        measure("/admin/account/factors", Power::Manage, reset_factors),
        measure("/admin/account/delete", Power::Manage, delete),
        view("/admin/account/export", Power::Manage, export),
    ]
}

async fn resend(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    let kind = Resend::from_word(staffer.field("item")).ok_or_else(|| Error::invalid("There is no such mail."))?;
    mailed_codes::resend(staffer.app, account, kind, &staffer.actor).await?;
    staffer.done(format!("A new code is on its way to {}.", account.email))
}

async fn disable_codes(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    invite::disable(staffer.app.db, &[], &[account.did.as_str()], &staffer.actor).await?;
    staffer.done("Its invite codes are disabled.")
}

async fn set_earning(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    let earns = staffer.field("item") == "on";
    invite::set_disabled_for(staffer.app.db, account, !earns, None, &staffer.actor).await?;
    staffer.done(if earns { "It earns invites again." } else { "It earns no more invites." })
}

async fn set_takedown(staffer: &Staffer<'_>, account: &Account, applied: bool) -> FormResult {
    let takedown = Some(Measure { applied, reference: staffer.optional("reference").map(str::to_owned) });
    let change = Standing { subject: Subject::Account { did: account.did.clone() }, takedown, deactivated: None };
    subject::update(staffer.app, &change, &staffer.actor).await?;
    staffer.done(format!("@{} is {}.", account.handle, if applied { "taken down" } else { "restored" }))
}

async fn set_email(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    email::set(staffer.app.accounts, account, staffer.field("email"), &staffer.actor).await.at("email")?;
    staffer.done("The address is changed, and is not yet confirmed.")
}

async fn set_handle(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    let handle = handles::typed(staffer.app.config, staffer.field("handle"), "").at("handle")?;
    let by = Requester::Operator(&staffer.actor);
    publish::update_handle(staffer.app.identities, account, &handle, by).await.at("handle")?;
    staffer.done(format!("The handle is changed to @{handle}."))
}

async fn lock(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    account::lock_out(staffer.app.accounts, account, &staffer.actor).await?;
    staffer.done(format!("It is locked. If {} is its owner's, mail a password reset.", account.email))
}

async fn reset_factors(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    factors::reset(staffer.app.accounts, account, &staffer.actor).await?;
    staffer.done("Its second factors are removed.")
}

async fn delete(staffer: &Staffer<'_>, account: &Account) -> FormResult {
    status::delete(staffer.app, account, &staffer.actor).await?;
    Ok(Next::to(ACCOUNTS).say(format!("@{} is deleted.", account.handle)))
}

async fn export(staffer: &Staffer<'_>) -> Result<Response> {
    let account = staffer.find(staffer.asked("did")).await?;
    let file = archive::export(staffer.app, &account, Requester::Operator(&staffer.actor)).await?;
    attachment(&account.handle, "zip", "application/zip", Body::stream(file))
}
