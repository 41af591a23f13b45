//! Background workers. Each is a bounded batch that a command can run too, and a schedule.

mod accounts;
mod audit;
mod backups;
mod blob_stores;
mod blobs;
mod certificates;
pub mod copies;
mod events;
mod identity;
mod mail;
mod moves;
mod oauth;
pub mod overview;
mod refusals;
mod relays;
mod repos;
pub mod sampler;
mod upgrade;
pub mod vitals;
mod worker;

pub use worker::{Batch, Outcome, Worker, diagnosis};

use crate::app::App;

/// Starts the workers that the settings call for. In read-only mode there are none.
pub fn start(app: &'static App) {
    let areas = [
        accounts::workers,
        audit::workers,
        backups::workers,
        blob_stores::workers,
        blobs::workers,
        certificates::workers,
        events::workers,
        identity::workers,
        mail::workers,
        moves::workers,
        oauth::workers,
        refusals::workers,
        overview::workers,
        relays::workers,
        repos::workers,
        upgrade::workers,
    ];
    areas.into_iter().flat_map(|workers| workers(app)).for_each(|worker| worker.start(app));
}
