//! Gauges that cost something to read. They are sampled here, so that a scrape only reads memory.

use std::time::{Duration, Instant};

use crate::{
    app::App,
    base::{db::Tx, error::Result, metrics, runtime},
    service::overview::backups,
    store::{blob, firehose, mail, repo},
};

const EVERY: Duration = Duration::from_secs(10);

/// Runs for ever.
pub async fn sample_node(app: &'static App) {
    let gauges = metrics::gauges();
    let settings = &app.config;
    gauges.collector_start_time_seconds.set(runtime::unix_seconds() as i64);
    gauges.firehose_max_connections.set(settings.firehose.max_connections.into());
    gauges.firehose_max_connections_per_ip.set(settings.firehose.max_connections_per_ip.into());
    gauges.spool_max_bytes.set(settings.server.spool_max_bytes as i64);
    gauges.database_inventory_enabled.set(settings.operations.metrics_database_polling.into());
    let backups = &settings.backups;
    gauges.backup_interval_seconds.set(backups.destination.as_ref().map_or(0, |_| backups.interval.as_secs() as i64));
    let mut ticks = tokio::time::interval(EVERY);
    loop {
        ticks.tick().await;
        let occupancy = app.firehose.occupancy();
        gauges.firehose_active.set(occupancy.active as i64);
        gauges.firehose_pending.set(occupancy.pending as i64);
        gauges.firehose_subscriber_lag_events.set(occupancy.lag);
        gauges.firehose_inventory_available.set(1);
        gauges.firehose_inventory_success_time_seconds.set(runtime::unix_seconds() as i64);

        if settings.operations.metrics_database_polling {
            let sample = async {
                sample_database(app, &app.db.begin_within(Duration::from_millis(100), Duration::from_secs(2)).await?)
                    .await
            };
            let succeeded =
                matches!(tokio::time::timeout(Duration::from_secs(3), runtime::isolate(sample)).await, Ok(Ok(())));
            gauges.database_inventory_available.set(succeeded.into());
            if succeeded {
                gauges.database_inventory_success_time_seconds.set(runtime::unix_seconds() as i64);
            }
        }
    }
}

/// Sets nothing until everything is read, so that a failure keeps the last sample whole.
async fn sample_database(app: &App, tx: &Tx) -> Result<()> {
    let log = firehose::position(tx).await?;
    let blob_backlog = blob::cleanup::backlog(app.blobs.config, tx).await?;
    let near_blob_quota = blob::near_quota(app.blobs.config, tx).await?;
    let near_repo_quota = repo::near_quota(app.repos.config, tx).await?;
    let letters = mail::outbox::backlog(tx).await?;
    let last_backup = backups::last(tx).await?;
    let gauges = metrics::gauges();
    gauges.backup_success_time_seconds.set(last_backup.map_or(0, |time| time.as_second()));
    gauges.mail_backlog.set(letters);
    for queue in blob_backlog {
        gauges.blob_cleanup_pending.with_label_values(&[queue.backend.as_str()]).set(queue.pending);
        gauges.blob_cleanup_oldest_time_seconds.with_label_values(&[queue.backend.as_str()]).set(queue.oldest_unix);
    }
    gauges.accounts_near_quota.with_label_values(&["blob"]).set(near_blob_quota);
    gauges.accounts_near_quota.with_label_values(&["repo"]).set(near_repo_quota);
    gauges.firehose_sequence.set(log.newest);
    gauges.firehose_cursor_floor.set(log.floor);
    Ok(())
}

/// Runs for ever on the core that it measures.
pub async fn sample_core(index: usize) {
    let load = metrics::gauges().core_load_ratio.with_label_values(&[index.to_string()]);
    loop {
        let started = Instant::now();
        let before = thread_time();
        runtime::sleep(Duration::from_secs(1)).await;
        load.set((thread_time() - before).div_duration_f64(started.elapsed()));
    }
}

fn thread_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
