//! Works out what the console's first page shows, so that the page neither counts accounts nor waits for the network.
//! A host without staff has no console, so unless it serves metrics it only records its traffic.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Batch, Worker};
use crate::{
    app::App,
    base::{error::Result, runtime::forever},
    service::{
        diagnosis::{self, Diagnosis, certificates, mail, relays},
        overview::samples::{self, Traffic},
    },
    store::account::staff,
};

const POLL: Duration = Duration::from_secs(10);
const CENSUS_EVERY: Duration = Duration::from_secs(60);
const CHECK_EVERY: Duration = Duration::from_secs(15 * 60);
/// Someone who has mended a problem should soon see it go.
const CHECK_EVERY_WHILE_WATCHED: Duration = Duration::from_secs(30);

static FINDINGS: Mutex<Option<Findings>> = Mutex::new(None);
static CHECK_WANTED: Notify = Notify::const_new();
static SAMPLE_WANTED: Notify = Notify::const_new();

/// The checks that ask other servers.
#[derive(Clone)]
pub struct Findings {
    at: Instant,
    pub relays: Diagnosis,
    pub mail: Diagnosis,
    pub certificates: Diagnosis,
}

/// What this node found last, if anything yet. Asking has the findings and the samples brought up to date.
pub fn watch() -> Option<Findings> {
    let findings = FINDINGS.lock().clone();
    if findings.as_ref().is_none_or(|findings| findings.at.elapsed() > CHECK_EVERY_WHILE_WATCHED) {
        CHECK_WANTED.notify_waiters();
    }
    SAMPLE_WANTED.notify_waiters();
    findings
}

pub fn workers(app: &'static App) -> Vec<Worker> {
    let recorded = forever(Mutex::new(Traffic::default()));
    let samples = Worker::new("overview_samples", true, move || sample(app, recorded));
    let checks = Worker::new("overview_checks", true, move || check(app));
    vec![
        samples.eager().every(POLL).woken_by(&SAMPLE_WANTED),
        checks.eager().every(POLL).deadline(diagnosis::TIMEOUT * 2).woken_by(&CHECK_WANTED),
    ]
}

async fn has_console(app: &App) -> Result<bool> {
    Ok(!staff::list(&app.db.conn().await?).await?.is_empty())
}

async fn sample(app: &App, recorded: &Mutex<Traffic>) -> Result<Batch> {
    let (before, now) = (*recorded.lock(), Traffic::so_far());
    now.record(app.db, before).await?;
    *recorded.lock() = now;
    let operations = &app.config.operations;
    if (operations.metrics_enabled && operations.metrics_database_polling) || has_console(app).await? {
        samples::take_census(app.db, CENSUS_EVERY).await?;
        samples::export_census(app.db).await?;
    }
    Ok(Batch { items: vec![("expired", samples::expire(app.db).await?)], ..Batch::default() })
}

async fn check(app: &App) -> Result<Batch> {
    if !has_console(app).await? {
        return Ok(Batch::default());
    }
    let (relays, mail, certificates) = tokio::join!(
        Diagnosis::in_time(relays::check(app.relaying)),
        Diagnosis::in_time(mail::check(app)),
        Diagnosis::in_time(certificates::check(app.certificates)),
    );
    *FINDINGS.lock() = Some(Findings { at: Instant::now(), relays, mail, certificates });
    Ok(Batch { next_in: Some(CHECK_EVERY), ..Batch::default() })
}
