use std::time::Duration;

use super::{Batch, Worker};
use crate::{
    app::App,
    base::error::Result,
    service::certificates::acme::{
        Acme,
        upkeep::{self, Done},
    },
};

/// An order with a slow hook and a slow authority takes about ten minutes.
const DEADLINE: Duration = Duration::from_secs(15 * 60);

pub fn workers(app: &'static App) -> Vec<Worker> {
    let worker = |acme: &'static Acme| {
        let worker = Worker::new("certificates", true, move || step(acme));
        worker.eager().every(Duration::from_secs(5)).deadline(DEADLINE).woken_by(&acme.wake)
    };
    app.certificates.acme().map(worker).into_iter().collect()
}

async fn step(acme: &Acme) -> Result<Batch> {
    let step = upkeep::step(acme).await?;
    Ok(Batch {
        items: vec![("issued", (step.done == Some(Done::Issued)).into()), ("removed", step.removed)],
        failed_items: (step.done == Some(Done::Failed)).into(),
        // Each order is a run of its own, so that it has the whole deadline.
        next_in: step.done.map(|_| Duration::ZERO),
        ..Batch::default()
    })
}
