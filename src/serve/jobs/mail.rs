use std::time::Duration;

use super::{Batch, Worker};
use crate::{
    app::App,
    store::mail::outbox::{self, Report},
};

/// How soon retries, and letters that a command queued, are noticed.
const POLL: Duration = Duration::from_secs(2);

pub fn workers(app: &'static App) -> Vec<Worker> {
    let worker = Worker::new("mail_delivery", app.mailer.is_available(), move || async move {
        let Report { sent, failed } = outbox::deliver_due(app.mailer).await?;
        let full = sent + failed == outbox::BATCH;
        Ok(Batch { full, items: vec![("sent", sent)], failed_items: failed, ..Batch::default() })
    });
    vec![worker.eager().every(POLL).deadline(outbox::LEASE * 2).woken_by(&app.mailer.queued)]
}
