//! The quotas and budgets that single accounts, networks and apps have of their own.

use askama::Template;

use super::{Frame, LIMITS, PAGE_SIZE, Staffer, action, view};
use crate::{
    base::error::Result,
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult},
            page::{Page, render},
            wording,
        },
        xrpc::Endpoint,
    },
    service::limits::{self, Limit, Subject},
    store::account::{staff::Power, view::by_dids},
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(LIMITS, Power::Look, show),
        action("/admin/limits/set", LIMITS, Power::Manage, set),
        action("/admin/limits/clear", LIMITS, Power::Manage, clear),
    ]
}

#[derive(Template)]
#[template(path = "console/limits.html")]
struct Limits<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    /// Each limit's name, and the same without its prefix.
    names: Vec<(String, String)>,
    holders: Vec<Holder>,
    cursor: Option<String>,
}

struct Holder {
    subject: String,
    /// If it is an account.
    handle: Option<String>,
    sizes: Vec<String>,
}

pub fn size(name: &str, size: u64) -> String {
    if name.ends_with("_BYTES") { wording::bytes(size) } else { wording::count(size.cast_signed()) }
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let (frame, conn) = (&staffer.frame(LIMITS), staffer.conn().await?);
    let all = limits::list(&conn).await?.into_iter();
    let shown = Vec::from_iter(all.filter(|(subject, _)| subject.as_str() > staffer.asked("cursor")).take(PAGE_SIZE));
    let accounts = by_dids(&conn, &Vec::from_iter(shown.iter().map(|(subject, _)| subject.as_str()))).await?;
    let holders = Vec::from_iter(shown.into_iter().map(|(subject, sizes)| Holder {
        handle: accounts.iter().find(|account| account.did == subject).map(|account| account.handle.clone()),
        sizes: sizes.iter().map(|(name, value)| format!("{name} = {}", size(name, *value))).collect(),
        subject,
    }));
    let names = Limit::all().filter(|limit| limit.can_be_own()).map(Limit::name);
    let names = names.map(|name| (name.clone(), name.trim_start_matches("ATOLL_").to_owned())).collect();
    let cursor = holders.get(PAGE_SIZE - 1).map(|last| last.subject.clone());
    render(&frame.page, &Limits { frame, page: &frame.page, names, holders, cursor })
}

async fn set(staffer: &Staffer<'_>) -> FormResult {
    let subject = Subject::find(&staffer.conn().await?, staffer.field("subject")).await.at("subject")?;
    let limit = Limit::parse(staffer.field("name"))?;
    let value = limit.size(staffer.field("value")).at("value")?;
    limits::set(staffer.app.db, &subject, &[(limit, Some(value))], &staffer.actor).await?;
    let name = limit.name();
    staffer.done(format!("{name} is now {} for {}.", size(&name, value), staffer.field("subject")))
}

async fn clear(staffer: &Staffer<'_>) -> FormResult {
    let subject = Subject::find(&staffer.conn().await?, staffer.field("item")).await?;
    limits::clear(staffer.app.db, &subject, &[], &staffer.actor).await?;
    staffer.done("The server's settings apply to it again.")
}
