use std::time::Duration;

use super::{Batch, Worker};
use crate::{app::App, base::db::upgrade};

pub fn workers(app: &'static App) -> Vec<Worker> {
    let worker = Worker::new("upgrade_notice", true, move || async move {
        let conn = app.db.conn().await?;
        upgrade::begin_notice(&conn).await?;
        if let Some(notice) = upgrade::notice(&conn, app.config).await? {
            tracing::warn!("{} {}", notice.what_goes, notice.how_to_keep);
        }
        Ok(Batch::default())
    });
    vec![worker.eager().every(Duration::from_hours(6))]
}
