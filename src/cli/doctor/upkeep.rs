use super::Diagnosis;
use crate::{app::App, base::db::upgrade};

pub async fn check(app: &App) -> Diagnosis {
    let notice = match async { upgrade::notice(&app.db.conn().await?, app.config).await }.await {
        Ok(notice) => notice.map(|notice| (notice.what_goes, notice.how_to_keep)),
        Err(error) => return Diagnosis::failed(error, "Check that PostgreSQL is running."),
    };
    let off = app.config.chores().into_iter().filter(|chore| !chore.switch.is_on());
    let off = off.map(|chore| (format!("Nothing deletes {}.", chore.deletes), format!("Unset {}.", chore.variable)));
    let firehose = &app.config.firehose;
    let short = (firehose.retention_enabled.is_on() && firehose.retention() < firehose.replay).then(|| {
        let fix = "Unset ATOLL_EVENT_RETENTION_SECONDS, or lower ATOLL_FIREHOSE_REPLAY_SECONDS to match it.";
        ("Events are deleted before the replay window ends.".to_owned(), fix.to_owned())
    });
    let (problems, fixes): (Vec<_>, Vec<_>) = notice.into_iter().chain(off).chain(short).unzip();
    if problems.is_empty() {
        Diagnosis::ok("What is deleted or has expired leaves the database and the blob store.")
    } else {
        Diagnosis::warning(problems.join(" "), fixes.join(" "))
    }
}
