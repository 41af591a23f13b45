//! Keeps this node's copies of the sign-up mode and of subjects' own budgets current, in read-only mode too.

use crate::{
    app::App,
    base::{db::copies::REFRESH, error::Result, log},
    service::limits,
    store::account::admission::mode,
};

pub async fn refresh(app: &App) -> Result<()> {
    let conn = app.db.conn().await?;
    mode::read(app.accounts, &conn).await?;
    limits::refresh(&conn, &app.limiter).await
}

/// Runs for ever. While the database is away, the last copies hold.
pub async fn follow(app: &'static App) {
    loop {
        tokio::time::sleep(REFRESH).await;
        if let Err(error) = refresh(app).await {
            log::sparingly("reading limits and the sign-up mode", &error);
        }
    }
}
