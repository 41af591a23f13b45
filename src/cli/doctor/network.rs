use serde_json::Value;
use url::Url;

use super::Diagnosis;
use crate::{
    app::App,
    base::{
        error,
        outbound::{Request, Trust},
    },
    service::{diagnosis::NOT_PUBLIC, identity::relocation},
};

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
    ask_public_url(app).await
}

pub(super) async fn ask_public_url(app: &App) -> Diagnosis {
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

/// What is left of a change of hostname.
pub async fn hostname(app: &App) -> Diagnosis {
    let (server, identities) = (&app.config.server, app.identities);
    let look = async {
        if let [former, ..] = &relocation::former_urls(identities).await?[..] {
            let command =
                server.former_url.as_ref().map_or("repoint".into(), |_| format!("move {}", server.public_url));
            return Ok(Diagnosis::warning(
                format!("DIDs may still name {former}."),
                format!("Run `atoll identity {command}`."),
            ));
        }
        let Some(former) = &server.former_url else { return Ok(Diagnosis::ok("No change of hostname is under way.")) };
        let sql = "SELECT count(*) FROM sessions WHERE kind = 'oauth' AND expires_at > now()";
        let sessions: i64 = app.db.query_one(sql, &[]).await?.get("count");
        let mut said = format!(
            "Every DID that this host can change has moved. {sessions} OAuth sessions end if ATOLL_FORMER_PUBLIC_URL is removed."
        );
        for domain in app.config.identity.user_domains.iter().skip(1) {
            let count = relocation::handles_under(identities, domain).await?;
            said += &format!(" {count} handles end in {}.", domain.as_str());
        }
        Ok::<_, error::Error>(Diagnosis::ok(format!("{said} Until then, {former} must lead here.")))
    };
    look.await.unwrap_or_else(|error| Diagnosis::failed(error.to_string(), "Check the database."))
}
