//! What a host deletes by itself, and what it leaves of a deleted account.

mod defaults;
mod erasure;
mod growth;
mod upgrade;

use crate::harness::*;

const WORKERS: [&str; 10] = [
    "account_cleanup",
    "audit_retention",
    "blob_cleanup",
    "blob_store_marks",
    "event_retention",
    "history_compaction",
    "oauth_expiry",
    "refusal_expiry",
    "overview_samples",
    "signup_cleanup",
];

/// Upkeep is on its defaults. Only the first run comes at once, and metrics tell when it is over.
fn host() -> Builder {
    let builder = Pds::builder().unset("ATOLL_BLOB_DELETE_DELAY_SECONDS");
    builder.env("ATOLL_WORKER_START_DELAY_SECONDS", 0).env("ATOLL_METRICS_ENABLED", true)
}

/// Makes every time in the database `days` older, and lets each worker that is on run once.
#[track_caller]
pub fn pass(pds: &mut Pds, days: u32) {
    pds.stop();
    let sql = pds.sql();
    let updates =
        "SELECT format('UPDATE %I SET %2$I = %2$I - make_interval(days => %3$s)', table_name, column_name, $1::text)
        FROM information_schema.columns WHERE table_schema = 'public' AND data_type = 'timestamp with time zone'";
    sql.query(updates, &[&days.to_string()]).iter().for_each(|row| sql.execute(row.get(0)));
    // Markers have no time but their partition. This is the one that is due to be emptied.
    sql.execute("UPDATE dpop_markers SET slot = (extract(epoch FROM now())::int8 / 100 - 4) % 8");
    pds.restart();
    eventually("a run of each worker", || {
        let scrape = pds.admin().get("/metrics").send().text();
        WORKERS.iter().all(|worker| {
            let label = format!("worker=\"{worker}\"}}");
            let is_run = |line: &&str| line.starts_with("atoll_worker_runs_total") && line.contains(&label);
            let run = scrape.lines().filter(is_run).find(|line| !line.ends_with(" 0"));
            assert!(run.is_none_or(|run| !run.contains("failed") && !run.contains("timeout")), "{run:?}");
            run.is_some() || scrape.contains(&format!("atoll_worker_expected{{{label} 0"))
        })
    });
}

fn tables(sql: &Sql) -> Vec<String> {
    sql.value("SELECT array_agg(tablename::text ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'", &[])
}

/// The tables that hold `words`, as text or as bytes.
pub fn tables_with(sql: &Sql, words: &str) -> Vec<String> {
    let hex = data_encoding::HEXLOWER.encode(words.as_bytes());
    let has = |table: &String| {
        sql.count(&format!("{table} t WHERE strpos(t::text, '{words}') > 0 OR strpos(t::text, '{hex}') > 0")) > 0
    };
    tables(sql).into_iter().filter(has).collect()
}

#[track_caller]
fn delete_own(pds: &Pds, account: &Account) {
    let code =
        pds.mailed_code(&account.email, account.procedure("com.atproto.server.requestAccountDelete", Value::Null));
    let input = json!({ "did": account.did, "password": PASSWORD, "token": code });
    pds.procedure("com.atproto.server.deleteAccount", input).ok();
}

/// The verdict of `atoll doctor` on upkeep.
pub fn verdict(pds: &Pds) -> Value {
    let report = pds.cli(&["doctor"]).json();
    report["checks"].as_array().unwrap().iter().find(|check| check["check"] == "upkeep").unwrap().clone()
}
