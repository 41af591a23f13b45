use std::time::Duration;

use super::{Batch, Outcome, Worker};
use crate::{
    app::App,
    base::error::{Error, Result},
    service::relay::{Relays, crawl, lost, owed, status},
};

/// Ten crawl requests in turn and two rounds of status queries take 110 seconds at most.
const DEADLINE: Duration = Duration::from_secs(115);

pub fn workers(app: &'static App) -> Vec<Worker> {
    let settings = &app.config.relays;
    if settings.crawl_enabled {
        status::create_gauges(app.config);
        if let Err(error) = Relays::configured(app.config) {
            tracing::warn!(%error, "relay announcements will fail");
        }
    }
    let worker = Worker::new("relay_announcement", settings.crawl_enabled, move || announce(app));
    let resync = Worker::new("repository_announcement", true, move || async move {
        lost::ask_after_crash(app.relaying).await?;
        let announced = owed::announce_next(app).await?;
        Ok(Batch { full: announced, items: vec![("accounts", announced.into())], ..Batch::default() })
    });
    vec![worker.every(settings.crawl_interval).deadline(DEADLINE), resync.eager().every(Duration::from_secs(5))]
}

async fn announce(app: &'static App) -> Result<Batch> {
    let relays = Relays::configured(app.config).map_err(Error::internal)?;
    let report = crawl::request(app.relaying, &relays).await;
    for answer in report.relays.iter().filter(|answer| answer.outcome != crawl::CrawlResult::Accepted) {
        tracing::warn!(
            relay = answer.relay,
            outcome = answer.outcome.as_str(),
            "a relay did not accept a crawl request"
        );
    }
    if let Err(error) = report.keep_reasons(app.relaying.db).await {
        tracing::warn!(%error, "cannot keep the reasons why relays refused");
    }
    match status::report(app.relaying, &relays, None).await {
        Ok(status) => {
            status.publish();
            lost::note(app.relaying.db, status.cursors()).await?;
        }
        Err(error) => tracing::warn!(%error, "cannot compare the relays' cursors with ours"),
    }
    Ok(Batch {
        outcome: Outcome::Completed,
        items: crawl::CrawlResult::ALL.map(|outcome| (outcome.as_str(), report.count(outcome) as u64)).into(),
        failed_items: (report.relays.len() - report.count(crawl::CrawlResult::Accepted)) as u64,
        ..Batch::default()
    })
}
