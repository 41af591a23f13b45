//! How the host has been doing, and what needs mending.

use askama::Template;

use super::{
    Frame, OVERVIEW, Staffer,
    chart::{Chart, Series},
    view,
};
use crate::{
    base::error::Result,
    serve::{
        http::Response,
        jobs,
        web::{
            page::{Page, render},
            wording::{self, count},
        },
        xrpc::Endpoint,
    },
    service::{
        diagnosis::Diagnosis,
        overview::{
            backups,
            samples::{self, Span},
        },
    },
    store::account::staff::Power,
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![view(OVERVIEW, Power::Look, show)]
}

#[derive(Template)]
#[template(path = "console/overview.html")]
struct Overview<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    by_day: bool,
    /// When the charts start.
    since: String,
    accounts: Option<String>,
    charts: [Chart; 6],
    checks: [(&'a str, Diagnosis); 5],
    problems: usize,
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let frame = &staffer.frame(OVERVIEW);
    let span = if staffer.asked("span") == "month" { Span::Month } else { Span::Day };
    let conn = staffer.conn().await?;
    let samples = &samples::read(&conn, span).await?;
    let series = Series { samples, span };
    let active = if span == Span::Day { "wrote in the last hour" } else { "wrote in the last day" };
    let charts = [
        series.total("Sign-ups", |sample| sample.sign_ups, count),
        series.level("Active accounts", active, |sample| sample.active, count),
        series.total("Writes", |sample| sample.writes, count),
        series.level("Storage", "in records and blobs", |sample| sample.stored_bytes, |it| wording::bytes(it as u64)),
        Chart { is_trouble: true, ..series.total("Errors", |sample| sample.errors, count) },
        Chart { is_trouble: true, ..series.total("Refusals", |sample| sample.refusals, count) },
    ];
    let [relays, mail, certificates] = match jobs::overview::watch() {
        Some(found) => [found.relays, found.mail, found.certificates],
        None => [(); 3].map(|()| Diagnosis::skipped("It is being checked. Reload in a moment.")),
    };
    let checks = [
        ("Relays", relays),
        ("Workers", jobs::diagnosis()),
        ("Mail", mail),
        ("Certificates", certificates),
        ("Backups", backups::check(&conn).await?),
    ];
    let is_problem = |diagnosis: &Diagnosis| matches!(diagnosis, Diagnosis::Warning { .. } | Diagnosis::Failed { .. });
    let overview = Overview {
        frame,
        page: &frame.page,
        by_day: span == Span::Month,
        since: samples.first().map(|sample| series.time_of(sample)).unwrap_or_default(),
        accounts: samples.iter().rev().find_map(|sample| sample.accounts).map(|it| wording::amount(it, "account")),
        charts,
        problems: checks.iter().filter(|(_, diagnosis)| is_problem(diagnosis)).count(),
        checks,
    };
    render(&frame.page, &overview)
}
