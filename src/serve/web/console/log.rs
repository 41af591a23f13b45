//! The audit log.

use askama::Template;
use serde_json::Value;

use super::{Frame, LOG, PAGE_SIZE, Staffer, access::parse, view};
use crate::{
    base::error::Result,
    serve::{
        http::Response,
        web::{
            page::{Page, render},
            paths::with,
            wording,
        },
        xrpc::Endpoint,
    },
    service::moderation::{
        history::{self, Entry, Filter, Order},
        search::parse_time,
    },
    store::account::staff::Power,
};

const FILTERS: [&str; 5] = ["by", "action", "account", "since", "until"];
const DETAIL_CHARS: usize = 300;

pub fn endpoints() -> Vec<Endpoint> {
    vec![view(LOG, Power::Look, show)]
}

#[derive(Template)]
#[template(path = "console/log.html")]
struct Log<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    is_filtered: bool,
    entries: Vec<Entry>,
    more: Option<String>,
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let search = async {
        let [by, action, account, since, until] = FILTERS.map(|name| staffer.given(name));
        let [by, action, account] = [by, action, account].map(|text| text.map(str::to_owned));
        let (since, until) = (since.map(parse_time).transpose()?, until.map(parse_time).transpose()?);
        let (filter, after) =
            (Filter { by, action, account, since, until }, staffer.given("cursor").map(parse).transpose()?);
        history::page(staffer.app.db, &filter, Order::NewestFirst, after, PAGE_SIZE as u32, &staffer.actor).await
    };
    let mut frame = staffer.frame(LOG);
    let entries = frame.forgive(search.await)?.unwrap_or_default();
    let here = staffer.keeping(LOG, &FILTERS);
    let more = entries.get(PAGE_SIZE - 1).map(|last| with(&here, "cursor", &last.id.to_string()));
    render(&frame.page, &Log { frame: &frame, page: &frame.page, is_filtered: here != LOG, entries, more })
}

/// An entry's details on one line.
pub fn describe(details: &Value) -> String {
    let field = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{name}: {}", String::from_iter(text.chars().take(DETAIL_CHARS)))
    };
    let fields = details.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    Vec::from_iter(fields.map(field)).join(" · ")
}
