//! Finding accounts, and acting on many at once.

use askama::Template;
use jiff::Timestamp;

use super::{ACCOUNT, ACCOUNTS, Frame, PAGE_SIZE, Staffer, access::parse, action, view};
use crate::{
    base::{
        error::{Error, Result},
        ratelimit::parse_network,
    },
    serve::{
        http::Response,
        web::{
            next::{FormResult, Next},
            page::{Page, redirect, render},
            paths::with,
            wording::{self, amount},
        },
        xrpc::Endpoint,
    },
    service::moderation::{
        bulk::{self, Action, BulkTakedown, Plan, Selection, Skipped},
        search::{self, Filter, Found, Sort, parse_time},
    },
    store::account::{Status, staff::Power},
};

/// The parameters of a search. All but the first are folded away until they are used.
const FILTERS: [&str; 9] = ["q", "status", "after", "before", "domain", "invite", "network", "bulk", "sort"];
const UNDOABLE_SHOWN: u32 = 5;
const EXAMPLES_SHOWN: usize = 3;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(ACCOUNTS, Power::Look, show),
        action("/admin/accounts/takedown", ACCOUNTS, Power::TakeDown, async |staffer: &Staffer<'_>| {
            act(staffer, Action::Takedown { reference: staffer.optional("reference").map(str::to_owned) }).await
        }),
        action("/admin/accounts/restore", ACCOUNTS, Power::TakeDown, async |staffer: &Staffer<'_>| {
            act(staffer, Action::Restore).await
        }),
        action("/admin/accounts/delete", ACCOUNTS, Power::Manage, async |staffer: &Staffer<'_>| {
            act(staffer, Action::Delete).await
        }),
    ]
}

fn filter(staffer: &Staffer<'_>) -> Result<Filter> {
    let given = |name| staffer.given(name);
    let (email, handle) = match given("q") {
        Some(text) if text.trim_start_matches('@').contains('@') => (Some(text), None),
        text => (None, text),
    };
    let status =
        given("status").map(|word| Status::from_word(word).ok_or_else(|| Error::invalid("There is no such status.")));
    Ok(Filter {
        status: status.transpose()?,
        created_after: given("after").map(parse_time).transpose()?,
        created_before: given("before").map(parse_time).transpose()?,
        handle: handle.map(str::to_owned),
        email: email.map(str::to_owned),
        email_domain: given("domain").map(str::to_owned),
        invite: given("invite").map(str::to_owned),
        network: given("network").map(parse_network).transpose()?,
        bulk: given("bulk").map(parse).transpose()?,
    })
}

#[derive(Template)]
#[template(path = "console/accounts.html")]
struct Accounts<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    is_filtered: bool,
    /// `None` if the search is at fault.
    found: Option<Vec<Found>>,
    /// The search, as the query of an address.
    query: String,
    more: Option<String>,
    undoable: Vec<BulkTakedown>,
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    if staffer.asked("q").starts_with("did:") {
        return redirect(&with(ACCOUNT, "did", staffer.asked("q")));
    }
    let sort = Sort::from_word(staffer.asked("sort")).unwrap_or(Sort::Newest);
    let cursor = staffer.given("cursor");
    let search =
        async { search::page(staffer.app.db, &filter(staffer)?, sort, cursor, PAGE_SIZE as u32, &staffer.actor).await };
    let mut frame = staffer.frame(ACCOUNTS);
    let (found, cursor) = frame.forgive(search.await)?.map(|page| (page.accounts, page.cursor)).unzip();
    let accounts = Accounts {
        frame: &frame,
        page: &frame.page,
        is_filtered: FILTERS[1..8].iter().any(|name| staffer.given(name).is_some()) || sort != Sort::Newest,
        found,
        query: staffer.keeping("", &FILTERS),
        more: cursor.flatten().map(|cursor| with(&staffer.keeping(ACCOUNTS, &FILTERS), "cursor", &cursor)),
        undoable: bulk::takedowns(&staffer.conn().await?, UNDOABLE_SHOWN, &staffer.actor).await?,
    };
    render(&frame.page, &accounts)
}

/// The form comes back once for each confirmation, and carries how many it has had.
async fn act(staffer: &Staffer<'_>, action: Action) -> FormResult {
    // Whoever signs up after the question was asked is not part of the answer.
    let asked_at = staffer.optional("asked-at").map_or(Ok(Timestamp::now()), parse_time)?;
    let selection = if staffer.field("item") == "all" {
        let filter = filter(staffer)?;
        let created_before = Some(filter.created_before.map_or(asked_at, |time| time.min(asked_at)));
        Selection::Matching(Filter { created_before, ..filter })
    } else {
        let ticked = Vec::from_iter(staffer.visit.form.all("ticked").map(str::to_owned));
        if ticked.is_empty() {
            return Err(Error::invalid("Tick some accounts, or choose every account that matches.").into());
        }
        Selection::Named(ticked)
    };
    let (verb, past) = match action {
        Action::Takedown { .. } => ("Take down", "Took down"),
        Action::Restore => ("Restore", "Restored"),
        Action::Delete => ("Delete", "Deleted"),
    };
    let plan = bulk::plan(staffer.app.db, action, &selection, &staffer.actor).await?;
    if plan.accounts.is_empty() {
        return Ok(staffer.visit.back().note(format!("Nothing would change.{}", skipped(&plan.skipped))));
    }
    let (question, confirmed) = match staffer.field("confirmed") {
        "" => (question(verb, &plan), "once"),
        "once" if plan.everyone => (format!("This is everyone on the server. {verb} all of them?"), "twice"),
        confirmed => {
            let done = plan.run(staffer.app, confirmed == "twice", &staffer.actor, |_| {}).await?;
            let list =
                if staffer.given("bulk").is_some() { ACCOUNTS.into() } else { staffer.keeping(ACCOUNTS, &FILTERS) };
            let said = format!("{past} {}.{}", amount(done.changed as i64, "account"), skipped(&done.skipped));
            return Ok(Next::to(list).say(said));
        }
    };
    let mut next = staffer.visit.arrival.clone();
    next.carried.retain(|(name, _)| ["item", "ticked", "reference"].contains(&name.as_str()));
    let next = next.carry("asked-at", &asked_at.to_string()).carry("confirmed", confirmed);
    Ok(next.carry("question", &question).carry("label", verb).asking(staffer.visit.call))
}

fn question(verb: &str, plan: &Plan) -> String {
    let examples =
        Vec::from_iter(plan.accounts.iter().take(EXAMPLES_SHOWN).map(|target| format!("@{}", target.handle)));
    format!(
        "{verb} {} ({}{})?{}{}",
        amount(plan.accounts.len() as i64, "account"),
        examples.join(", "),
        if plan.accounts.len() > EXAMPLES_SHOWN { ", …" } else { "" },
        if matches!(plan.action, Action::Delete) { " This cannot be undone." } else { "" },
        skipped(&plan.skipped),
    )
}

fn skipped(skipped: &Skipped) -> String {
    let kinds =
        [(skipped.staff.len(), "staff"), (skipped.unchanged, "needing no change"), (skipped.unknown.len(), "gone")];
    let found = kinds.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("{count} {why}"));
    let found = Vec::from_iter(found);
    if found.is_empty() { String::new() } else { format!(" Left alone: {}.", found.join(", ")) }
}
