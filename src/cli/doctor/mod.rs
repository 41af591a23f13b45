//! `atoll doctor`: tries each thing that a host depends on, and says how to mend what fails.

mod database;
mod network;
mod storage;
mod upkeep;

use anyhow::{Result, anyhow};
use futures_util::future::{LocalBoxFuture, join_all};
use serde::Serialize;

use super::{environment::Sources, print};
use crate::{
    app::App,
    base::config::Config,
    dev::Role,
    service::diagnosis::{Diagnosis, certificates, mail, relays},
    store::blob,
};

#[derive(Serialize)]
struct Check {
    check: &'static str,
    #[serde(flatten)]
    diagnosis: Diagnosis,
}

pub async fn run(sources: &Sources) -> Result<()> {
    let checks = match sources.open(Role::Command) {
        Ok(node) => examine(node.app).await,
        Err(error) => {
            let fix = "Correct the settings; `atoll init` writes a working file for --env-file.";
            vec![Check { check: "settings", diagnosis: Diagnosis::failed(error, fix) }]
        }
    };
    let failed: Vec<_> = checks.iter().filter(|check| check.diagnosis.is_failure()).map(|check| check.check).collect();
    print(&serde_json::json!({ "healthy": failed.is_empty(), "checks": checks }))?;
    if failed.is_empty() { Ok(()) } else { Err(anyhow!("these checks failed: {}", failed.join(", "))) }
}

async fn examine(app: &'static App) -> Vec<Check> {
    let reach = attempt("database", Box::pin(database::reach(app))).await;
    let has_database = !reach.diagnosis.is_failure();
    let with_database = |work: LocalBoxFuture<'static, Diagnosis>| -> LocalBoxFuture<'static, Diagnosis> {
        if has_database { work } else { Box::pin(async { Diagnosis::skipped("It needs the database.") }) }
    };
    let rest = join_all([
        attempt("connections", with_database(Box::pin(database::connections(app)))),
        attempt("durability", with_database(Box::pin(database::durability(app)))),
        attempt("backups", with_database(Box::pin(database::backups(app)))),
        attempt("keys", with_database(Box::pin(database::keys(app)))),
        attempt("blobs", with_database(Box::pin(blobs(app)))),
        attempt("blob_owner", with_database(Box::pin(storage::blob_owner(app)))),
        attempt("quotas", Box::pin(async { storage::quotas(app.config) })),
        attempt("upkeep", with_database(Box::pin(upkeep::check(app)))),
        attempt("spool", Box::pin(spool(app))),
        attempt("data_disk", Box::pin(storage::data_disk(app))),
        attempt("database_disk", with_database(Box::pin(storage::database_disk(app)))),
        attempt("rate_limits", with_database(Box::pin(rate_limits(app)))),
        attempt("mail", Box::pin(mail::check(app))),
        attempt("dns", Box::pin(network::dns(app))),
        attempt("certificates", with_database(Box::pin(certificates::check(app.certificates)))),
        attempt("public_url", Box::pin(network::public_url(app))),
        attempt("hostname", with_database(Box::pin(network::hostname(app)))),
        attempt("relays", with_database(Box::pin(relays::check(app.relaying)))),
    ]);
    [Check { check: "settings", diagnosis: settings(app.config) }, reach].into_iter().chain(rest.await).collect()
}

/// Says why the public URL does not lead to this host.
pub(super) async fn require_reachable(app: &App) -> Result<(), String> {
    match network::ask_public_url(app).await {
        Diagnosis::Warning { problem, fix } | Diagnosis::Failed { problem, fix } => Err(format!("{problem} {fix}")),
        Diagnosis::Ok { .. } | Diagnosis::Skipped { .. } => Ok(()),
    }
}

async fn attempt(check: &'static str, work: LocalBoxFuture<'_, Diagnosis>) -> Check {
    Check { check, diagnosis: Diagnosis::in_time(work).await }
}

/// Valid settings that a production host will regret.
fn settings(config: &Config) -> Diagnosis {
    let gaps = [
        (
            config.server.trusted_proxies.is_empty() && config.tls.port.is_none(),
            "ATOLL_TRUSTED_PROXY_CIDRS",
            "Proxied clients share one rate limit.",
        ),
        (config.keys.admin_password.is_none(), "ATOLL_ADMIN_PASSWORD", "Operator endpoints are off."),
        (config.proxy.appview.is_none(), "ATOLL_APPVIEW_PROXY", "There is no default AppView."),
    ];
    let found = gaps.into_iter().filter(|(applies, ..)| *applies && !config.is_dev());
    let (names, problems): (Vec<_>, Vec<_>) = found.map(|(_, name, problem)| (name, problem)).unzip();
    if names.is_empty() {
        Diagnosis::ok("All are valid.")
    } else {
        Diagnosis::warning(problems.join(" "), format!("Set {}.", names.join(", ")))
    }
}

async fn blobs(app: &'static App) -> Diagnosis {
    let detail = format!("A test blob was written to {}, read and deleted.", app.config.blobs.storage.as_str());
    let fix = "Check ATOLL_BLOB_STORAGE, and that this user may write to its folder or bucket (ATOLL_S3_*).";
    Diagnosis::of(blob::probe(app.blobs).await, detail, fix)
}

async fn spool(app: &'static App) -> Diagnosis {
    let fix = "Create ATOLL_DATA_DIRECTORY (or /var/tmp, if it is unset) and let this user write to it.";
    Diagnosis::of(app.blobs.spool.file().map(drop), "Uploads and exports have a place to wait.", fix)
}

async fn rate_limits(app: &App) -> Diagnosis {
    let detail = format!("They are counted in {}.", app.config.limits.backend.as_str());
    let fix = "Check ATOLL_RATE_LIMIT_BACKEND and ATOLL_REDIS_URL. Until the backend works, requests get 429.";
    Diagnosis::of(app.limiter.probe().await, detail, fix)
}
