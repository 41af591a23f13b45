//! Certificates from an ACME authority. One node orders each, any node answers its challenge, and all of them serve it.

mod authority;
mod failure;
mod held;
mod hook;
mod order;
pub mod plan;
mod responder;
mod schedule;
pub mod status;
pub mod upkeep;
mod zone;

use held::Held;
use plan::Plan;
use tokio::sync::{Notify, OnceCell, Semaphore};
use url::Url;

use crate::{base::outbound::Outbound, store::Stores};

/// Anybody can name anything in a handshake, so that may take only this many of the database's connections.
const LOOKUPS_MAX: usize = 2;

pub struct Acme {
    stores: &'static Stores,
    outbound: &'static Outbound,
    pub directory: &'static Url,
    pub plan: Plan,
    held: Held,
    lookups: Semaphore,
    /// Set once the certificates of an earlier authority have been marked for renewal.
    authority_checked: OnceCell<()>,
    /// Tells the worker that a name is waiting.
    pub wake: Notify,
}

impl Acme {
    pub fn new(stores: &'static Stores, outbound: &'static Outbound, directory: &'static Url) -> Self {
        Self {
            stores,
            outbound,
            directory,
            plan: Plan::new(stores.config),
            held: Held::default(),
            lookups: Semaphore::new(LOOKUPS_MAX),
            authority_checked: OnceCell::new(),
            wake: Notify::new(),
        }
    }

    /// Loads what the database has, keeps that current, and answers DNS queries. Ordering is the worker's.
    pub(super) async fn start(&'static self) -> anyhow::Result<()> {
        responder::start(self)?;
        self.refresh().await?;
        tokio::spawn(self.follow());
        Ok(())
    }
}
