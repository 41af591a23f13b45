//! Undoing what an abused app or password did: pick a moment, see what would change, and rewind.

use askama::Template;
use codec::Tid;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use super::{AccountHolder, Frame, Need, action, view};
use crate::{
    base::{
        error::{Error, Result},
        ratelimit::Bucket,
    },
    recovery::rewind::{self, Example, Fate, Mode, Rewound},
    serve::{
        http::Response,
        web::{
            next::FormResult,
            page::{Page, render},
            paths::Section,
            wording,
        },
        xrpc::Endpoint,
    },
    store::repo::revision::{self, Revision},
};

const HERE: &str = "/account/undo";
const PAGE_LENGTH: u32 = 30;

pub fn endpoints() -> Vec<Endpoint> {
    vec![view(HERE, HERE, Need::RecentSignIn, show), action("/account/undo/rewind", HERE, Need::RecentSignIn, undo)]
}

#[derive(Template)]
#[template(path = "account/undo.html")]
struct Changes<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    revisions: Vec<Revision>,
    is_newest_page: bool,
    older: Option<Tid>,
    until: &'a str,
}

#[derive(Template)]
#[template(path = "account/undo_preview.html")]
struct Preview<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    rev: Tid,
    groups: Vec<Group<'a>>,
    missing_files: usize,
}

/// The records of one fate.
struct Group<'a> {
    title: &'static str,
    count: u64,
    examples: Vec<&'a Example>,
    unlisted: u64,
}

fn preview(frame: &Frame<'_>, rev: Tid, plan: &Rewound) -> Result<Response> {
    let fates = [
        (Fate::Created, "Comes back", plan.created),
        (Fate::Updated, "Changes back", plan.updated),
        (Fate::Deleted, "Goes", plan.deleted),
    ];
    let groups = fates.into_iter().filter(|(.., count)| *count > 0).map(|(fate, title, count)| {
        let examples: Vec<_> = plan.examples.iter().filter(|example| example.fate == fate).collect();
        Group { title, count, unlisted: count - examples.len() as u64, examples }
    });
    let (groups, missing_files) = (groups.collect(), plan.missing_blobs.len());
    render(&frame.page, &Preview { frame, page: &frame.page, rev, groups, missing_files })
}

async fn show(owner: &AccountHolder<'_>) -> Result<Response> {
    let (mut frame, app, query) = (owner.frame(Section::Data), owner.visit.app, &owner.visit.query);
    let mut refuse = |error: Error| frame.page.refuse(owner.visit, error);
    if !query.get("rev").is_empty() {
        match chosen(owner).await {
            Ok(rev) => {
                let plan = rewind::for_owner(app, &owner.account, owner.session_id, rev, Mode::DryRun).await?;
                return preview(&frame, rev, &plan);
            }
            Err(error) => refuse(error),
        }
    }
    let until = query.get("until");
    let before = match until {
        "" => query.get("before").parse().ok(),
        _ => end_of_minute(until).map_err(refuse).ok(),
    };
    let mut revisions = revision::list(&app.db.conn().await?, owner.account.id, before, PAGE_LENGTH + 1).await?;
    let has_older = revisions.len() > PAGE_LENGTH as usize;
    revisions.truncate(PAGE_LENGTH as usize);
    let older = revisions.last().map(|last| last.rev).filter(|_| has_older);
    let changes =
        Changes { frame: &frame, page: &frame.page, revisions, is_newest_page: before.is_none(), older, until };
    render(&frame.page, &changes)
}

/// A revision is the time at which it was made.
fn end_of_minute(typed: &str) -> Result<Tid> {
    let time = typed.parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    let time = time.map_err(|_| Error::invalid("Enter a date and time, such as 2026-03-01 14:30."))?;
    let micros = time.min(Timestamp::now()).as_microsecond().max(0).unsigned_abs();
    Ok(Tid::new(micros + 60_000_000, 0))
}

async fn chosen(owner: &AccountHolder<'_>) -> Result<Tid> {
    let gone = || Error::invalid("That moment is no longer in your history. Pick a later one.");
    let rev = owner.visit.query.get("rev").parse().map_err(|_| gone())?;
    revision::is_retained(owner.visit.app.db, owner.account.id, rev).await?.then_some(rev).ok_or_else(gone)
}

async fn undo(owner: &AccountHolder<'_>) -> FormResult {
    let (rev, account) = (chosen(owner).await?, &owner.account);
    owner.visit.call.meter.charge(&[Bucket::UndoHourly], account.did.as_str(), 1).await?;
    let Rewound { created, updated, deleted, commits, .. } =
        rewind::for_owner(owner.visit.app, account, owner.session_id, rev, Mode::Write).await?;
    Ok(match commits {
        0 => owner.done().note("Your records are as they were then, so nothing has changed."),
        _ => owner.done().say(format!(
            "Your records are back as they were on {}: {created} brought back, {updated} changed back, {deleted} removed.",
            moment(&rev)
        )),
    })
}

fn moment(rev: &Tid) -> String {
    let time = Timestamp::from_microsecond(rev.unix_micros() as i64).unwrap_or_default();
    format!("{}, {} UTC", wording::date(time), time.strftime("%T"))
}

/// Such as "posts".
fn kind(path: &str) -> &str {
    let collection = path.split('/').next().unwrap_or_default();
    wording::noun(collection).unwrap_or(collection)
}

fn summary(revision: &Revision) -> String {
    let mut kinds: Vec<_> = revision.written.iter().map(|path| kind(path)).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let (kinds, count) = (kinds.join(", "), revision.replaced);
    let records = if count == 1 { "record" } else { "records" };
    match (kinds.is_empty(), count) {
        (true, 0) => "No record was written".into(),
        (true, _) => format!("Deleted or replaced {count} {records}"),
        (false, 0) => format!("Added to {kinds}"),
        (false, _) => format!("Wrote to {kinds}, and changed or deleted {count} {records}"),
    }
}
