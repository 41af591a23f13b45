use super::{Diagnosis, NOT_PUBLIC};
use crate::service::relay::{self, Relaying, Relays};

pub async fn check(relaying: &Relaying) -> Diagnosis {
    let config = relaying.config;
    match (config.relays.urls.is_empty(), config.is_dev()) {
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
    let report = async { anyhow::Ok(relay::status::report(relaying, &Relays::configured(config)?, None).await?) };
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
