//! A move from another host that is under way: its progress, its last step, and stopping it.

use askama::Template;
use http::{HeaderValue, header};

use super::{AccountHolder, Need, action, view};
use crate::{
    base::{
        error::{Error, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult, Next},
            page::{Page, redirect, render},
            paths::{MOVE, MOVE_PROGRESS as HERE, Section},
            wording,
        },
        xrpc::Endpoint,
    },
    service::moving::{
        Move, Stage, host_name,
        steer::{self, Consent, Progress},
    },
};

const REFRESH_SECONDS: u32 = 3;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(HERE, HERE, Need::SignIn, show),
        action("/account/move/retry", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            steer::retry(owner.visit.app.moves, &own_move(owner).await?).await?;
            Ok(owner.done())
        }),
        action("/account/move/code", HERE, Need::SignIn, request_code),
        action("/account/move/finish", HERE, Need::SignIn, finish),
        action("/account/move/stop", HERE, Need::SignIn, stop),
    ]
}

/// Where the owner of an account that has yet to arrive belongs.
pub(super) async fn detour(owner: &AccountHolder<'_>) -> Result<Option<String>> {
    if owner.account.status.is_active() {
        return Ok(None);
    }
    let found = Move::of(owner.visit.app.db, owner.account.id).await?;
    Ok(found.filter(|found| found.stage != Stage::Done).map(|_| owner.visit.link(HERE)))
}

async fn own_move(owner: &AccountHolder<'_>) -> Result<Move> {
    Move::of(owner.visit.app.db, owner.account.id).await?.ok_or_else(|| Error::invalid("No move is under way."))
}

#[derive(Template)]
#[template(path = "move/progress.html")]
struct ProgressPage<'a> {
    page: &'a Page<'a>,
    of: &'a Move,
    progress: Progress,
    host: &'a str,
    here: &'a str,
    expires: String,
}

async fn show(owner: &AccountHolder<'_>) -> Result<Response> {
    let app = owner.visit.app;
    let Some(of) = &Move::of(app.db, owner.account.id).await? else {
        return redirect(&owner.visit.link(Section::Profile.path()));
    };
    let page = &owner.frame(Section::Profile).page;
    let template = ProgressPage {
        page,
        of,
        progress: Progress::of(app.moves, of, owner.account.id).await?,
        host: host_name(&of.old_host),
        here: host_name(app.config.server.public_url.url()),
        expires: wording::date(of.expires_at),
    };
    let mut response = render(page, &template)?;
    let is_at_work = matches!(of.stage, Stage::Copying | Stage::Checking | Stage::Switching | Stage::Leaving);
    if is_at_work && owner.visit.arrival.interlude.is_none() {
        response.headers_mut().insert(header::REFRESH, HeaderValue::from(REFRESH_SECONDS));
    }
    Ok(response)
}

async fn request_code(owner: &AccountHolder<'_>) -> FormResult {
    let of = own_move(owner).await?;
    owner.visit.call.meter.charge(Bucket::MAIL, &format!("move {}", of.did), 1).await?;
    steer::request_code(owner.visit.app.moves, &of).await?;
    let said = format!("{} is emailing a code to the address that you have there.", host_name(&of.old_host));
    Ok(owner.visit.back().note(said))
}

async fn finish(owner: &AccountHolder<'_>) -> FormResult {
    let of = own_move(owner).await?;
    let consent = Consent {
        code: owner.field("code"),
        keep_other_keys: !owner.field("keep-keys").is_empty(),
        blobs_waived: owner.field("leave-behind").parse().unwrap_or(0),
    };
    let finishing = steer::finish(owner.visit.app.moves, &of, &owner.account, consent);
    owner.visit.call.meter.try_password(of.did.as_str(), finishing).await.at("")?;
    Ok(owner.done())
}

async fn stop(owner: &AccountHolder<'_>) -> FormResult {
    let of = own_move(owner).await?;
    steer::stop(owner.visit.app.moves, &of).await?;
    let host = host_name(&of.old_host);
    Ok(Next::to(MOVE)
        .say(format!("The move is stopped. Your account stays at {host}, and the copy here is being erased.")))
}
