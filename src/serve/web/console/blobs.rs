//! One blob across the host, and those that are blocked.

use askama::Template;
use codec::Cid;

use super::{BLOBS, Frame, PAGE_SIZE, Staffer, access::parse, action, view};
use crate::{
    base::error::{Error, Result},
    recovery::backup::purge_blob,
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult},
            page::{Page, render},
            paths::with,
            wording,
        },
        xrpc::Endpoint,
    },
    store::{
        account::staff::Power,
        blob::block::{self, Blocked, Owner},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(BLOBS, Power::Look, show),
        action("/admin/blobs/block", BLOBS, Power::Block, async |staffer: &Staffer<'_>| {
            let cid = parse(staffer.asked("cid"))?;
            block::block(staffer.app.db, &cid, staffer.optional("note"), &staffer.actor).await.at("note")?;
            staffer.done("Nobody can fetch, cite or upload this blob now.")
        }),
        action("/admin/blobs/unblock", BLOBS, Power::Block, async |staffer: &Staffer<'_>| {
            block::unblock(staffer.app.db, &parse(staffer.asked("cid"))?, &staffer.actor).await?;
            staffer.done("The block is lifted.")
        }),
        action("/admin/blobs/purge", BLOBS, Power::Manage, purge),
    ]
}

#[derive(Template)]
#[template(path = "console/blobs.html")]
struct Blobs<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    /// The one that was looked up. The list is shown only without it.
    cid: Option<Cid>,
    block: Option<Blocked>,
    owners: Vec<Owner>,
    list: Vec<Blocked>,
    more: Option<String>,
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let mut frame = staffer.frame(BLOBS);
    let cid: Option<Cid> = frame.forgive(staffer.given("cid").map(parse).transpose())?.flatten();
    let (conn, after, size) = (staffer.conn().await?, staffer.asked("cursor"), PAGE_SIZE as u32);
    let (block, owners, list) = match &cid {
        Some(cid) => (block::find(&conn, cid).await?, block::owners(&conn, cid, after, size).await?, Vec::new()),
        None => (None, Vec::new(), block::list(&conn, after, size).await?),
    };
    let last = owners.get(PAGE_SIZE - 1).map(|owner| &owner.did).or(list.get(PAGE_SIZE - 1).map(|it| &it.cid));
    let more = last.map(|last| with(&staffer.keeping(BLOBS, &["cid"]), "cursor", last));
    render(&frame.page, &Blobs { frame: &frame, page: &frame.page, cid, block, owners, list, more })
}

async fn purge(staffer: &Staffer<'_>) -> FormResult {
    let purged = purge_blob(staffer.app, parse(staffer.asked("cid"))?, &staffer.actor).await?;
    if !purged.problems.is_empty() {
        let problems = purged.problems.join(" ");
        return Err(Error::invalid(format!(
            "It is blocked, but not gone everywhere. {problems} Mend that, and purge it again."
        ))
        .into());
    }
    staffer.done("The blob is blocked, and its bytes are gone.")
}
