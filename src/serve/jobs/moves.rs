use std::time::Duration;

use super::{Batch, Worker};
use crate::{app::App, service::moving::turn};

/// How soon a node notices a pause that is over, or a move that another node has left.
const POLL: Duration = Duration::from_secs(2);

pub fn workers(app: &'static App) -> Vec<Worker> {
    let step = move || async move { turn::start_due(app.moves).await.map(|()| Batch::default()) };
    vec![Worker::new("account_moves", true, step).eager().every(POLL).woken_by(&app.moves.due)]
}
