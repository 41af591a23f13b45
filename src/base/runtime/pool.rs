use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::base::error::{Error, Result};

/// Runs one kind of blocking or long work off the cores, so much at a time, with a bounded queue.
pub struct Pool {
    work: &'static str,
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Pool {
    /// `work` is a plural noun for the refusal, such as "imports".
    pub fn new(work: &'static str, running: usize, waiting: usize) -> Self {
        Self { work, admitted: Arc::new(Semaphore::new(running + waiting)), running: Arc::new(Semaphore::new(running)) }
    }

    /// Answers 503 when the queue is full. Once started, `task` finishes even if its caller goes away.
    pub async fn run<T: Send + 'static>(&self, task: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let busy = |_| Error::unavailable(format!("The server is busy with other {}; try again shortly", self.work));
        let admitted = self.admitted.clone().try_acquire_owned().map_err(busy)?;
        let running = self.running.clone().acquire_owned().await.map_err(Error::internal)?;
        let task = tokio::task::spawn_blocking(move || {
            let _permits = (admitted, running);
            task()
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
