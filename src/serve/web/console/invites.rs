//! Making, listing and disabling invite codes.

use askama::Template;

use super::{Frame, INVITES, PAGE_SIZE, Staffer, action, view};
use crate::{
    base::error::{Error, Result},
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult},
            page::{Page, render},
            wording,
        },
        xrpc::Endpoint,
    },
    store::account::{
        Account,
        invite::{self, Sort, USES_MAX},
        staff::Power,
    },
};

/// As many as someone can copy from a page.
const COUNT_MAX: u32 = 200;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(INVITES, Power::Look, show),
        action("/admin/invites/create", INVITES, Power::Invite, create),
        action("/admin/invites/disable", INVITES, Power::Block, async |staffer: &Staffer<'_>| {
            match invite::disable(staffer.app.db, &[staffer.field("item")], &[], &staffer.actor).await? {
                0 => Ok(staffer.visit.back().note("That code was not in use.")),
                _ => staffer.done("The code is disabled."),
            }
        }),
    ]
}

#[derive(Template)]
#[template(path = "console/invites.html")]
struct Invites<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    list: invite::Page,
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let frame = &staffer.frame(INVITES);
    let list = invite::page(&staffer.conn().await?, Sort::Recent, staffer.given("cursor"), PAGE_SIZE as i64).await?;
    render(&frame.page, &Invites { frame, page: &frame.page, list })
}

async fn create(staffer: &Staffer<'_>) -> FormResult {
    let number = |name, max| {
        let number = staffer.field(name).parse().ok().filter(|number| (1..=max).contains(number));
        number.ok_or_else(|| Error::invalid(format!("Enter a number from 1 to {max}."))).at(name)
    };
    make(staffer, None, number("count", COUNT_MAX)?, number("uses", USES_MAX)?).await
}

pub async fn make(staffer: &Staffer<'_>, owner: Option<&Account>, count: u32, uses: u32) -> FormResult {
    let owner = owner.map(|account| account.did.clone());
    let issued = invite::create(staffer.app.accounts, owner.as_slice(), count, uses, &staffer.actor).await?;
    let advice = format!("Each admits {}.", wording::amount(uses.into(), "account"));
    Ok(staffer.visit.back().reveal("New invites", &advice, issued.into_iter().flat_map(|it| it.codes).collect()))
}
