use std::time::Duration;

use super::{Batch, Worker};
use crate::{app::App, store::blob::ownership::Outside};

/// It runs even with cleanup off, as a mark that is not renewed passes to a copy of the database.
pub fn workers(app: &'static App) -> Vec<Worker> {
    let worker = Worker::new("blob_store_marks", Outside::all(app.blobs).next().is_some(), move || async move {
        let mut outcome = Ok(false);
        for store in Outside::all(app.blobs) {
            outcome = store.tend().await.and_then(|has_more| Ok(outcome? || has_more));
        }
        outcome.map(|full| Batch { full, ..Batch::default() })
    });
    vec![worker.eager().deadline(Duration::from_secs(45))]
}
