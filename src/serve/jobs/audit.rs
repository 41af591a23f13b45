use super::{Batch, Worker};
use crate::{app::App, base::audit, service::status};

const ENTRIES: u32 = 5000;
const ACCOUNTS: u32 = 200;

/// It writes no entry itself, or each one that expired would bring forth another.
pub fn workers(app: &'static App) -> Vec<Worker> {
    let settings = &app.config.audit;
    vec![Worker::new("audit_retention", settings.retention_enabled, move || async move {
        let entries = audit::expire(app.db, ENTRIES, settings.retention).await?;
        // The sweep reads the whole log, so it waits until that is short.
        let has_more = entries == u64::from(ENTRIES);
        let accounts = if has_more { 0 } else { status::sweep_erased(app.db, ACCOUNTS).await? };
        let items = vec![("entries", entries), ("accounts", accounts)];
        Ok(Batch { full: has_more || accounts > 0, items, ..Batch::default() })
    })]
}
