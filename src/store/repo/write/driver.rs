//! The task that carries out the steps of one repository's `Writer`. It decides nothing.

use std::{
    cell::{RefCell, RefMut},
    time::Instant,
};

use codec::Did;
use tokio::sync::Notify;

use super::{
    Now, Services, Write,
    batcher::Batcher,
    chain::Chain,
    hold::{Held, Holder},
    load,
    verdict::Verdict,
    warm::Warm,
    writer::{Step, Writer},
};
use crate::{
    base::{
        error::{Error, Result},
        runtime,
    },
    store::repo::clock,
};

pub struct Driver {
    /// It is never borrowed across an `await`, so the core can push writes while a step is under way.
    writer: RefCell<Writer>,
    arrival: Notify,
}

impl Driver {
    pub fn new(warm: Option<Warm>) -> Self {
        Self { writer: Writer::new(warm).into(), arrival: Notify::new() }
    }

    pub fn push(&self, write: Write) {
        self.writer().push(write);
        self.arrival.notify_one();
    }

    /// Returns as soon as every write is answered, with what is worth caching.
    pub async fn run(&self, services: Services, batcher: &'static Batcher, holder: &Holder, did: &Did) -> Option<Warm> {
        let mut held: Option<Held> = None;
        let mut waited_at = None;
        let mut step = self.writer().start(now());
        loop {
            // The rare steps are boxed, to keep the task of a cached repository small.
            let next = match step {
                Step::Done(warm) => return warm,
                Step::Read(path, cached) => Box::pin(load::head(services, did, path, cached))
                    .await
                    .map(|warm| self.writer().on_read(warm, now())),
                Step::Load(mut warm, lacking) => {
                    let is_current = Box::pin(load::nodes(services.reads, &mut warm, &lacking)).await;
                    is_current.map(|is_current| {
                        let mut writer = self.writer();
                        if is_current { writer.on_loaded(warm, now()) } else { writer.on_moved(now()) }
                    })
                }
                Step::Lock(repo) => Box::pin(holder.hold(repo, &mut waited_at)).await.map(|row| {
                    held = row;
                    self.writer().on_lock(held.is_some())
                }),
                Step::Pause(pause) => {
                    Box::pin(runtime::sleep(pause)).await;
                    Ok(self.writer().start(now()))
                }
                Step::Flush(chain) => {
                    let flushed = match held.take() {
                        Some(row) => Box::pin(row.flush(chain)).await,
                        None => self.flush_in_batch(batcher, chain).await,
                    };
                    flushed.map(|(chain, verdict)| self.writer().on_verdict(chain, verdict, now()))
                }
            };
            step = next.unwrap_or_else(|error| self.writer().on_error(&error, now()));
            if !self.writer().holds_lock() {
                held = None;
            }
        }
    }

    async fn flush_in_batch(&self, batcher: &'static Batcher, chain: Chain) -> Result<(Chain, Verdict)> {
        let mut flushed = batcher.submit(chain);
        loop {
            tokio::select! {
                biased;
                flushed = &mut flushed => return flushed.map_err(Error::internal),
                () = self.arrival.notified() => self.writer().sign_ahead(now()),
            }
        }
    }

    fn writer(&self) -> RefMut<'_, Writer> {
        self.writer.borrow_mut()
    }
}

fn now() -> Now {
    Now { instant: Instant::now(), tid: clock::now() }
}
