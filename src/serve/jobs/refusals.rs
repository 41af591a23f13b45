use std::time::Duration;

use super::{Batch, Worker};
use crate::{app::App, store::account::refusal};

const EXPIRED_MAX: u32 = 5000;

pub fn workers(app: &'static App) -> Vec<Worker> {
    let write = Worker::new("refusal_notes", true, move || async move {
        Ok(Batch { items: vec![("refusals", refusal::write(app.accounts).await?)], ..Batch::default() })
    });
    let expire = Worker::new("refusal_expiry", true, move || async move {
        let expired = refusal::expire(app.db, EXPIRED_MAX).await?;
        Ok(Batch { full: expired == u64::from(EXPIRED_MAX), items: vec![("refusals", expired)], ..Batch::default() })
    });
    vec![write.eager().every(Duration::from_secs(2)), expire]
}
