use std::time::Duration;

use super::forever;
use crate::base::{
    error::{Error, Result},
    fair::{Client, Resource},
};

const THREAD_WAIT_MAX: Duration = Duration::from_secs(30);

/// Runs one kind of blocking or long work off the cores, so much at a time, with a fair and bounded queue.
pub struct Pool(&'static Resource);

impl Pool {
    /// `work` is a plural noun for the refusal, such as "imports".
    pub fn new(work: &'static str, running: usize, waiting: usize) -> Self {
        Self::with_patience(work, running, waiting, THREAD_WAIT_MAX)
    }

    pub fn with_patience(work: &'static str, running: usize, waiting: usize, patience: Duration) -> Self {
        Self(forever(Resource::new(work, running as u64, waiting, patience)))
    }

    /// Answers 429 or 503 if its turn does not come. Once started, `task` finishes even if its caller goes away.
    pub async fn run<T: Send + 'static>(&self, task: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let slot = self.0.take(1).await?;
        let client = Client::current();
        let task = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            client.sync_scope(task)
        });
        task.await.map_err(Error::internal)?
    }

    /// As `run`, for work that both awaits and blocks. It has a thread to itself.
    pub async fn run_async<T: Send + 'static>(
        &self,
        task: impl AsyncFnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(move || tokio::runtime::Handle::current().block_on(task())).await
    }
}
