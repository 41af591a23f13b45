//! A relay that replays the firehose from cursor 0.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::Bench;
use super::writes::create_post;
use crate::Result;
use crate::firehose::Subscriber;
use crate::instance::{Instance, output};
use crate::measure::Sample;

/// The number of real commits, of which the log is given copies.
const ORIGINALS: usize = 256;
/// The reference looks for new events at least once a second, and answers nothing until it has read them all.
const REFERENCE_POLL: Duration = Duration::from_millis(1500);

/// The log's events are replaced, so that both servers replay the same, whatever earlier workloads wrote.
pub async fn from_start<const EVENTS: usize>(bench: &Bench<'_>) -> Result<Sample> {
    for account in bench.small().iter().cycle().take(ORIGINALS) {
        let mut request = Vec::new();
        create_post(bench.host, account, &account.auth, &mut request);
        bench.host.fetch(&request).await?.success("createRecord")?;
    }
    match bench.instance {
        Some(atoll) => fill_atoll(atoll, EVENTS).await?,
        None => {
            fill_reference(bench.dir.ok_or("this workload needs a server that was started here")?, EVENTS).await?;
            tokio::time::sleep(REFERENCE_POLL).await;
            bench.host.query("_health").await?;
        }
    }
    let mut bytes = 0;
    let replay = async || {
        let mut relay = Subscriber::with_query(bench.host, "?cursor=0").await?;
        for _ in 0..EVENTS {
            relay.next_message().await?;
        }
        bytes = relay.offset;
        Ok(EVENTS)
    };
    Ok(bench.passes(replay).await?.with("bytes a frame", (bytes / EVENTS) as f64))
}

async fn fill_atoll(atoll: &Instance, events: usize) -> Result<()> {
    let fill = format!(
        "CREATE TEMPORARY TABLE originals (LIKE events INCLUDING STORAGE);
         INSERT INTO originals SELECT * FROM events ORDER BY seq DESC LIMIT {ORIGINALS};
         TRUNCATE events;
         INSERT INTO events (seq, account_id, kind, body)
         SELECT nextval('event_seq'), account_id, kind, body FROM generate_series(1, {events}), originals LIMIT {events}"
    );
    // PostgreSQL would otherwise do the last two in the middle of the measurement.
    for statement in [&fill, "VACUUM ANALYZE events", "CHECKPOINT"] {
        atoll.sql(statement).await?;
    }
    Ok(())
}

async fn fill_reference(dir: &Path, events: usize) -> Result<()> {
    let fill = format!(
        "PRAGMA busy_timeout = 10000; BEGIN IMMEDIATE;
         CREATE TEMPORARY TABLE originals AS SELECT * FROM repo_seq ORDER BY seq DESC LIMIT {ORIGINALS};
         DELETE FROM repo_seq;
         WITH RECURSIVE rounds (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rounds LIMIT {events})
         INSERT INTO repo_seq (did, eventType, event, sequencedAt)
         SELECT did, eventType, event, sequencedAt FROM rounds CROSS JOIN originals LIMIT {events};
         COMMIT; PRAGMA wal_checkpoint(TRUNCATE)"
    );
    let mut node = Command::new("node");
    node.args(["-e", "new (require('node:sqlite').DatabaseSync)(process.argv[1]).exec(process.argv[2])"]);
    node.arg(dir.join("sequencer.sqlite")).arg(fill);
    output(node).await.map(drop)
}
