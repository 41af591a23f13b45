//! `GET /metrics`.

use http::{StatusCode, header};

use crate::{
    base::{
        error::{Kind, Result},
        fair::memory,
        metrics,
    },
    serve::{
        http::{NO_STORE, Response, respond},
        xrpc::{Auth, Call, Endpoint, auth::require_admin},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![Endpoint::get("/metrics", Scraper, scrape)]
}

struct Scraper;

impl Auth for Scraper {
    type Caller = ();

    async fn authenticate(&self, call: &Call) -> Result<()> {
        let config = call.app.config;
        if !config.operations.metrics_enabled {
            return Err(Kind::NoSuchPage.because("Metrics are off; see ATOLL_METRICS_ENABLED"));
        }
        let passwords = [&config.keys.metrics_password, &config.keys.admin_password];
        call.meter.try_scraper(async { require_admin(call, &passwords) }).await
    }

    fn describe(&self) -> String {
        "admin, metrics password".into()
    }
}

async fn scrape(call: &Call, (): (), (): ()) -> Result<Response> {
    let gauges = metrics::gauges();
    gauges.spool_used_bytes.set(call.app.blobs.spool.space.used() as i64);
    gauges.memory_budget_used_bytes.set(memory::budget().used() as i64);
    gauges.memory_budget_bytes.set(memory::budget().total() as i64);
    gauges.process_memory_bytes.set(resident_bytes().unwrap_or_default());
    let mut response = respond(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", metrics::render()?);
    response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    Ok(response)
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}
