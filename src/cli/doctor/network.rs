use serde_json::Value;
use url::Url;

use super::Diagnosis;
use crate::{
    app::App,
    base::outbound::{Request, Trust},
    service::relay::{self, Relays},
};

const NOT_PUBLIC: &str = "A development instance is not on the public network.";

pub async fn mail(app: &App) -> Diagnosis {
    match app.mailer.probe().await {
        Some(outcome) => Diagnosis::of(
            outcome,
            "The mail server accepts this host. `atoll mail test` sends a message.",
            "Correct ATOLL_EMAIL_SMTP_URL.",
        ),
        None if app.config.is_dev() => Diagnosis::skipped("Mail is printed to the log."),
        None => Diagnosis::warning(
            "Nobody can confirm an address, reset a password or move away.",
            "Set ATOLL_EMAIL_SMTP_URL and ATOLL_EMAIL_FROM_ADDRESS.",
        ),
    }
}

pub async fn dns(app: &App) -> Diagnosis {
    if app.config.is_dev() {
        return Diagnosis::skipped(NOT_PUBLIC);
    }
    let host = app.config.server.public_url.host();
    // Only a wildcard record answers for a name that nobody has.
    let domains = app.config.identity.user_domains.iter().map(|domain| domain.as_str());
    let handles = domains.map(|domain| (format!("*{domain}"), format!("atoll-doctor-wildcard-check{domain}")));
    let mut missing = Vec::new();
    for (record, name) in [(host.to_owned(), host.to_owned())].into_iter().chain(handles) {
        let resolve =
            async { app.outbound.resolve(&Url::parse(&format!("https://{name}")).ok()?, Trust::Operator).await.ok() };
        missing.extend(resolve.await.is_none().then_some(record));
    }
    if missing.is_empty() {
        return Diagnosis::ok("The hostname and the handles' wildcards resolve.");
    }
    let names = missing.join(" and ");
    Diagnosis::failed(format!("No address was found for {names}."), format!("Add A or AAAA records for {names}."))
}

/// Asks as a client would, through any reverse proxy.
pub async fn public_url(app: &App) -> Diagnosis {
    if app.config.is_dev() {
        return Diagnosis::skipped(NOT_PUBLIC);
    }
    let origin = &app.config.server.public_url;
    let did = &app.config.server.did;
    let mut url = origin.url().clone();
    url.set_path("/xrpc/com.atproto.server.describeServer");
    let fix = "Start `atoll serve` with ATOLL_HTTPS_PORT, or behind a reverse proxy that sets X-Forwarded-Proto.";
    match app.outbound.send(Request::get(url).trusted()).await {
        Err(error) => Diagnosis::warning(format!("{origin} cannot be reached: {error}"), fix),
        Ok(answer) if !answer.status().is_success() => {
            Diagnosis::warning(format!("{origin} answers {}.", answer.status()), fix)
        }
        Ok(answer) if serde_json::from_slice::<Value>(answer.body()).is_ok_and(|body| body["did"] == did.as_str()) => {
            Diagnosis::ok(format!("{origin} is this host."))
        }
        Ok(_) => {
            Diagnosis::failed(format!("{origin} is some other server."), "Correct ATOLL_PUBLIC_URL, DNS or the proxy.")
        }
    }
}

pub async fn relays(app: &App) -> Diagnosis {
    match (app.config.relays.urls.is_empty(), app.config.is_dev()) {
        (true, true) => return Diagnosis::skipped(NOT_PUBLIC),
        (true, false) => {
            let fix = "Set ATOLL_RELAY_URLS and ATOLL_RELAY_CRAWL_ENABLED.";
            return Diagnosis::warning(
                "No relay is asked to crawl this host, so the network may not see its posts.",
                fix,
            );
        }
        (false, _) => {}
    }
    let report =
        async { anyhow::Ok(relay::status::report(app.relaying, &Relays::configured(app.config)?, None).await?) };
    let report = match report.await {
        Ok(report) => report,
        Err(error) => return Diagnosis::failed(error, "Correct ATOLL_RELAY_URLS or ATOLL_PUBLIC_URL."),
    };
    let (problems, fixes): (Vec<_>, Vec<_>) =
        report.problems().map(|(relay, problem, repair)| (format!("{relay}: {problem}"), repair)).unzip();
    if problems.is_empty() {
        Diagnosis::ok("Each relay follows this host.")
    } else {
        Diagnosis::warning(problems.join(" "), fixes.join(" "))
    }
}
