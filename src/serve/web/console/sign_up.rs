//! Who may open an account.

use std::time::Duration;

use askama::Template;

use super::{Frame, PAGE_SIZE, SIGN_UP, Staffer, action, view};
use crate::{
    base::{
        config::Setting,
        error::{Error, Result},
    },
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
        admission::{
            block::{self, Block, Kind, Target},
            mode::{self, Mode},
        },
        staff::Power,
    },
};

const MODES: [(&str, &str); 5] = [
    ("open", "Anyone"),
    ("invite", "Anyone with an invite"),
    ("migration", "Only accounts that move in with an invite"),
    ("closed", "Nobody"),
    ("settings", "As the server's settings say"),
];

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(SIGN_UP, Power::Look, show),
        action("/admin/signup/mode", SIGN_UP, Power::Manage, set_mode),
        action("/admin/signup/block", SIGN_UP, Power::Block, add),
        action("/admin/signup/unblock", SIGN_UP, Power::Block, remove),
    ]
}

#[derive(Template)]
#[template(path = "console/sign_up.html")]
struct SignUp<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    modes: &'a [(&'a str, &'a str)],
    chosen: &'a str,
    admitted: &'a str,
    blocks: Vec<Block>,
    /// Where the next page starts.
    cursor: Option<usize>,
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let (frame, conn) = (&staffer.frame(SIGN_UP), staffer.conn().await?);
    let policy = mode::read(staffer.app.accounts, &conn).await?;
    let all = block::list(&conn).await?;
    let start: usize = staffer.asked("cursor").parse().unwrap_or(0);
    let template = SignUp {
        frame,
        page: &frame.page,
        modes: &MODES,
        chosen: if policy.from_settings { "settings" } else { policy.mode.as_str() },
        admitted: MODES.iter().find(|(name, _)| *name == policy.mode.as_str()).map_or("", |(_, words)| words),
        cursor: Some(start.saturating_add(PAGE_SIZE)).filter(|next| *next < all.len()),
        blocks: all.into_iter().skip(start).take(PAGE_SIZE).collect(),
    };
    render(&frame.page, &template)
}

async fn set_mode(staffer: &Staffer<'_>) -> FormResult {
    let mode = Some(staffer.field("mode")).filter(|mode| *mode != "settings").map(Mode::parse).transpose();
    let mode = mode.map_err(|problem| Error::invalid(format!("The mode {problem}")))?;
    mode::set(staffer.app.accounts, mode, &staffer.actor).await?;
    staffer.done("The sign-up mode is saved.")
}

fn target(kind: &str, value: &str) -> Result<Target> {
    Target::parse(Kind::parse(kind).map_err(|problem| Error::invalid(format!("The kind {problem}")))?, value)
}

async fn add(staffer: &Staffer<'_>) -> FormResult {
    let target = target(staffer.field("kind"), staffer.field("value")).at("value")?;
    let hours = staffer.optional("hours").map(|_| staffer.parse::<u16>("hours")).transpose()?;
    let lasts = hours.map(|hours| Duration::from_hours(hours.into()));
    block::add(staffer.app.db, &target, staffer.optional("note"), lasts, &staffer.actor).await.at("note")?;
    staffer.done(format!("{} is blocked. Accounts that exist are not touched.", target.value()))
}

async fn remove(staffer: &Staffer<'_>) -> FormResult {
    let (kind, value) = staffer.field("item").split_once(' ').unwrap_or_default();
    block::remove(staffer.app.db, &target(kind, value)?, &staffer.actor).await?;
    staffer.done(format!("{value} is no longer blocked."))
}
